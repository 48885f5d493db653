pub mod audit;
pub mod crds;
pub mod dump;
pub mod explain;
pub mod preview;
pub mod render;
pub mod repair;
pub mod run;
