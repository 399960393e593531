//! The record of a shakedown run.
