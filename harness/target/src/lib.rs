//! What shakedown asks of a target, and how it reaches nodes.
