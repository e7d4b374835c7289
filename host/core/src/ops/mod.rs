//! The op registry: what each standard op takes and gives, so that a plugin writes only kernels.

mod registry;
mod shapes;

use crate::suggest::suggest;
use crate::{Attribute, Code, DType, Error, OpRequest, Result, Tensor};
use registry::STANDARD;
use smallvec::SmallVec;

pub(crate) type Shape = SmallVec<[usize; 6]>;
type Infer = fn(&OpRequest, &[Tensor]) -> Result<(DType, Shape)>;

pub(crate) struct Definition {
    name: &'static str,
    inputs: &'static [Input],
    attributes: &'static [AttributeRule],
    /// The type and shape of the output, given a completed request.
    pub(crate) infer: Infer,
}

enum Input {
    OneOf(&'static [DType]),
    /// The same type as the input with this index.
    Like(usize),
}

struct AttributeRule {
    name: &'static str,
    kind: AttributeKind,
}

enum AttributeKind {
    /// 0 or 1, with its default.
    Flag(bool),
    /// Empty by default.
    Ints,
    /// Required.
    DType(&'static [DType]),
}

fn invalid(reason: String) -> Error {
    Code::InvalidArgument.because(reason)
}

/// The standard op with this name, or `None` for a plugin's own.
pub(crate) fn find(name: &str) -> Result<Option<&'static Definition>> {
    match STANDARD.iter().find(|definition| definition.name == name) {
        None if !name.contains('.') => {
            let remedy =
                suggest(name, "standard ops", STANDARD.iter().map(|definition| definition.name));
            Err(invalid(format!("there is no such op; {remedy}")))
        }
        found => Ok(found),
    }
}

impl Definition {
    /// Checks a request, and fills in its defaults.
    pub(crate) fn complete(&self, given: &OpRequest) -> Result<OpRequest> {
        self.check_dtypes(given.dtypes())?;
        let known = || self.attributes.iter().map(|rule| rule.name);
        if let Some((name, _)) =
            given.attributes().find(|(name, _)| !known().any(|known| known == *name))
        {
            return Err(invalid(format!(
                "it has no attribute {name:?}; {}",
                suggest(name, "attributes", known())
            )));
        }
        self.attributes
            .iter()
            .try_fold(OpRequest::new(self.name, given.dtypes()), |request, rule| {
                Ok(request.with(rule.name, rule.value(given.attribute(rule.name))?))
            })
    }

    fn check_dtypes(&self, dtypes: &[DType]) -> Result<()> {
        if dtypes.len() != self.inputs.len() {
            return Err(invalid(format!(
                "the number of inputs must be {}, not {}",
                self.inputs.len(),
                dtypes.len()
            )));
        }
        self.inputs.iter().zip(dtypes).enumerate().try_for_each(|(index, (input, dtype))| {
            match input {
                Input::OneOf(allowed) if !allowed.contains(dtype) => {
                    Err(invalid(format!("input {index} must be one of {allowed:?}")))
                }
                Input::Like(other) if dtypes[*other] != *dtype => {
                    Err(invalid(format!("inputs {other} and {index} must have the same type")))
                }
                _ => Ok(()),
            }
        })
    }
}

impl AttributeRule {
    fn value(&self, given: Option<&Attribute>) -> Result<Attribute> {
        let expected = match (&self.kind, given) {
            (AttributeKind::Flag(default), None) => return Ok((*default).into()),
            (AttributeKind::Ints, None) => return Ok(Attribute::Ints(Vec::new())),
            (AttributeKind::Flag(_), Some(value @ Attribute::Int(0 | 1)))
            | (AttributeKind::Ints, Some(value @ Attribute::Ints(_))) => {
                return Ok(value.clone());
            }
            (AttributeKind::DType(allowed), Some(Attribute::DType(dtype)))
                if allowed.contains(dtype) =>
            {
                return Ok((*dtype).into());
            }
            (AttributeKind::Flag(_), _) => "0 or 1".to_owned(),
            (AttributeKind::Ints, _) => "a list of integers".to_owned(),
            (AttributeKind::DType(allowed), _) => format!("one of {allowed:?}"),
        };
        Err(invalid(format!("the attribute `{}` must be {expected}", self.name)))
    }
}
