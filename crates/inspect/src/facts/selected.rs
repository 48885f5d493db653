//! The objects that a placement selects on the hub now, and how a revision differs from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use workgen_api::ResourceSelector;
use workgen_core::json::{normalize_metadata, text_at};
use workgen_core::writers::last_change;
use workgen_core::{EnvelopeMode, Inputs, Manifest, ObjectId};

use crate::kubefleet::snapshot;
use crate::object::drop_nulls;

/// A dump carries it as it is.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Selected {
    pub objects: Vec<LiveObject>,
    /// The kinds that the user may not read, each with its namespace and without a name.
    pub unread: BTreeSet<ObjectId>,
    /// Since when a wait has seen just these objects.
    #[serde(skip)]
    pub unchanged_since: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct LiveObject {
    /// As a snapshot would hold it.
    pub manifest: Value,
    created: Option<Timestamp>,
    changed: Option<Timestamp>,
}

impl LiveObject {
    pub fn new(mut object: Value) -> Self {
        let created = text_at(&object, "/metadata/creationTimestamp").parse().ok();
        let changed = last_change(
            &serde_json::json!({"metadata": object["metadata"]}).to_string(),
            &[],
        );
        let id = ObjectId::of(&object);
        snapshot::strip(&mut object, &id);
        Self {
            manifest: object,
            created,
            changed,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Changed,
    Removed,
}

/// An object that is otherwise on the hub than in a revision.
#[derive(Clone, Debug)]
pub struct Change {
    pub id: ObjectId,
    pub kind: ChangeKind,
    pub since: Option<Timestamp>,
}

/// The objects as they were selected, so envelopes whole.
pub(crate) fn selected_in(revision: &Inputs) -> impl Iterator<Item = &Arc<Manifest>> {
    let manifests = revision
        .bodies
        .iter()
        .flat_map(|body| body.seen_by_overrides(EnvelopeMode::Wrapper));
    manifests.map(|(manifest, _)| manifest)
}

pub(crate) fn comparable(mut manifest: Value) -> Value {
    drop_nulls(&mut manifest);
    normalize_metadata(&mut manifest);
    manifest
}

pub(crate) fn is_of_kind(id: &ObjectId, type_: &ObjectId) -> bool {
    (&id.group, &id.kind, &id.namespace) == (&type_.group, &type_.kind, &type_.namespace)
}

impl Selected {
    /// Without `knows_agent_flags`, a kind that KubeFleet has passed over in a namespace is taken to be left out by them.
    pub(crate) fn changes_from(&self, revision: &Inputs, knows_agent_flags: bool) -> Vec<Change> {
        let in_any_version = |id: &ObjectId| ObjectId {
            version: String::new(),
            ..id.clone()
        };
        let mut placed: BTreeMap<_, _> = selected_in(revision)
            .map(|manifest| (in_any_version(&manifest.id), manifest))
            .collect();
        let mut changes = Vec::new();
        for live in &self.objects {
            let id = ObjectId::of(&live.manifest);
            let kind = match placed.remove(&in_any_version(&id)) {
                Some(placed)
                    if comparable(placed.to_value()) == comparable(live.manifest.clone()) =>
                {
                    continue;
                }
                Some(_) => ChangeKind::Changed,
                None if !knows_agent_flags && live.was_passed_over(&id, revision) => continue,
                None => ChangeKind::Added,
            };
            // A time from before the revision is not that of the change: removing a field or adding a selector leaves none.
            let since = live
                .changed
                .or(live.created)
                .filter(|since| Some(*since) >= revision.revision.parts[0].meta.created);
            changes.push(Change { id, kind, since });
        }
        let removed = placed
            .into_keys()
            .filter(|id| !self.unread.iter().any(|type_| is_of_kind(id, type_)));
        changes.extend(removed.map(|id| Change {
            id,
            kind: ChangeKind::Removed,
            since: None,
        }));
        changes
    }

    /// The kinds that can't be read, though the revision has objects of them or a selector names them.
    pub(crate) fn unseen(
        &self,
        revision: &Inputs,
        selectors: &[ResourceSelector],
    ) -> BTreeSet<&str> {
        let matters = |type_: &&ObjectId| {
            selected_in(revision).any(|manifest| is_of_kind(&manifest.id, type_))
                || selectors.iter().any(|selector| {
                    (&selector.group, &selector.kind) == (&type_.group, &type_.kind)
                })
        };
        self.unread
            .iter()
            .filter(matters)
            .map(|type_| type_.kind.as_str())
            .collect()
    }
}

impl LiveObject {
    fn was_passed_over(&self, id: &ObjectId, revision: &Inputs) -> bool {
        let master = &revision.revision.parts[0].meta;
        let neighbours =
            || selected_in(revision).filter(|other| other.id.namespace == id.namespace);
        // Kinds that nearly every placement has are more likely to be on their way than to be left out.
        let may_be_left_out = id.kind == "PersistentVolumeClaim" || !crate::kinds::is_built_in(id);
        may_be_left_out
            && !id.namespace.is_empty()
            && master.change_detected.is_none()
            && self
                .created
                .is_some_and(|created| Some(created) <= master.created)
            && selected_in(revision).any(|other| other.id.is_namespace())
            && neighbours().next().is_some()
            && neighbours().all(|other| !is_of_kind(&other.id, id))
    }
}
