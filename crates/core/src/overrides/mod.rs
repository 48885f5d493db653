//! Per-cluster patches: which snapshots select a manifest, which rules run, and what they make of it.

mod patch;
mod program;
mod variables;

use std::{borrow::Cow, fmt};

use workgen_api::{
    DecodeError, OverrideRule, OverrideSnapshotSpec, OverrideSpec, PatchOperation, PlacementScope,
    WithSpec, decode,
};

pub use patch::{PatchError, segments};
pub use program::Program;
pub use variables::{VariableError, fill_text};

use crate::{Failure, FailureKind, Key, ObjectId, selector::InvalidSelector};

/// An override snapshot of either kind.
#[derive(Debug)]
pub struct Override {
    pub key: Key,
    pub spec: OverrideSpec,
}

impl Override {
    pub fn decode(key: Key, json: &str) -> Result<Self, DecodeError> {
        decode::<WithSpec<OverrideSnapshotSpec>>(json).map(|snapshot| Self {
            key,
            spec: snapshot.spec.override_spec,
        })
    }

    pub fn rules(&self) -> &[OverrideRule] {
        &self.spec.policy.override_rules
    }

    /// Whether a cluster's labels can change what it does.
    pub fn reads_labels(&self) -> bool {
        self.rules().iter().any(|rule| {
            rule.cluster_selector
                .as_ref()
                .is_some_and(|selector| !selector.cluster_selector_terms.is_empty())
                || rule
                    .json_patch_overrides
                    .iter()
                    .any(|operation| variables::mentions(&operation.value, variables::LABEL))
        })
    }

    /// Each selector entry's group, version, kind and name.
    pub fn selectors(&self) -> Vec<[&str; 4]> {
        if self.key.is_namespaced() {
            self.spec
                .resource_selectors
                .iter()
                .map(|s| [&*s.group, &s.version, &s.kind, &s.name])
                .collect()
        } else {
            self.spec
                .cluster_resource_selectors
                .iter()
                .map(|s| [&*s.group, &s.version, &s.kind, &s.name])
                .collect()
        }
    }

    /// Whether one of this snapshot's selector entries selects the object.
    pub fn entry_selects(&self, entry: [&str; 4], id: &ObjectId) -> bool {
        let is_the_object = entry == [&id.group, &id.version, &id.kind, &id.name];
        match (self.key.is_namespaced(), id.namespace.is_empty()) {
            (true, _) => is_the_object && self.key.namespace() == id.namespace,
            (false, true) => is_the_object && !id.name.is_empty(),
            (false, false) => entry == ["", "v1", "Namespace", &id.namespace],
        }
    }

    /// Whether KubeFleet would list it in a binding of this placement. Rendering itself never asks.
    pub fn is_for(&self, placement: &Key) -> bool {
        self.spec.placement.as_ref().is_none_or(|named| {
            let namespace = match named.scope.unwrap_or_default() {
                PlacementScope::Cluster => Some(""),
                PlacementScope::Namespaced => {
                    self.key.is_namespaced().then(|| self.key.namespace())
                }
            };
            namespace == Some(placement.namespace()) && named.name == placement.name()
        })
    }

    /// A snapshot applies once for each entry that selects the object.
    pub fn times_selected(&self, id: &ObjectId) -> usize {
        self.selectors()
            .into_iter()
            .filter(|entry| self.entry_selects(*entry, id))
            .count()
    }
}

/// Where an override is at work. Positions count from 1.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    pub snapshot: &'a Override,
    pub rule: usize,
    pub operation: Option<(usize, &'a PatchOperation)>,
    pub manifest: &'a ObjectId,
}

impl fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}, rule {}",
            self.snapshot.key.override_kind(),
            self.snapshot.key,
            self.rule
        )?;
        if let Some((position, operation)) = self.operation {
            write!(
                f,
                ", operation {position} ({} {})",
                operation.op.as_str(),
                operation.path
            )?;
        }
        write!(f, ", on {}", self.manifest)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Selector(#[from] InvalidSelector),
    #[error(transparent)]
    Variable(#[from] VariableError),
    #[error(transparent)]
    Patch(#[from] PatchError),
}

/// Lets a tool watch overrides at work, and go on past errors. The controller uses [`Strict`].
pub trait Observer {
    /// Called before an operation, with its value as JSON and the variables filled in. It may prepare the document.
    fn before(&mut self, _site: Site<'_>, _document: &mut Cow<str>, _value: &str) {}

    /// `Ok` skips the rule or operation that failed.
    fn failed(&mut self, site: Site<'_>, cause: Cause) -> Result<(), Failure> {
        Err(FailureKind::Override.because(format!("{site}: {cause}")))
    }
}

/// Stops at the first error.
pub struct Strict;

impl Observer for Strict {}
