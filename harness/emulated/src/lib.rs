//! The emulated target: the parts of the AWS target, with moto for AWS and a container for each instance.
//!
//! A run has one emulator. Its container has no network, and everything that might call AWS runs in that container's
//! network or talks to its socket. Its volume is `/shakedown` in every container:
//!
//! | File | Written by | Says |
//! |---|---|---|
//! | `record.json` | the harness | How instances' containers are started |
//! | `aws.sock` | the emulator | That it answers |
//! | `requests/ID` | the emulator | That this instance should have a container, and in which state |
//! | `launched/ID` | the harness | The request that it has last carried out |
//! | `instances/ID/` | the harness, `boot` | What it was launched with, and its logs |
//! | `clusters/ID/` | the harness, the head node | Each version of the configuration, and what the nodes share |
//! | `volumes/ID/` | the instances | The files of an EBS volume or an EFS file system |
//! | `node/` | the harness | The node package |

mod emulator;
mod install;
mod instances;
mod node_package;
mod request;
mod sandbox;
mod settings;
mod target;

pub use settings::EmulatedSettings;
pub use target::Emulated;

use shakedown_target::{Cause, EMULATOR_LACKS, Fault};

/// Where the emulator answers, in its own network and on every instance.
const ENDPOINT: &str = "http://127.0.0.1:4566";

fn lacking(what: impl std::fmt::Display) -> Fault {
    Fault::new(Cause::Lacking, format!("{EMULATOR_LACKS} {what}"))
}
