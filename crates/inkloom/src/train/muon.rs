//! Muon: momentum, with its singular values brought near 1.
//!
//! Newton-Schulz steps on `m` equal `m * whitener`, where the whitener is a polynomial in the small Gram matrix
//! `m^T m`. Momentum turns slowly, so one whitener serves for several steps, at a fraction of the cost. A wide
//! matrix is whitened from the left instead, by `m m^T`.

use inkloom_kernels::{Buffer, Cpu, Element, Format, LANES, Matrix, Packed, Region, View, ViewMut, Write};

use crate::layers::zeroed;

const NEWTON_SCHULZ: [f32; 3] = [3.4445, -4.775, 2.0315];
/// The usual five learn no faster.
const ITERATIONS: usize = 3;

/// Where one tensor's whitener lies in a buffer, followed by the norm of the update that it first gave.
#[derive(Clone, Copy)]
pub(super) struct Whitener(pub Region);

impl Whitener {
    pub fn end(self) -> usize {
        self.0.range().end + LANES
    }
}

#[derive(Default)]
pub(super) struct Muon {
    direction: Matrix,
    update: Matrix,
    gram: Matrix,
    factor: Matrix,
    spare: Matrix,
    packed: Packed,
}

impl Muon {
    /// Room for the momentum of a tensor, to be filled before [`Muon::orthogonalized`].
    pub fn direction(&mut self, cpu: &Cpu, tensor: Region) -> ViewMut<'_> {
        self.direction.resize(tensor.rows, tensor.width, cpu.element())
    }

    /// The update, and the factor that keeps its size as it was when the whitener was `renewed`.
    pub fn orthogonalized(
        &mut self,
        cpu: &Cpu,
        state: &mut Buffer,
        whitener: Whitener,
        renew: bool,
    ) -> (View<'_>, f32) {
        if renew {
            self.whiten(cpu, state.view_mut(whitener.0));
        }
        let direction = self.direction.view();
        let (left, right) = match whitener.0.width == direction.width() {
            true => (direction, state.view(whitener.0)),
            false => (state.view(whitener.0), direction),
        };
        cpu.pack(right, cpu.format(), &mut self.packed);
        cpu.product(
            left,
            &self.packed,
            None,
            self.update.resize(direction.rows(), direction.width(), Element::F32),
            Write::Set,
        );
        let norm = cpu.sum_of_squares(self.update.view()).sqrt() as f32;
        let first_norm = &mut state.values_mut()[whitener.0.range().end];
        if renew {
            *first_norm = norm;
        }
        (self.update.view(), *first_norm / norm.max(1e-20))
    }

    /// Always in f32: the Gram matrix squares the range of the singular values, which bf16 cannot hold.
    fn whiten(&mut self, cpu: &Cpu, mut whitener: ViewMut) {
        let (direction, size, [a, b, c]) = (self.direction.view(), whitener.rows(), NEWTON_SCHULZ);
        let norm = (cpu.sum_of_squares(direction).sqrt() as f32).max(1e-12);
        let mut spare = zeroed(cpu, &mut self.spare, size, size);
        let mut gram = self.gram.resize(size, size, Element::F32);
        let mut factor = self.factor.resize(size, size, Element::F32);
        if size == direction.width() {
            cpu.weight_gradient(direction, direction, spare.reborrow(), None);
        } else {
            cpu.pack_transposed(direction, Format::F32, &mut self.packed);
            cpu.product(direction, &self.packed, None, spare.reborrow(), Write::Set);
        }
        cpu.blend(0.0, gram.reborrow(), norm.powi(-2), spare.view());
        for iteration in 0..ITERATIONS {
            // factor = a I + b gram + c gram^2
            cpu.pack(gram.view(), Format::F32, &mut self.packed);
            cpu.product(gram.view(), &self.packed, None, factor.reborrow(), Write::Set);
            cpu.blend(c, factor.reborrow(), b, gram.view());
            cpu.add_to_diagonal(factor.reborrow(), a);
            cpu.pack(factor.view(), Format::F32, &mut self.packed);
            if iteration == 0 {
                cpu.blend(0.0, whitener.reborrow(), norm.recip(), factor.view());
            } else {
                cpu.product(whitener.view(), &self.packed, None, spare.reborrow(), Write::Set);
                cpu.copy(spare.view(), whitener.reborrow());
            }
            if iteration + 1 < ITERATIONS {
                // gram = factor^T gram factor, in the order that keeps it symmetric whatever the rounding.
                cpu.product(gram.view(), &self.packed, None, spare.reborrow(), Write::Set);
                gram.clear();
                cpu.weight_gradient(factor.view(), spare.view(), gram.reborrow(), None);
            }
        }
    }
}
