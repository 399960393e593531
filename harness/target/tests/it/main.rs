mod blame;
mod connections;
mod process;
mod processes;
mod rig;
mod scripts;
mod transfers;
