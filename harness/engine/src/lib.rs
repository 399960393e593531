//! Runs shakedown's cells and removes what they create.
