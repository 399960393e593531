//! The podman target of shakedown.
