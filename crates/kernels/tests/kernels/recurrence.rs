use inkloom_kernels::{Cell, Element, Lookup, Packed, Sequence, Tape};

use crate::plain::{Plain, unwritten};
use crate::{Tolerance, check};

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

#[derive(Clone, Copy, Debug)]
struct Case {
    cell: Cell,
    batch: usize,
    steps: usize,
    hidden: usize,
    reversed: bool,
    looked_up: bool,
    last_only: bool,
}

/// A small addition to one gate: to its input's part (side 0) or its state's part (side 1).
#[derive(Clone, Copy, Default)]
struct Nudge {
    side: usize,
    position: usize,
    gate: usize,
    amount: f64,
}

struct Layer {
    case: Case,
    table: Plain,
    index: Vec<u32>,
    fresh: Vec<bool>,
    weights: Plain,
    bias: Plain,
    start: Plain,
    d_output: Plain,
}

impl Layer {
    fn new(case: Case) -> Self {
        let Case { cell, batch, steps, hidden, looked_up, last_only, .. } = case;
        let (positions, gates) = (batch * steps, cell.gates() * hidden);
        Self {
            case,
            table: Plain::random(1, positions, gates),
            index: (0..positions as u32).map(|position| if looked_up { position % 3 } else { position }).collect(),
            fresh: (0..positions).map(|position| position % 4 == 3).collect(),
            weights: Plain::random(2, gates, hidden).map(|weight| weight / 4.0),
            bias: Plain::random(3, 1, gates),
            start: Plain::random(4, batch, cell.states() * hidden),
            d_output: Plain::random(5, if last_only { batch } else { positions }, hidden),
        }
    }

    /// Runs one batch row. Calls `emit` with each row of the output that it gives, and returns the last state.
    fn run(&self, row: usize, nudge: Nudge, mut emit: impl FnMut(usize, &[f64])) -> Vec<f64> {
        let Case { cell, batch, steps, hidden, reversed, last_only, .. } = self.case;
        let mut state = self.start[row].to_vec();
        for turn in 0..steps {
            let position = if reversed { steps - 1 - turn } else { turn } * batch + row;
            if self.fresh[turn * batch + row] {
                state.fill(0.0);
            }
            let from_state = |gate: usize| self.weights[gate].iter().zip(&state).map(|(w, h)| w * h).sum::<f64>();
            let mut parts = [
                self.table[self.index[position] as usize].to_vec(),
                (0..self.bias.width).map(|gate| from_state(gate) + self.bias[0][gate]).collect(),
            ];
            if position == nudge.position {
                parts[nudge.side][nudge.gate] += nudge.amount;
            }
            for unit in 0..hidden {
                let part = |side: usize, gate: usize| parts[side][gate * hidden + unit];
                let sum = |gate| part(0, gate) + part(1, gate);
                if cell == Cell::Lstm {
                    state[hidden + unit] = sigmoid(sum(1)) * state[hidden + unit] + sigmoid(sum(0)) * sum(2).tanh();
                    state[unit] = sigmoid(sum(3)) * state[hidden + unit].tanh();
                } else {
                    let candidate = (part(0, 2) + sigmoid(sum(0)) * part(1, 2)).tanh();
                    state[unit] = (1.0 - sigmoid(sum(1))) * candidate + sigmoid(sum(1)) * state[unit];
                }
            }
            if !last_only || turn + 1 == steps {
                emit(if last_only { row } else { position }, &state[..hidden]);
            }
        }
        state
    }

    /// The gradient of one side of the gates, by finite differences.
    fn d_gates(&self, side: usize) -> Plain {
        let loss = |nudge: Nudge| {
            let mut loss = 0.0;
            self.run(nudge.position % self.case.batch, nudge, |row, hidden| {
                loss += hidden.iter().zip(&self.d_output[row]).map(|(h, d)| h * d).sum::<f64>();
            });
            loss
        };
        Plain::from_fn(self.index.len(), self.bias.width, |position, gate| {
            let [above, below] = [1e-5, -1e-5].map(|amount| loss(Nudge { side, position, gate, amount }));
            (above - below) / 2e-5
        })
    }
}

fn check_layer(case: Case) {
    let (layer, Case { cell, batch, hidden, reversed, looked_up, .. }) = (Layer::new(case), case);
    let (mut output, mut state) = (Plain::zeros(layer.d_output.rows, hidden), layer.start.clone());
    for row in 0..batch {
        let last = layer.run(row, Nudge::default(), |row, hidden| output[row].copy_from_slice(hidden));
        state[row].copy_from_slice(&last);
    }
    let expected = [output, state, layer.d_gates(0), layer.d_gates(1)];
    check(&format!("{case:?}"), Tolerance { f32: 3e-6, bf16: 2e-2 }, expected, |cpu| {
        let [table, weights, bias, mut state, d_output] =
            [&layer.table, &layer.weights, &layer.bias, &layer.start, &layer.d_output].map(|x| x.stored(Element::F32));
        let (mut forward, mut backward) = (Packed::default(), Packed::default());
        cpu.pack_transposed(weights.view(), cpu.format(), &mut forward);
        cpu.pack(weights.view(), cpu.format(), &mut backward);

        let mut tape = Tape::new(cell, hidden);
        let gates = tape.start(cpu, layer.index.len());
        if !looked_up {
            cpu.copy(table.view(), gates);
        }
        let lookup = looked_up.then(|| Lookup { table: table.view(), index: &layer.index });
        let sequence = Sequence { batch, fresh: &layer.fresh, reversed };
        let mut output = unwritten(layer.d_output.rows, hidden, cpu.element());
        cpu.recur(sequence, lookup, &forward, bias.view(), &mut tape, state.view_mut(), output.view_mut());
        cpu.recur_backward(sequence, &backward, &mut tape, d_output.view());
        [output.view(), state.view(), tape.d_input_gates(), tape.d_recurrent_gates()].map(Plain::read)
    });
}

fn check_cell(cell: Cell) {
    let usual = Case { cell, batch: 7, steps: 5, hidden: 16, reversed: false, looked_up: false, last_only: false };
    check_layer(usual);
    check_layer(Case { reversed: true, looked_up: true, ..usual });
    check_layer(Case { batch: 1, hidden: 48, last_only: true, ..usual });
    check_layer(Case { batch: 51, steps: 2, reversed: true, last_only: true, ..usual });
    check_layer(Case { steps: 1, looked_up: true, ..usual });
}

#[test]
fn the_lstm_runs_forward_and_backward() {
    check_cell(Cell::Lstm);
}

#[test]
fn the_gru_runs_forward_and_backward() {
    check_cell(Cell::Gru);
}
