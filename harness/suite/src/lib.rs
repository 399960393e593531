//! Turns shakedown's suite files into cells.

mod cell;
mod facts;
mod matrix;
mod pattern;
mod reservation;
mod rotation;
mod selection;
mod structure;
mod suite;
mod variables;
mod write;

pub use cell::{
    Axis, Cell, Place, Platform, ReservationKind, ReservationPart, ReservationRequest, Test, is_of_another_service,
};
pub use facts::{Facts, ImageSearch};
pub use rotation::{OfferedType, Offerings};
pub use selection::{Selection, Variants};
pub use shakedown_input::jinja::Document;
pub use suite::Suite;
pub use variables::{Inputs, parse_assignment, read_instance_types_map, rotation_seed};
pub use write::{suite_file, suite_file_for_pytest};
