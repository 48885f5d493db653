pub mod audit;
pub mod crds;
mod displaced;
pub mod explain;
pub mod preview;
pub mod render;
pub mod run;
