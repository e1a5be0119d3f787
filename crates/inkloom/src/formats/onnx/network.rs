//! The five networks in ONNX's operators.

use std::collections::BTreeMap;

use inkloom_kernels::Cell;

use super::graph::Size::{self, Fixed, Named};
use super::graph::{int, ints, string};
use super::proto::{DataType, Graph};
use crate::batch::FOLLOWING;
use crate::model::{Architecture, Model, ModelKind, Sizes, Weight};

const BATCH: Size = Named("batch");
const TIME: Size = Named("time");
/// Stands for an optional input that is left out.
const ABSENT: &str = "";

pub fn translate(model: &Model) -> Graph {
    let architecture = model.card().architecture;
    let mut translator = Translator {
        graph: Graph { name: "inkloom".into(), ..Default::default() },
        architecture,
        weights: model.weights().map(|weight| (weight.name, weight)).collect(),
    };
    let vocabulary = Fixed(model.card().tokenizer.size());
    if architecture.objective().rereads() {
        translator.window_model(vocabulary)
    } else {
        translator.stream_model(vocabulary)
    }
    translator.graph
}

/// The place in our weights of each gate in ONNX's, whose orders are `i o f g` and `z r n`.
fn gate_order(cell: Cell) -> &'static [usize] {
    match cell {
        Cell::Lstm => &[0, 3, 1, 2],
        Cell::Gru => &[1, 0, 2],
    }
}

fn reorder_gates<T: Copy>(cell: Cell, values: &[T]) -> impl Iterator<Item = T> {
    let size = values.len() / cell.gates();
    gate_order(cell).iter().flat_map(move |gate| values[gate * size..][..size].iter().copied())
}

struct Translator<'a> {
    graph: Graph,
    architecture: Architecture,
    weights: BTreeMap<&'a str, Weight<'a>>,
}

