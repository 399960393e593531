//! The AWS target of shakedown.
