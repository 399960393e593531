//! `shakedown history`.

use crate::refusal::{Refusal, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result {
    Err(Refusal::new("`history` is not built yet"))
}
