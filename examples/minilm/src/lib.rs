//! The sentence encoder all-MiniLM-L6-v2, op by op on any device.
#![forbid(unsafe_code)]

mod encoder;
mod tokenizer;
mod weights;

pub use encoder::Encoder;
pub use tokenizer::Tokenizer;
