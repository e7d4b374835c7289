//! Options: where they come from, and checking them against what plugins declare.

mod config;
mod sections;
mod settings;
mod value;

pub use config::default_config;
pub use sections::{Section, Sections};
pub(crate) use settings::Settings;
pub(crate) use value::Value;
pub use value::{parse_duration, parse_size};

use crate::{Code, Error};

fn invalid(reason: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Code::InvalidArgument.because(reason)
}
