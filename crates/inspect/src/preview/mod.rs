//! From the files in Git to what each cluster would get.

pub mod checks;
pub mod diagnostics;
pub mod patching;
mod quantity;
pub mod repository;
pub mod selection;
mod snapshot;

use std::sync::Arc;

use workgen_core::Manifest;

/// What a cluster gets of each of a placement's manifests, or `None` if it fails.
pub type Share = Option<Vec<Option<Arc<Manifest>>>>;
