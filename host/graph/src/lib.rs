//! Gradients, graphs and while loops. They are made of ordinary ops, so a device needs only forward kernels.
//!
//! A [`Tape`] differentiates eager code:
//!
//! ```no_run
//! # fn demo(x: &plugdock::eager::Tensor<f32>) -> plugdock::Result<()> {
//! let tape = plugdock_graph::Tape::new();
//! tape.watch(x);
//! let recording = tape.record();
//! let y = x.mul(x)?;
//! drop(recording);
//! let twice_x = tape.gradient(&y, &[x])?;
//! # Ok(())
//! # }
//! ```
//!
//! A [`Graph`] is built once, and its [`Plan`] is run many times:
//!
//! ```no_run
//! use plugdock::{DType, TensorSpec, eager::Op};
//!
//! # fn demo(host: &plugdock::Host, three: &plugdock::eager::AnyTensor) -> plugdock::Result<()> {
//! let graph = plugdock_graph::Graph::new(host);
//! let x = graph.named("x").placeholder(TensorSpec::new(DType::F32, &[]))?;
//! let y = graph.add(&Op::new("Mul"), &[&x, &x])?;
//! let slope = graph.add_gradients(&[&y], &[&x], None, None)?.remove(0).expect("y depends on x");
//! let nine_and_six = graph.prepare(&[&x], &[&y, &slope])?.run(&[three])?;
//! # Ok(())
//! # }
//! ```

mod backward;
mod graph;
mod lock;
mod loops;
mod names;
mod node;
mod plan;
mod registry;
mod rules;
mod tape;

pub use graph::Graph;
pub use node::Value;
pub use plan::Plan;
pub use registry::{Backward, register_gradient};
pub use tape::Tape;

use lock::lock;

fn invalid(reason: impl Into<std::borrow::Cow<'static, str>>) -> plugdock::Error {
    plugdock::Code::InvalidArgument.because(reason)
}
