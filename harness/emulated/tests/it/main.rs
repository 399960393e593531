//! Tests of the emulated target through its parts. Those through the binary are with the CLI's.

mod podman;
