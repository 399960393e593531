//! How a command ends when it does not get to its work.

use std::fmt::Display;
use std::io::Write;

/// A command's exit status, unless it was refused.
pub type Result<T = u8> = std::result::Result<T, Refusal>;

#[derive(Debug)]
pub struct Refusal {
    status: u8,
    pub message: String,
}

impl Refusal {
    /// Bad input or a failed check. Nothing was created.
    pub fn new(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    pub fn nothing_selected(message: impl Display) -> Self {
        Self { status: 5, message: message.to_string() }
    }

    pub fn print(self) -> u8 {
        complain("error", &self.message);
        self.status
    }
}

impl<E: std::error::Error> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

pub fn complain(level: &str, message: impl Display) {
    let line = format!("{level}: {}\n", shakedown_report::plain(&message.to_string()));
    shakedown_report::Outlet::Stderr.write_all(line.as_bytes()).ok();
}
