//! What values an attribute may have, and its default.

use super::invalid;
use super::types::Types;
use crate::{Attribute, DType, OpRequest, Result};

pub(super) struct AttributeRule {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
}

/// Each holds its default. With `None` the attribute is required.
pub(super) enum Kind {
    /// 0 or 1.
    Flag(bool),
    Int(Option<i64>),
    Float(f64),
    /// The first is the default.
    Choice(&'static [&'static str]),
    Type(Types, Option<DType>),
    RequiredInts,
    /// Empty by default.
    Ints,
    /// As many integers as `starts` has. By default each comes from its position.
    ForEachStart(fn(i64) -> i64, &'static str),
    /// A value of the type that `dtype` names; 0 by default.
    Element,
}

impl AttributeRule {
    /// `earlier` has the values of the attributes that come before this one.
    pub(super) fn value(
        &self,
        given: Option<&Attribute>,
        earlier: &OpRequest,
    ) -> Result<Attribute> {
        use Attribute as A;
        let value = match (&self.kind, given) {
            (Kind::Flag(default), None) => Some((*default).into()),
            (Kind::Int(default), None) => default.map(A::Int),
            (Kind::Float(default), None) => Some(A::Float(*default)),
            (Kind::Choice(choices), None) => Some(choices[0].into()),
            (Kind::Type(_, default), None) => default.map(A::DType),
            (Kind::Ints, None) => Some(A::Ints(Vec::new())),
            (Kind::ForEachStart(default, _), None) => {
                Some(A::Ints((0..earlier.ints("starts")?.len() as i64).map(default).collect()))
            }
            (Kind::Element, _) => element(given.unwrap_or(&A::Int(0)), earlier.dtype("dtype")?),
            (Kind::Float(_), Some(A::Int(value))) => Some(A::Float(*value as f64)),
            (Kind::Flag(_), Some(A::Int(0 | 1)))
            | (Kind::Int(_), Some(A::Int(_)))
            | (Kind::Float(_), Some(A::Float(_)))
            | (Kind::Ints | Kind::RequiredInts, Some(A::Ints(_))) => given.cloned(),
            (Kind::ForEachStart(..), Some(A::Ints(values)))
                if values.len() == earlier.ints("starts")?.len() =>
            {
                given.cloned()
            }
            (Kind::Choice(choices), Some(A::String(text))) if choices.contains(&&**text) => {
                given.cloned()
            }
            (Kind::Type(allowed, _), Some(A::DType(dtype))) if allowed.contains(*dtype) => {
                given.cloned()
            }
            _ => None,
        };
        value.ok_or_else(|| {
            invalid(format!("the attribute `{}` must be {}", self.name, self.expected()))
        })
    }

    fn expected(&self) -> String {
        match self.kind {
            Kind::Flag(_) => "0 or 1".into(),
            Kind::Int(_) => "an integer".into(),
            Kind::Float(_) => "a number".into(),
            Kind::Choice(choices) => format!("one of {choices:?}"),
            Kind::Type(allowed, _) => format!("one of {allowed}"),
            Kind::Ints | Kind::RequiredInts => "a list of integers".into(),
            Kind::ForEachStart(..) => "a list of integers, as long as `starts`".into(),
            Kind::Element => "a number that `dtype` can hold".into(),
        }
    }

    /// For the op reference.
    pub(super) fn describe(&self) -> String {
        let details = match self.kind {
            Kind::Flag(default) => format!("flag = {}", u8::from(default)),
            Kind::Int(Some(i64::MIN)) => "int = -2⁶³".into(),
            Kind::Int(Some(default)) => format!("int = {default}"),
            Kind::Int(None) => "int".into(),
            Kind::Float(default) => format!("float = {default}"),
            Kind::Choice(choices) => {
                format!("string = \"{}\", or \"{}\"", choices[0], choices[1..].join("\" or \""))
            }
            Kind::Type(_, Some(default)) => format!("dtype = {default}"),
            Kind::Type(_, None) => "dtype".into(),
            Kind::RequiredInts => "ints".into(),
            Kind::Ints => "ints = []".into(),
            Kind::ForEachStart(_, default) => format!("ints = {default}"),
            Kind::Element => "int or float = 0".into(),
        };
        format!("`{}`: {details}", self.name)
    }
}

/// A device gets a float for a float or complex type, and otherwise an integer that is in range. A
/// `u64` is given by its bits.
fn element(given: &Attribute, dtype: DType) -> Option<Attribute> {
    let is_real = dtype.is_float() || dtype == DType::COMPLEX64;
    let integer = match *given {
        Attribute::Float(value) if is_real => return Some(value.into()),
        Attribute::Int(value) if is_real => return Some((value as f64).into()),
        Attribute::Float(value) if value.fract() == 0.0 => value as i128,
        Attribute::Int(value) if dtype == DType::U64 => (value as u64).into(),
        Attribute::Int(value) => value.into(),
        _ => return None,
    };
    let count = 1 << (dtype.size() * 8);
    let range = match dtype {
        DType::BOOL => 0..2,
        DType::U64 | DType::U32 | DType::U16 | DType::U8 => 0..count,
        _ => -count / 2..count / 2,
    };
    range.contains(&integer).then_some(Attribute::Int(integer as i64))
}
