//! A validator that panics gives a finding, and the others still run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use shakedown_input::Diagnostic;

pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| crashed())
}

pub(crate) fn crashed() -> Diagnostic {
    Diagnostic::new("the validator crashed, which is a bug in shakedown")
}
