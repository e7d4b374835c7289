//! Ops: what a device is asked to prepare, and how it runs them.

use crate::{Call, Code, DType, Result, Tensor, TensorSpec};

/// An op that a device has prepared. Several threads may run it at once.
pub trait Op: Send + Sync + 'static {
    /// Computes the outputs. For a standard op the host has checked the inputs' types and shapes, but
    /// not their values: an index out of range is [`Code::OutOfRange`], and an integer division by zero
    /// is [`Code::InvalidArgument`].
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()>;
}

/// Receives the ops that a device supports, each with the types that its main input may have.
pub type OpList<'a> = dyn FnMut(&str, &[DType]) -> Result<()> + 'a;

/// The value of a named constant that belongs to an op.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Attribute {
    /// An integer; also a flag, as in ONNX.
    Int(i64),
    /// A float.
    Float(f64),
    /// A list of integers, such as axes.
    Ints(Vec<i64>),
    /// Text.
    String(String),
    /// An element type.
    DType(DType),
}

macro_rules! attribute_from {
    ($($type:ty => $variant:ident,)*) => {$(
        impl From<$type> for Attribute {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

attribute_from! {
    i64 => Int,
    i32 => Int,
    bool => Int,
    f64 => Float,
    f32 => Float,
    Vec<i64> => Ints,
    &[i64] => Ints,
    &str => String,
    DType => DType,
}

impl<const N: usize> From<[i64; N]> for Attribute {
    fn from(values: [i64; N]) -> Self {
        Self::Ints(values.into())
    }
}

/// An op to prepare: its name, its attributes and the types of its inputs.
///
/// A standard op has the name and meaning that it has in ONNX opset 21, except that operands which
/// only give a shape or axes are attributes. It reaches a device with its defaults filled in. A
/// plugin's own op is named `<plugin>.<Op>`.
#[derive(Clone, Debug, PartialEq)]
pub struct OpRequest {
    name: String,
    dtypes: Vec<DType>,
    attributes: Vec<(String, Attribute)>,
}

impl OpRequest {
    /// The op `name`, on inputs of these types.
    pub fn new(name: impl Into<String>, dtypes: impl Into<Vec<DType>>) -> Self {
        Self { name: name.into(), dtypes: dtypes.into(), attributes: Vec::new() }
    }

    /// Sets an attribute.
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Attribute>) -> Self {
        let name = name.into();
        self.attributes.retain(|(other, _)| *other != name);
        self.attributes.push((name, value.into()));
        self
    }

    /// The op's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of each input.
    pub fn dtypes(&self) -> &[DType] {
        &self.dtypes
    }

    /// Every attribute.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        self.attributes.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// One attribute.
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// An attribute that must be an integer.
    pub fn int(&self, name: &str) -> Result<i64> {
        match self.attribute(name) {
            Some(Attribute::Int(value)) => Ok(*value),
            _ => lacks(name, "an integer"),
        }
    }

    /// An attribute that must be a float.
    pub fn float(&self, name: &str) -> Result<f64> {
        match self.attribute(name) {
            Some(Attribute::Float(value)) => Ok(*value),
            _ => lacks(name, "a float"),
        }
    }

    /// An attribute that must be a list of integers.
    pub fn ints(&self, name: &str) -> Result<&[i64]> {
        match self.attribute(name) {
            Some(Attribute::Ints(value)) => Ok(value),
            _ => lacks(name, "a list of integers"),
        }
    }

    /// An attribute that must be text.
    pub fn string(&self, name: &str) -> Result<&str> {
        match self.attribute(name) {
            Some(Attribute::String(value)) => Ok(value),
            _ => lacks(name, "a string"),
        }
    }

    /// An attribute that must be an element type.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        match self.attribute(name) {
            Some(Attribute::DType(value)) => Ok(*value),
            _ => lacks(name, "a dtype"),
        }
    }
}

fn lacks<T>(name: &str, what: &str) -> Result<T> {
    Err(Code::InvalidArgument.because(format!("the attribute `{name}` must be {what}")))
}

/// Where an op puts its results.
pub struct Outputs<'a> {
    pub(crate) specs: &'a [TensorSpec<'a>],
    pub(crate) slots: &'a mut [Option<Tensor>],
}

impl<'a> Outputs<'a> {
    /// Room for as many results as there are `slots`, which are filled from the first.
    pub fn new(specs: &'a [TensorSpec<'a>], slots: &'a mut [Option<Tensor>]) -> Self {
        Self { specs, slots }
    }

    /// What the host inferred for each output of a standard op. Empty for a plugin's own op.
    pub fn specs(&self) -> &'a [TensorSpec<'a>] {
        self.specs
    }

    /// How many results there is room for in all.
    pub fn capacity(&self) -> usize {
        self.slots.len()
    }

    /// Adds the next result.
    pub fn push(&mut self, tensor: Tensor) -> Result<()> {
        let slot = self.slots.iter_mut().find(|slot| slot.is_none());
        *slot.ok_or_else(|| Code::Internal.because("the op made too many outputs"))? = Some(tensor);
        Ok(())
    }
}
