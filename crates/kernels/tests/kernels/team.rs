use std::panic::{AssertUnwindSafe, catch_unwind};

use inkloom_kernels::{Cpu, Isa};

fn threads(count: usize) -> Cpu {
    Cpu::new(Isa::best(), false).with_threads(count).unwrap()
}

#[test]
fn spinning_threads_do_each_task_once() {
    let mut counts = [0; 7];
    let lent = threads(3).spin(|cpu| {
        (0..2000).for_each(|_| cpu.for_each_mut(&mut counts, |count| *count += 1));
        cpu.clone()
    });
    // Its helpers have left.
    lent.for_each_mut(&mut counts, |count| *count += 1);
    assert_eq!(counts, [2001; 7]);
}

#[test]
fn a_task_may_start_a_kernel_of_its_own() {
    let mut counts = [[0; 3]; 4];
    threads(2).spin(|cpu| cpu.for_each_mut(&mut counts, |inner| cpu.for_each_mut(inner, |count| *count += 1)));
    assert_eq!(counts, [[1; 3]; 4]);
}

#[test]
fn a_panic_in_a_task_reaches_the_caller_and_frees_the_threads() {
    let cpu = threads(2);
    for failing in [0, 1] {
        let run = || cpu.spin(|cpu| cpu.for_each_mut(&mut [0, 1], |&mut task| assert_ne!(task, failing)));
        assert!(catch_unwind(AssertUnwindSafe(run)).is_err());
    }
    assert_eq!(cpu.spin(Cpu::threads), 2);
}
