//! What the targets that run on one machine share: podman, the nodes' image, and the folder that their containers see.

mod folder;
pub mod host;
pub mod image;
mod owner;
mod podman;

pub use folder::{Folder, POLL};
pub use owner::{Owner, REMOVING, tagged};
pub use podman::{Container, Networks, Podman, is_installed, last_lines, name_of, require, ssh_proxy, stdout_of};

/// The first `digits` hexadecimal digits of a hash.
pub fn digest(parts: &[&str], digits: usize) -> String {
    let hash = <sha2::Sha256 as sha2::Digest>::digest(parts.join("\0"));
    hash.iter().map(|byte| format!("{byte:02x}")).collect::<String>()[..digits].into()
}
