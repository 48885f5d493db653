//! What a preview does with a hub's own answers. Reading them is the command's job.

pub mod apply;
pub mod choices;
mod managers;
pub mod reach;
pub mod works;

use serde_json::Value;
use workgen_core::{ObjectId, json::text_at};

use super::{
    PlacementPreview,
    objects::{Entry, Objects, Origin},
};
use crate::{kubefleet::snapshot::remove, object::Location};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Takes out what only tells of the object's life on the server.
fn without_bookkeeping(mut object: Value) -> Value {
    remove(&mut object, "", &["status"]);
    remove(
        &mut object,
        "/metadata",
        &[
            "uid",
            "resourceVersion",
            "generation",
            "creationTimestamp",
            "managedFields",
        ],
    );
    remove(&mut object, "/metadata/annotations", &[LAST_APPLIED]);
    object
}

pub fn entry_of(object: Value, at: Location, origin: Origin) -> Entry {
    Entry::new(&without_bookkeeping(object), at, origin)
}

/// A namespace takes its contents with it, and a CRD its objects.
pub fn delete(objects: &mut Objects, id: &ObjectId, entry: &Entry) {
    let object = entry.value();
    let defined = (
        text_at(&object, "/spec/group"),
        text_at(&object, "/spec/names/kind"),
    );
    objects.retain(|other, _| {
        let is_inside = id.is_namespace() && other.namespace == id.name;
        let is_instance = id.kind == "CustomResourceDefinition"
            && (other.group.as_str(), other.kind.as_str()) == defined;
        other != id && !is_inside && !is_instance
    });
}

/// Takes out the placements that the change doesn't touch. One that fails on the hub already is not the change's fault.
pub fn take_unchanged(
    before: &mut Vec<PlacementPreview>,
    after: &mut Vec<PlacementPreview>,
) -> Vec<PlacementPreview> {
    let mut unchanged = Vec::new();
    after.retain(|new| {
        let same = before
            .iter()
            .position(|old| old.subject() == new.subject() && is_same(old, new));
        unchanged.extend(same.map(|position| before.remove(position)));
        same.is_none()
    });
    unchanged
}

fn is_same(old: &PlacementPreview, new: &PlacementPreview) -> bool {
    let outcome = |preview: &PlacementPreview| {
        let groups = preview
            .groups
            .iter()
            .map(|(clusters, share)| (clusters, share.written()));
        workgen_core::fingerprint(&Vec::from_iter(groups))
    };
    new.orders.is_empty()
        && old.spec == new.spec
        && old.revision == new.revision
        && old.overrides == new.overrides
        && old.is_refused == new.is_refused
        && outcome(old) == outcome(new)
}
