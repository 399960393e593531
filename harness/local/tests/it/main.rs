mod configurations;
mod labels;
mod podman;
mod rig;
mod twins;
