//! Reads users' YAML and Jinja for shakedown, and says where they are wrong.

mod diagnostic;
pub mod jinja;
mod period;
mod text;
pub mod yaml;

pub use diagnostic::{Diagnostic, Location, nearest};
pub use period::Period;
pub use text::{read_from, read_text};
pub use yaml::{Located, OneOrMany};
