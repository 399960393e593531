//! The validators of shakedown.
