//! A recurrent layer's loop over time. Each thread takes some batch rows through every step, with no barrier.

use std::ops::Range;

use crate::cells::{Step, Terms};
use crate::elementwise::convert;
use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::product::{TASK_ROWS, affine};
use crate::{Cell, Cpu, Element, LANES, Matrix, Packed, View, ViewMut, Write};

/// The positions that a layer runs over. Position `step * batch + row` is that row of every time-major matrix.
#[derive(Clone, Copy, Debug)]
pub struct Sequence<'a> {
    /// The rows of one step.
    pub batch: usize,
    /// For each turn and row, whether the state is zeroed before it. A reversed pass reads these from the first too.
    pub fresh: &'a [bool],
    /// Whether to run from the last step to the first.
    pub reversed: bool,
}

impl Sequence<'_> {
    /// The number of time steps.
    pub fn steps(&self) -> usize {
        self.fresh.len() / self.batch
    }

    /// The step that comes `turn`-th, and the positions of `rows` in it.
    fn turn(&self, turn: usize, rows: &Range<usize>) -> (usize, Range<usize>) {
        let step = if self.reversed { self.steps() - 1 - turn } else { turn };
        (step, step * self.batch + rows.start..step * self.batch + rows.end)
    }

    fn fresh_at(&self, turn: usize, rows: &Range<usize>) -> &[bool] {
        &self.fresh[turn * self.batch..][rows.clone()]
    }
}

/// The input's part of the gates, as a row of `table` for each position.
#[derive(Clone, Copy, Debug)]
pub struct Lookup<'a> {
    /// `[entries, gates * hidden]`.
    pub table: View<'a>,
    /// An entry for each position.
    pub index: &'a [u32],
}

/// What the forward pass leaves for the backward pass, which turns it into gradients in place.
#[derive(Clone, Debug)]
pub struct Tape {
    cell: Cell,
    hidden: usize,
    gates: Matrix,
    memo: Matrix,
    previous: Matrix,
}

impl Tape {
    /// An empty tape, for a layer of `hidden` units.
    pub fn new(cell: Cell, hidden: usize) -> Self {
        Self { cell, hidden, gates: Matrix::default(), memo: Matrix::default(), previous: Matrix::default() }
    }

    /// Makes room for a pass, and returns where the input's part of the gates goes unless it is looked up.
    pub fn start(&mut self, cpu: &Cpu, positions: usize) -> ViewMut<'_> {
        self.memo.resize(positions, self.cell.memos() * self.hidden, cpu.element());
        self.previous.resize(positions, self.hidden, cpu.element());
        self.gates.resize(positions, self.cell.gates() * self.hidden, cpu.element())
    }

    /// The hidden state before each position.
    pub fn previous(&self) -> View<'_> {
        self.previous.view()
    }

    /// After the backward pass, the gradient of the input's part of the gates.
    pub fn d_input_gates(&self) -> View<'_> {
        self.gates.view()
    }

    /// After the backward pass, the gradient of the state's part of the gates.
    pub fn d_recurrent_gates(&self) -> View<'_> {
        if self.cell == Cell::Lstm { self.gates.view() } else { self.memo.view() }
    }
}

