//! The example project is embedded, so a change to it must rebuild the binary.

fn main() {
    println!("cargo::rerun-if-changed=harness/cli/example");
}
