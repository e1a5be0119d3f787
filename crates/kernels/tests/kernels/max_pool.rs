use crate::plain::{Plain, unwritten};
use crate::{EXACT, check};

#[test]
fn max_pooling_takes_the_first_positive_maximum_and_drops_leftover_steps() {
    for shape @ (steps, batch, size, width) in [(1, 1, 1, 16), (7, 5, 2, 48), (9, 3, 9, 32), (23, 131, 2, 48)] {
        let pooled_rows = steps / size * batch;
        let (x, d_y) = (Plain::coarse(1, steps * batch, width), Plain::coarse(2, pooled_rows, width));
        let mut d_x = Plain::zeros(x.rows, width);
        let y = Plain::from_fn(pooled_rows, width, |row, column| {
            let window = (0..size).map(|step| (row / batch * size + step) * batch + row % batch);
            let winner =
                window.reduce(|best, next| if x[next][column] > x[best][column] { next } else { best }).unwrap();
            if x[winner][column] > 0.0 {
                d_x[winner][column] = d_y[row][column];
            }
            x[winner][column].max(0.0)
        });
        check(&format!("{shape:?}"), EXACT, [y, d_x], |cpu| {
            let (mut x, mut y) = (x.stored(cpu.element()), unwritten(pooled_rows, width, cpu.element()));
            cpu.relu_max_pool(x.view(), batch, size, y.view_mut());
            cpu.relu_max_pool_backward(x.view_mut(), batch, size, d_y.stored(cpu.element()).view());
            [y.view(), x.view()].map(Plain::read)
        });
    }
}
