//! The op registry: what each standard op takes and gives, so that a plugin writes only kernels.

mod attributes;
mod reference;
mod standard;
mod types;

use crate::devices::checked_len;
use crate::suggest::suggest;
use crate::{Code, DType, Error, OpRequest, Result, TensorSpec};
use attributes::AttributeRule;
#[doc(hidden)]
pub use reference::reference;
use smallvec::SmallVec;
use types::Types;

const MAX_INPUTS: usize = 1 << 16;

pub(crate) type Shape = SmallVec<[usize; 6]>;
pub(crate) type Inferred = SmallVec<[(DType, Shape); 1]>;
/// The type and shape of an output, given a completed request.
type Infer = fn(&OpRequest, &[TensorSpec]) -> Result<(DType, Shape)>;

/// One standard op.
pub struct Definition {
    name: &'static str,
    meaning: &'static str,
    /// Those of its main input.
    types: Types,
    inputs: &'static [(&'static str, Input)],
    attributes: &'static [AttributeRule],
    outputs: &'static [(&'static str, Infer)],
    /// Whether inputs of one shape, whatever it is, give one output of that shape and no more bytes.
    is_elementwise: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Input {
    /// The op's main type, which all such inputs share.
    Main,
    /// The same, but it may be left out.
    Optional,
    /// The same, one or more times.
    Many,
    Other(Types),
}

/// Every standard op.
pub fn standard() -> &'static [Definition] {
    &standard::ALL
}

/// What an op will give.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Output {
    dtype: DType,
    shape: Shape,
}

impl Output {
    /// Its type and shape.
    pub fn spec(&self) -> TensorSpec<'_> {
        TensorSpec::new(self.dtype, &self.shape)
    }
}

/// The outputs of a standard op on such inputs, or why the op refuses them.
/// `None` for a plugin's own op, which tells only by running.
#[doc(hidden)]
pub fn infer(request: &OpRequest, inputs: &[TensorSpec]) -> Result<Option<Vec<Output>>> {
    let Some(definition) = find(request.name())? else { return Ok(None) };
    if inputs.iter().map(|input| &input.dtype).ne(request.dtypes()) {
        return Err(invalid("the inputs do not have the types of the request"));
    }
    inputs.iter().try_for_each(|input| checked_len(*input).map(drop))?;
    let mut inferred = Inferred::new();
    definition.infer(&definition.complete(request)?, inputs, &mut inferred)?;
    Ok(Some(inferred.into_iter().map(|(dtype, shape)| Output { dtype, shape }).collect()))
}

/// The request as a device would get it: a standard op's is checked, and has its defaults filled in.
#[doc(hidden)]
pub fn complete(request: &OpRequest) -> Result<OpRequest> {
    find(request.name())?
        .map_or_else(|| Ok(request.clone()), |definition| definition.complete(request))
}

fn invalid(reason: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Code::InvalidArgument.because(reason)
}

/// The standard op with this name, or `None` for a plugin's own.
pub(crate) fn find(name: &str) -> Result<Option<&'static Definition>> {
    match standard().iter().find(|definition| definition.name == name) {
        None if !name.contains('.') => {
            let remedy = suggest(name, "standard ops", standard().iter().map(Definition::name));
            Err(invalid(format!("there is no such op; {remedy}")))
        }
        found => Ok(found),
    }
}

impl Definition {
    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The types that its main input may have or, if it has no input, its output.
    pub fn dtypes(&self) -> impl Iterator<Item = DType> + use<> {
        self.types.iter()
    }

    /// Checks a request, and fills in its defaults.
    pub(crate) fn complete(&self, given: &OpRequest) -> Result<OpRequest> {
        self.check_dtypes(given.dtypes())?;
        let known = || self.attributes.iter().map(|rule| rule.name);
        if let Some((name, _)) =
            given.attributes().find(|(name, _)| !known().any(|known| known == *name))
        {
            let remedy = suggest(name, "attributes", known());
            return Err(invalid(format!("it has no attribute {name:?}; {remedy}")));
        }
        self.attributes.iter().try_fold(
            OpRequest::new(self.name, given.dtypes()),
            |request, rule| {
                let value = rule.value(given.attribute(rule.name), &request)?;
                Ok(request.with(rule.name, value))
            },
        )
    }

    /// Adds the type and shape of each output to `inferred`, given a completed request.
    #[inline]
    pub(crate) fn infer(
        &self,
        request: &OpRequest,
        inputs: &[TensorSpec],
        inferred: &mut Inferred,
    ) -> Result<()> {
        for (_, infer) in self.outputs {
            let (dtype, shape) = infer(request, inputs)?;
            checked_len(TensorSpec::new(dtype, &shape))?;
            inferred.push((dtype, shape));
        }
        Ok(())
    }

    pub(crate) fn elementwise_dtype(&self, request: &OpRequest) -> Option<DType> {
        let scalars: Vec<_> =
            request.dtypes().iter().map(|dtype| TensorSpec::new(*dtype, &[])).collect();
        self.is_elementwise
            .then(|| self.outputs[0].1(request, &scalars).ok())
            .flatten()
            .map(|(dtype, _)| dtype)
    }

    fn check_dtypes(&self, dtypes: &[DType]) -> Result<()> {
        let least = self.inputs.iter().filter(|(_, input)| *input != Input::Optional).count();
        let most = if matches!(self.inputs, [.., (_, Input::Many)]) {
            MAX_INPUTS
        } else {
            self.inputs.len()
        };
        if !(least..=most).contains(&dtypes.len()) {
            let wanted =
                if least == most { least.to_string() } else { format!("from {least} to {most}") };
            return Err(invalid(format!(
                "the number of inputs must be {wanted}, not {}",
                dtypes.len()
            )));
        }
        let mut main = None;
        for (index, dtype) in dtypes.iter().enumerate() {
            let (allowed, (first, expected)) = match self.inputs[index.min(self.inputs.len() - 1)].1
            {
                Input::Other(allowed) => (allowed, (index, dtype)),
                _ => (self.types, *main.get_or_insert((index, dtype))),
            };
            if dtype != expected {
                return Err(invalid(format!("inputs {first} and {index} must have the same type")));
            } else if !allowed.contains(*dtype) {
                return Err(invalid(format!("input {index} must be one of {allowed}")));
            }
        }
        Ok(())
    }
}

impl std::fmt::Debug for Definition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Definition({})", self.name)
    }
}
