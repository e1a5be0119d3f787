use inkloom_kernels::{Buffer, Cell, Element, Lookup, Matrix, Sequence, Tape, View, ViewMut, Write, padded};

use super::{Axis, LayerInput, Linear, Pass, Role, Tensors, zeroed};

/// One direction of one LSTM or GRU layer: `gates = input(x) + recurrent(h)`, then the [`Cell`]'s equations.
///
/// Only the recurrent product is in the loop over time. The input's is one product over all positions, or over the
/// distinct tokens.
#[derive(Clone, Debug)]
pub(crate) struct Recurrent {
    /// `None` for one-hot input, whose embedding already holds the gates.
    input: Option<Linear>,
    recurrent: Linear,
    reversed: bool,
    state_width: usize,
    /// `[batch, state_width]`, carried from pass to pass.
    pub state: Matrix,
    tape: Tape,
    projected: Matrix,
    d_projected: Matrix,
}

impl Recurrent {
    /// An LSTM has one bias, since two would only ever be added.
    pub fn new(
        tensors: &mut Tensors,
        cell: Cell,
        layer: usize,
        reversed: bool,
        inputs: Option<&Axis>,
        hidden: usize,
    ) -> Self {
        let name = |part: &str| format!("rnn.{part}_l{layer}{}", if reversed { "_reverse" } else { "" });
        let gates = Axis::of(cell.gates(), hidden);
        let input = inputs.map(|inputs| Linear {
            weight: tensors.matrix(name("weight_ih"), Role::Hidden, &gates, inputs),
            bias: (cell == Cell::Gru).then(|| tensors.vector(name("bias_ih"), Role::Bias, &gates)),
        });
        let recurrent = Linear {
            weight: tensors.matrix(name("weight_hh"), Role::Recurrent, &gates, &Axis::of(1, hidden)),
            bias: Some(tensors.vector(
                name("bias_hh"),
                if cell == Cell::Lstm { Role::LstmBias } else { Role::GruBias },
                &gates,
            )),
        };
        let (state, projected, d_projected) = Default::default();
        let (state_width, tape) = (cell.states() * padded(hidden), Tape::new(cell, padded(hidden)));
        Self { input, recurrent, reversed, state_width, state, tape, projected, d_projected }
    }

    pub fn width(&self) -> usize {
        self.recurrent.weight.region.width
    }

    pub fn state_width(&self) -> usize {
        self.state_width
    }

    pub fn resize_state(&mut self, batch: usize) -> ViewMut<'_> {
        self.state.resize(batch, self.state_width, Element::F32)
    }

    /// `y` has a row for each position, or for each batch row's last state.
    pub fn forward(&mut self, pass: Pass, sequence: Sequence, x: LayerInput, y: ViewMut) {
        let gates = self.tape.start(pass.cpu, sequence.fresh.len());
        let lookup = match (x, &self.input) {
            (LayerInput::Tokens { lookup, .. }, None) => Some(lookup),
            (LayerInput::Tokens { lookup, .. }, Some(input)) => {
                x.project(pass, input, &mut self.projected);
                Some(Lookup { table: self.projected.view(), ..lookup })
            }
            (LayerInput::Rows(x), input) => {
                input.expect("only tokens are one-hot").forward(pass, x, gates);
                None
            }
        };
        let weights = pass.packs.forward(self.recurrent.weight);
        let bias = pass.parameters.view(self.recurrent.bias.expect("a recurrent bias").region);
        let state = self.state.resize(sequence.batch, self.state_width, Element::F32);
        pass.cpu.recur(
            Sequence { reversed: self.reversed, ..sequence },
            lookup,
            weights,
            bias,
            &mut self.tape,
            state,
            y,
        );
    }

    /// Adds to `d_x`.
    pub fn backward(
        &mut self,
        pass: Pass,
        gradients: &mut Buffer,
        sequence: Sequence,
        x: LayerInput,
        d_y: View,
        d_x: ViewMut,
    ) {
        let sequence = Sequence { reversed: self.reversed, ..sequence };
        pass.cpu.recur_backward(sequence, pass.packs.backward(self.recurrent.weight), &mut self.tape, d_y);
        self.recurrent.add_gradients(pass, gradients, self.tape.previous(), self.tape.d_recurrent_gates());

        let d_gates = self.tape.d_input_gates();
        match (x, &self.input) {
            (_, None) => pass.cpu.scatter(d_gates, |position| x.row_at(position), d_x),
            (LayerInput::Tokens { .. }, Some(input)) => {
                let d_projected = zeroed(pass.cpu, &mut self.d_projected, d_x.rows(), d_gates.width());
                pass.cpu.scatter(d_gates, |position| x.row_at(position), d_projected);
                input.backward(pass, gradients, x.rows(), self.d_projected.view(), d_x, Write::Add);
            }
            (LayerInput::Rows(x), Some(input)) => input.backward(pass, gradients, x, d_gates, d_x, Write::Add),
        }
    }
}
