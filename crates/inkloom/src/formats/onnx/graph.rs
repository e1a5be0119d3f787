//! Building an ONNX graph node by node. A value is known by its name.

use super::proto::{self, Attribute, AttributeType, DataType};

/// A dimension of an input or an output.
#[derive(Clone, Copy)]
pub enum Size {
    Fixed(usize),
    /// Chosen by the caller at each run.
    Named(&'static str),
}

pub fn int(name: &str, value: usize) -> Attribute {
    Attribute { name: name.into(), kind: AttributeType::Int.into(), int: Some(value as i64), ..Default::default() }
}

pub fn ints(name: &str, values: &[i64]) -> Attribute {
    Attribute { name: name.into(), kind: AttributeType::Ints.into(), ints: values.into(), ..Default::default() }
}

pub fn string(name: &str, text: &str) -> Attribute {
    Attribute { name: name.into(), kind: AttributeType::String.into(), string: Some(text.into()), ..Default::default() }
}

fn describe(name: &str, element: DataType, shape: &[Size]) -> proto::ValueInfo {
    let dimension = |size: &Size| match *size {
        Size::Fixed(size) => proto::Dimension { dim_value: Some(size as i64), dim_param: None },
        Size::Named(name) => proto::Dimension { dim_value: None, dim_param: Some(name.into()) },
    };
    let shape = Some(proto::Shape { dim: shape.iter().map(dimension).collect() });
    let tensor_type = Some(proto::TensorType { elem_type: element.into(), shape });
    proto::ValueInfo { name: name.into(), kind: Some(proto::Type { tensor_type }) }
}

impl proto::Graph {
    pub fn add_input(&mut self, name: &str, element: DataType, shape: &[Size]) -> String {
        self.input.push(describe(name, element, shape));
        name.into()
    }

    pub fn add_output(&mut self, name: &str, value: &str, shape: &[Size]) {
        self.add_node("Identity", &[value], vec![name.into()], Vec::new());
        self.output.push(describe(name, DataType::Float, shape));
    }

    /// A constant, stored once however often its name is given.
    pub fn floats(&mut self, name: &str, shape: &[usize], values: &[f32]) -> String {
        self.constant(name, DataType::Float, shape, values.iter().flat_map(|value| value.to_le_bytes()))
    }

    pub fn integers(&mut self, shape: &[usize], values: &[i64]) -> String {
        let name = format!("integers_{}", self.initializer.len());
        self.constant(&name, DataType::Int64, shape, values.iter().flat_map(|value| value.to_le_bytes()))
    }

    fn constant(&mut self, name: &str, element: DataType, shape: &[usize], bytes: impl Iterator<Item = u8>) -> String {
        if self.initializer.iter().all(|tensor| tensor.name != name) {
            let (dims, raw_data) = (shape.iter().map(|&size| size as i64).collect(), bytes.collect());
            self.initializer.push(proto::Tensor { dims, data_type: element.into(), name: name.into(), raw_data });
        }
        name.into()
    }

    /// Applies an operator that has one output.
    pub fn apply(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        self.apply_many(operator, inputs, attributes, 1).remove(0)
    }

    pub fn apply_many(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: Vec<Attribute>,
        outputs: usize,
    ) -> Vec<String> {
        let names: Vec<_> = (0..outputs).map(|index| format!("{operator}_{}_{index}", self.node.len())).collect();
        self.add_node(operator, inputs, names.clone(), attributes);
        names
    }

    pub fn transpose(&mut self, x: &str, order: &[i64]) -> String {
        self.apply("Transpose", &[x], vec![ints("perm", order)])
    }

    pub fn concat(&mut self, parts: &[String], axis: usize) -> String {
        self.apply("Concat", &parts.iter().map(String::as_str).collect::<Vec<_>>(), vec![int("axis", axis)])
    }

    fn add_node(&mut self, operator: &str, inputs: &[&str], output: Vec<String>, attribute: Vec<Attribute>) {
        let (name, input) =
            (format!("{operator}_{}", self.node.len()), inputs.iter().map(|&name| name.into()).collect());
        self.node.push(proto::Node { input, output, name, op_type: operator.into(), attribute });
    }
}
