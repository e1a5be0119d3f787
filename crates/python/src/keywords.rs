//! Keyword arguments as the library's option structs, whose fields say which keywords exist.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub trait Options: Default + Serialize + DeserializeOwned {}

impl<T: Default + Serialize + DeserializeOwned> Options for T {}

pub struct Keywords {
    /// Those that no struct has taken yet.
    given: Map<String, Value>,
    known: Vec<String>,
}

impl FromPyObject<'_, '_> for Keywords {
    type Error = PyErr;

    fn extract(keywords: Borrowed<PyAny>) -> PyResult<Self> {
        Ok(Self { given: pythonize::depythonize(&keywords)?, known: Vec::new() })
    }
}

impl Keywords {
    /// Takes the keywords that are fields of `T`. `None` leaves a field at its default.
    pub fn take<T: Options>(&mut self) -> PyResult<T> {
        let Value::Object(mut fields) = json!(T::default()) else { unreachable!("options are structs") };
        for (name, field) in &mut fields {
            self.known.push(name.clone());
            if let Some(value) = self.given.remove(name).filter(|value| !value.is_null()) {
                // Tried alone, since serde's errors do not name their field.
                T::deserialize(json!({ name: value })).map_err(|fault| refusal(name, &fault))?;
                *field = value;
            }
        }
        Ok(T::deserialize(Value::Object(fields)).expect("each field was tried"))
    }

    /// Takes the last struct, and refuses any keyword that is left.
    pub fn finish<T: Options>(mut self) -> PyResult<T> {
        let options = self.take()?;
        let Some(name) = self.given.keys().next() else { return Ok(options) };
        let known = self.known.join(", ");
        Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'; the options are {known}")))
    }
}

fn refusal(name: &str, fault: &serde_json::Error) -> PyErr {
    let fault = fault.to_string();
    let message = format!("`{name}`: {fault}");
    if fault.starts_with("invalid type") { PyTypeError::new_err(message) } else { PyValueError::new_err(message) }
}
