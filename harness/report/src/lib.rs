//! The reports of a shakedown run.