impl Cpu {
    /// Carries `state: [batch, states * hidden]` through the sequence.
    ///
    /// `weights` multiplies the hidden state, and `bias` is added to that. `output` receives the hidden state at every
    /// position or, if it has only `batch` rows, at the last turn.
    #[allow(clippy::too_many_arguments)]
    pub fn recur(
        &self,
        sequence: Sequence,
        lookup: Option<Lookup>,
        weights: &Packed,
        bias: View,
        tape: &mut Tape,
        state: ViewMut,
        output: ViewMut,
    ) {
        let (isa, cell, hidden, steps) = (self.isa, tape.cell, tape.hidden, sequence.steps());
        let every_step = output.rows > sequence.batch;
        let outputs = [tape.gates.view_mut(), tape.memo.view_mut(), tape.previous.view_mut(), state, output];
        self.for_bands(
            sequence.batch,
            TASK_ROWS,
            outputs,
            |rows, [mut gates, mut memo, mut previous, mut state, mut output]| {
                let mut state = state.step(0);
                with_scratch(rows.len(), cell.gates() * hidden, Element::F32, |mut recurrent| {
                    for turn in 0..steps {
                        let (step, positions) = sequence.turn(turn, &rows);
                        let all_fresh = clear_fresh(sequence.fresh_at(turn, &rows), &mut state);
                        let (mut gates, mut memo, mut previous) =
                            (gates.step(step), memo.step(step), previous.step(step));
                        convert(isa, state.view().columns(0..hidden), previous.reborrow());
                        if all_fresh {
                            recurrent.clear();
                        } else {
                            affine(isa, previous.view(), weights, None, recurrent.reborrow(), Write::Set);
                        }
                        vectorized!(isa, simd => for (row, position) in positions.enumerate() {
                            let looked_up = lookup.map(|lookup| lookup.table.row(lookup.index[position] as usize));
                            let terms = Terms { looked_up, recurrent: recurrent.view().row(row), bias: bias.row(0) };
                            let (gates, memo, state) = (gates.row_mut(row), memo.row_mut(row), state.row_mut(row));
                            let mut step = Step { lines: hidden / LANES, gates, memo, state };
                            match cell {
                                Cell::Lstm => step.lstm(simd, &terms),
                                Cell::Gru => step.gru(simd, &terms),
                            }
                        });
                        if every_step || turn + 1 == steps {
                            convert(
                                isa,
                                state.view().columns(0..hidden),
                                output.step(if every_step { step } else { 0 }),
                            );
                        }
                    }
                });
            },
        );
    }

    /// Turns the tape into the gradients of the gates, given that of [`Cpu::recur`]'s output.
    ///
    /// `weights` multiplies the gradient of the gates. No gradient flows into the state that the pass began with.
    pub fn recur_backward(&self, sequence: Sequence, weights: &Packed, tape: &mut Tape, d_output: View) {
        let (isa, cell, hidden, steps) = (self.isa, tape.cell, tape.hidden, sequence.steps());
        let previous = tape.previous.view();
        let outputs = [tape.gates.view_mut(), tape.memo.view_mut()];
        self.for_bands(sequence.batch, TASK_ROWS, outputs, |rows, [mut gates, mut memo]| {
            with_scratch(rows.len(), cell.states() * hidden, Element::F32, |mut d_state| {
                d_state.clear();
                for turn in (0..steps).rev() {
                    let (step, positions) = sequence.turn(turn, &rows);
                    let (mut gates, mut memo) = (gates.step(step), memo.step(step));
                    let d_output = match d_output.rows > sequence.batch {
                        true => Some(d_output.row_range(positions.clone())),
                        false => (turn + 1 == steps).then(|| d_output.row_range(rows.clone())),
                    };
                    vectorized!(isa, simd => for (row, position) in positions.clone().enumerate() {
                        let (gates, memo, state) = (gates.row_mut(row), memo.row_mut(row), d_state.row_mut(row));
                        let mut step = Step { lines: hidden / LANES, gates, memo, state };
                        if let Some(d_output) = d_output {
                            for line in 0..step.lines {
                                step.state.add(line, d_output.row(row).load(simd, line));
                            }
                        }
                        match cell {
                            Cell::Lstm => step.lstm_backward(simd),
                            Cell::Gru => step.gru_backward(simd, previous.row(position)),
                        }
                    });
                    if turn > 0 {
                        let d_gates = if cell == Cell::Lstm { gates.view() } else { memo.view() };
                        affine(isa, d_gates, weights, None, d_state.reborrow().columns(0..hidden), Write::Add);
                        clear_fresh(sequence.fresh_at(turn, &rows), &mut d_state);
                    }
                }
            });
        });
    }
}

/// Zeroes the rows that start afresh, and says whether that is all of them.
fn clear_fresh(fresh: &[bool], state: &mut ViewMut) -> bool {
    (0..fresh.len()).filter(|&row| fresh[row]).for_each(|row| state.row_mut(row).words.fill(0));
    !fresh.contains(&false)
}
