//! Turns shakedown's suite files into cells.

mod cell;

pub use cell::{Cell, Place, Platform, ReservationKind, ReservationPart, ReservationRequest, Test};
