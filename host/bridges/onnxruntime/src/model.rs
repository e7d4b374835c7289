//! A graph of ONNX nodes, copied from ONNX Runtime's.

use crate::constant::Constant;
use plugdock::{Attribute, DType};
use std::sync::Arc;

/// A position in `Model::values`.
pub(crate) type ValueId = usize;

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) values: Vec<Value>,
    /// Each comes after those that it reads from.
    pub(crate) nodes: Vec<Node>,
}

pub(crate) struct Value {
    /// Absent if it is no tensor, or has a type that plugdock lacks.
    pub(crate) dtype: Option<DType>,
    pub(crate) is_constant: bool,
    /// Only a part that is compiled has its constants' contents.
    pub(crate) content: Option<Arc<Constant>>,
}

pub(crate) struct Node {
    pub(crate) name: Arc<str>,
    /// With its domain, unless that is ONNX's own.
    pub(crate) op: String,
    /// The opset in which the op got the meaning that it has here.
    pub(crate) version: i32,
    pub(crate) inputs: Vec<Option<ValueId>>,
    /// What the graphs inside it read from outside.
    pub(crate) captures: Vec<ValueId>,
    pub(crate) outputs: Vec<Option<ValueId>>,
    pub(crate) attributes: Vec<(String, Attribute)>,
    /// The type and the bytes of the attribute that is a tensor, if there is one.
    pub(crate) tensor: Option<(DType, Vec<u8>)>,
    /// Whether a provider has it already.
    pub(crate) is_assigned: bool,
}

impl Node {
    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|(other, _)| other == name).map(|(_, value)| value)
    }

    pub(crate) fn int(&self, name: &str, default: i64) -> i64 {
        if let Some(Attribute::Int(value)) = self.attribute(name) { *value } else { default }
    }

    pub(crate) fn float(&self, name: &str, default: f64) -> f64 {
        if let Some(Attribute::Float(value)) = self.attribute(name) { *value } else { default }
    }

    pub(crate) fn ints(&self, name: &str) -> Option<&[i64]> {
        if let Some(Attribute::Ints(values)) = self.attribute(name) { Some(values) } else { None }
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        if let Some(Attribute::String(text)) = self.attribute(name) { Some(text) } else { None }
    }

    pub(crate) fn has_outputs_after_the_first(&self) -> bool {
        self.outputs.iter().skip(1).any(Option::is_some)
    }
}
