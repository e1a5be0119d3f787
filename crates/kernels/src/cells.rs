//! The equations of the recurrent cells, for one row at one step, in PyTorch's gate order.

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::math::{sigmoid, sigmoid_slope, tanh, tanh_slope};
use crate::view::Row;

/// The equations of a recurrent layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell {
    /// `c = σ(f) c + σ(i) tanh(g)`, `h = σ(o) tanh(c)`. The gates are `i f g o`, and the state is `h c`.
    Lstm,
    /// `n = tanh(x_n + σ(r) h_n)`, `h = n + σ(z) (h - n)`. The gates are `r z n`, and the state is `h`.
    Gru,
}

impl Cell {
    /// The width of the gates, in hidden sizes.
    pub const fn gates(self) -> usize {
        match self {
            Self::Lstm => 4,
            Self::Gru => 3,
        }
    }

    /// The state's width, in hidden sizes.
    pub const fn states(self) -> usize {
        match self {
            Self::Lstm => 2,
            Self::Gru => 1,
        }
    }

    /// The width of [`Step::memo`], in hidden sizes.
    pub(crate) const fn memos(self) -> usize {
        match self {
            Self::Lstm => 1,
            Self::Gru => 3,
        }
    }
}

/// What one row holds at one step.
pub(crate) struct Step<'a> {
    /// Lines in the hidden size.
    pub lines: usize,
    /// Forward: the input's part of the gates, replaced by the activated gates. Backward: replaced by its gradient.
    pub gates: Row<&'a mut [u32]>,
    /// LSTM: the previous `c`. GRU: `h_n` in the last third, replaced by the gradient of the state's part of the gates.
    pub memo: Row<&'a mut [u32]>,
    /// Forward: the state. Backward: its gradient, less what flows through the recurrent product.
    pub state: Row<&'a mut [u32]>,
}

/// The terms of the gates, besides an input's part that is already in [`Step::gates`].
pub(crate) struct Terms<'a> {
    pub looked_up: Option<Row<&'a [u32]>>,
    pub recurrent: Row<&'a [u32]>,
    pub bias: Row<&'a [u32]>,
}

impl Step<'_> {
    /// The input's and the state's parts of one line of gates.
    #[inline(always)]
    fn parts<S: Simd>(&self, simd: S, terms: &Terms, line: usize) -> (f32x16<S>, f32x16<S>) {
        let input = match &terms.looked_up {
            Some(row) => row.load(simd, line),
            None => self.gates.load(simd, line),
        };
        (input, terms.recurrent.load(simd, line) + terms.bias.load(simd, line))
    }

    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, terms: &Terms, line: usize) -> f32x16<S> {
        let (input, recurrent) = self.parts(simd, terms, line);
        input + recurrent
    }

    #[inline(always)]
    pub fn lstm<S: Simd>(&mut self, simd: S, terms: &Terms) {
        let n = self.lines;
        for line in 0..n {
            let input = sigmoid(self.sum(simd, terms, line));
            let forget = sigmoid(self.sum(simd, terms, n + line));
            let candidate = tanh(self.sum(simd, terms, 2 * n + line));
            let output = sigmoid(self.sum(simd, terms, 3 * n + line));
            let previous = self.state.load(simd, n + line);
            self.gates.store(line, input);
            self.gates.store(n + line, forget);
            self.gates.store(2 * n + line, candidate);
            self.gates.store(3 * n + line, output);
            self.memo.store(line, previous);
            self.state.store(n + line, forget.mul_add(previous, input * candidate));
            self.state.store(line, output);
        }
        // A loop of its own: chained to the one above, it would leave the processor waiting.
        for line in 0..n {
            self.state.store(line, self.state.load(simd, line) * tanh(self.state.load(simd, n + line)));
        }
    }

    #[inline(always)]
    pub fn lstm_backward<S: Simd>(&mut self, simd: S) {
        let n = self.lines;
        for line in 0..n {
            let (input, forget) = (self.gates.load(simd, line), self.gates.load(simd, n + line));
            let (candidate, output) = (self.gates.load(simd, 2 * n + line), self.gates.load(simd, 3 * n + line));
            let previous = self.memo.load(simd, line);
            let squashed = tanh(forget.mul_add(previous, input * candidate));
            let d_hidden = self.state.load(simd, line);
            let d_cell = (d_hidden * output).mul_add(tanh_slope(squashed), self.state.load(simd, n + line));
            self.gates.store(line, d_cell * candidate * sigmoid_slope(input));
            self.gates.store(n + line, d_cell * previous * sigmoid_slope(forget));
            self.gates.store(2 * n + line, d_cell * input * tanh_slope(candidate));
            self.gates.store(3 * n + line, d_hidden * squashed * sigmoid_slope(output));
            self.state.store(line, f32x16::splat(simd, 0.0));
            self.state.store(n + line, d_cell * forget);
        }
    }

    #[inline(always)]
    pub fn gru<S: Simd>(&mut self, simd: S, terms: &Terms) {
        let n = self.lines;
        for line in 0..n {
            let reset = sigmoid(self.sum(simd, terms, line));
            let update = sigmoid(self.sum(simd, terms, n + line));
            let (input, recurrent) = self.parts(simd, terms, 2 * n + line);
            let candidate = tanh(reset.mul_add(recurrent, input));
            self.gates.store(line, reset);
            self.gates.store(n + line, update);
            self.gates.store(2 * n + line, candidate);
            self.memo.store(2 * n + line, recurrent);
            self.state.store(line, update.mul_add(self.state.load(simd, line) - candidate, candidate));
        }
    }

    #[inline(always)]
    pub fn gru_backward<S: Simd>(&mut self, simd: S, previous: Row<&[u32]>) {
        let n = self.lines;
        for line in 0..n {
            let (reset, update) = (self.gates.load(simd, line), self.gates.load(simd, n + line));
            let (candidate, recurrent) = (self.gates.load(simd, 2 * n + line), self.memo.load(simd, 2 * n + line));
            let d_hidden = self.state.load(simd, line);
            let d_candidate = (d_hidden - d_hidden * update) * tanh_slope(candidate);
            let d_reset = d_candidate * recurrent * sigmoid_slope(reset);
            let d_update = d_hidden * (previous.load(simd, line) - candidate) * sigmoid_slope(update);
            self.gates.store(line, d_reset);
            self.gates.store(n + line, d_update);
            self.gates.store(2 * n + line, d_candidate);
            self.memo.store(line, d_reset);
            self.memo.store(n + line, d_update);
            self.memo.store(2 * n + line, d_candidate * reset);
            self.state.store(line, d_hidden * update);
        }
    }
}
