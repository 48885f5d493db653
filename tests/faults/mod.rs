//! One test for each fault, through a proxy in front of the real server.

mod heavy;
mod processes;
mod restore;
mod stale_inputs;
mod watches;
mod writes;
