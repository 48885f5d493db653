pub mod crds;
pub mod run;
