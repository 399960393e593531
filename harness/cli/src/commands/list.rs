//! `shakedown list`.

use crate::refusal::{Refusal, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result {
    Err(Refusal::new("`list` is not built yet"))
}
