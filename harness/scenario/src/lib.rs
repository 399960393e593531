//! The scenario language of shakedown.
