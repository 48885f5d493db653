//! Kubernetes' own rules, as far as the decisions need them.

pub(crate) mod key;
pub mod selector;
pub mod validate;
pub mod writers;