impl Translator<'_> {
    /// Gives logits at every position, and the state to go on from.
    fn stream_model(&mut self, vocabulary: Size) {
        let (kind, Sizes { layers, hidden, .. }) = (self.architecture.kind(), self.architecture.sizes());
        let states = kind.cell().states();
        let state_shape = [Fixed(layers * states), BATCH, Fixed(hidden)];
        let tokens = self.graph.add_input("tokens", DataType::Int64, &[BATCH, TIME]);
        let state = self.graph.add_input("state", DataType::Float, &state_shape);
        let before = self.graph.apply_many("Split", &[&state], vec![int("axis", 0)], layers * states);

        let (mut x, mut after) = (self.embed(&tokens), Vec::new());
        for (layer, before) in before.chunks(states).enumerate() {
            let (y, last) = self.recurrent(layer, &x, before);
            x = self.join_directions(&y);
            after.extend(last);
        }
        let features = self.graph.transpose(&x, &[1, 0, 2]);
        let (logits, next_state) = (self.head(features), self.graph.concat(&after, 0));
        self.graph.add_output("logits", &logits, &[BATCH, TIME, vocabulary]);
        self.graph.add_output("next_state", &next_state, &state_shape);
    }

    /// Gives the logits of the one token that follows each window.
    fn window_model(&mut self, vocabulary: Size) {
        let (kind, Sizes { layers, window, .. }) = (self.architecture.kind(), self.architecture.sizes());
        let tokens = self.graph.add_input("tokens", DataType::Int64, &[BATCH, Fixed(window)]);
        let mut x = self.embed(&tokens);
        for layer in 0..layers - 1 {
            let (y, _) = self.recurrent(layer, &x, &[]);
            x = self.join_directions(&y);
        }
        let (_, last) = self.recurrent(layers - 1, &x, &[]);
        let by_row = self.graph.transpose(&last[0], &[1, 0, 2]);
        let mut branches = vec![self.graph.apply("Flatten", &[&by_row], Vec::new())];
        if kind == ModelKind::GruConv {
            let following = self.graph.add_input("following", DataType::Int64, &[BATCH, Fixed(FOLLOWING)]);
            branches.extend([self.conv_branch("after", &following), self.conv_branch("before", &tokens)]);
        }
        let features = self.graph.concat(&branches, 1);
        let logits = self.head(features);
        self.graph.add_output("logits", &logits, &[BATCH, vocabulary]);
    }

    fn weight(&mut self, name: &str) -> String {
        let Weight { shape, values, .. } = &self.weights[name];
        self.graph.floats(name, shape, values)
    }

    fn look_up(&mut self, table: &str, ids: &str) -> String {
        let table = self.weight(table);
        self.graph.apply("Gather", &[&table, ids], Vec::new())
    }

    /// `[batch, time]` to `[time, batch, embed]`.
    fn embed(&mut self, tokens: &str) -> String {
        let by_time = self.graph.transpose(tokens, &[1, 0]);
        let x = self.look_up("embedding.weight", &by_time);
        if !self.weights.contains_key("labels.weight") {
            return x;
        }
        let label = self.graph.add_input("label", DataType::Int64, &[BATCH]);
        let shift = self.look_up("labels.weight", &label);
        self.graph.apply("Add", &[&x, &shift], Vec::new())
    }

    /// Reads `[time, batch, inputs]` from the state `before`, or from zeros if that is empty.
    ///
    /// Gives `[time, directions, batch, hidden]`, and each part of the last state as `[directions, batch, hidden]`.
    fn recurrent(&mut self, layer: usize, x: &str, before: &[String]) -> (String, Vec<String>) {
        let (cell, hidden) = (self.architecture.kind().cell(), self.architecture.hidden_in(layer));
        let is_bidirectional = self.architecture.kind() == ModelKind::Bigru;
        let suffixes: &[&str] = if is_bidirectional { &["", "_reverse"] } else { &[""] };
        let (directions, gates) = (suffixes.len(), cell.gates() * hidden);

        let mut stack = |name: &str, parts: &[&str], shape: &[usize]| {
            let mut values = Vec::new();
            for suffix in suffixes {
                for part in parts {
                    match self.weights.get(format!("rnn.{part}_l{layer}{suffix}").as_str()) {
                        Some(weight) => values.extend(reorder_gates(cell, &weight.values)),
                        // An LSTM has no input bias.
                        None => values.resize(values.len() + gates, 0.0),
                    }
                }
            }
            self.graph.floats(&format!("rnn.{name}_l{layer}"), shape, &values)
        };
        let recurrent = stack("weight_hh", &["weight_hh"], &[directions, gates, hidden]);
        let bias = stack("bias", &["bias_ih", "bias_hh"], &[directions, 2 * gates]);
        let input = match self.weights.get(format!("rnn.weight_ih_l{layer}").as_str()) {
            Some(weight) => stack("weight_ih", &["weight_ih"], &[directions, gates, weight.shape[1]]),
            None => self.gate_permutation(gates),
        };

        let mut inputs = vec![x, &input, &recurrent, &bias];
        if !before.is_empty() {
            inputs.push(ABSENT);
            inputs.extend(before.iter().map(String::as_str));
        }
        let mut attributes = vec![int("hidden_size", hidden)];
        attributes.extend(is_bidirectional.then(|| string("direction", "bidirectional")));
        attributes.extend((cell == Cell::Gru).then(|| int("linear_before_reset", 1)));
        let operator = if cell == Cell::Lstm { "LSTM" } else { "GRU" };
        let mut outputs = self.graph.apply_many(operator, &inputs, attributes, 1 + cell.states());
        (outputs.remove(0), outputs)
    }

    /// The input weights for a one-hot model, whose embedding already holds the gates: they only reorder them.
    ///
    /// The runtime builds the matrix, which would otherwise be the largest in the file.
    fn gate_permutation(&mut self, gates: usize) -> String {
        let places: Vec<i64> = (0..gates as i64).collect();
        let sources: Vec<_> = reorder_gates(self.architecture.kind().cell(), &places).collect();
        let (sources, depth) = (self.graph.integers(&[1, gates], &sources), self.graph.integers(&[], &[gates as i64]));
        let off_and_on = self.graph.floats("off_and_on", &[2], &[0.0, 1.0]);
        self.graph.apply("OneHot", &[&sources, &depth, &off_and_on], Vec::new())
    }

    /// `[time, directions, batch, hidden]` to `[time, batch, directions * hidden]`.
    fn join_directions(&mut self, y: &str) -> String {
        let (by_row, shape) = (self.graph.transpose(y, &[0, 2, 1, 3]), self.graph.integers(&[3], &[0, 0, -1]));
        self.graph.apply("Reshape", &[&by_row, &shape], Vec::new())
    }

    /// `[batch, time]` to `[batch, features]`.
    fn conv_branch(&mut self, name: &str, tokens: &str) -> String {
        let embedded = self.look_up(&format!("{name}.embedding.weight"), tokens);
        let x = self.graph.transpose(&embedded, &[0, 2, 1]);
        let x = self.conv_relu(&format!("{name}.conv1"), &x);
        let x = self.graph.apply("MaxPool", &[&x], vec![ints("kernel_shape", &[2]), ints("strides", &[2])]);
        let x = self.conv_relu(&format!("{name}.conv2"), &x);
        let x = self.graph.apply("GlobalMaxPool", &[&x], Vec::new());
        self.graph.apply("Flatten", &[&x], Vec::new())
    }

    fn conv_relu(&mut self, name: &str, x: &str) -> String {
        let [weight, bias] = ["weight", "bias"].map(|part| self.weight(&format!("{name}.{part}")));
        let sums = self.graph.apply("Conv", &[x, &weight, &bias], Vec::new());
        self.graph.apply("Relu", &[&sums], Vec::new())
    }

    /// `[..., features]` to `[..., vocabulary]`.
    fn head(&mut self, mut features: String) -> String {
        if self.weights.contains_key("projection.weight") {
            features = self.product(&features, "projection.weight");
        }
        let sums =
            self.product(&features, if self.architecture.sizes().tie { "embedding.weight" } else { "head.weight" });
        let bias = self.weight("head.bias");
        self.graph.apply("Add", &[&sums, &bias], Vec::new())
    }

    /// `x * weight^T`.
    fn product(&mut self, x: &str, weight: &str) -> String {
        let weight = self.weight(weight);
        let transposed = self.graph.transpose(&weight, &[1, 0]);
        self.graph.apply("MatMul", &[x, &transposed], Vec::new())
    }
}
