//! Which overrides bear on one placement, so that its dump holds no other team's.

use std::collections::BTreeSet;

use serde_json::Value;
use workgen_api::{Family, Kind, Metadata, OverrideSpec, keys};
use workgen_core::overrides::Override;
use workgen_core::{Binding, EnvelopeMode, Key, ObjectId, PartBody};

use crate::kubefleet::overrides::override_of;

#[derive(Default)]
pub struct RelevantOverrides {
    objects: BTreeSet<ObjectId>,
    /// By the override's own key, which its snapshots share.
    overrides: BTreeSet<Key>,
}

fn is_override(kind: Kind) -> bool {
    matches!(kind.family(), Family::Override | Family::OverrideSnapshot)
}

fn source_of(kind: Kind, object: &Value) -> Key {
    let metadata: Metadata = serde_json::from_value(object["metadata"].clone()).unwrap_or_default();
    match metadata.labels.get(keys::PARENT_OVERRIDE) {
        Some(parent) => Key::new(&metadata.namespace, parent),
        None if kind.family() == Family::OverrideSnapshot => override_of(&Key::of(&metadata)),
        None => Key::of(&metadata),
    }
}

impl RelevantOverrides {
    /// `objects` has the placement's own and all overrides. `selected` is what it selects on the hub now.
    pub fn new<'a>(
        name: &str,
        objects: &'a [(Kind, Value)],
        selected: impl Iterator<Item = &'a Value>,
    ) -> Self {
        let (mut relevant, mut body) = (Self::default(), PartBody::default());
        let in_snapshots = objects
            .iter()
            .filter_map(|(_, object)| object["spec"]["selectedResources"].as_array())
            .flatten();
        in_snapshots
            .chain(selected)
            .for_each(|object| body.add(object.clone()));
        for mode in [EnvelopeMode::Entries, EnvelopeMode::Wrapper] {
            relevant.objects.extend(
                body.seen_by_overrides(mode)
                    .map(|(manifest, _)| (*manifest.id).clone()),
            );
        }
        for (kind, object) in objects {
            if kind.is_binding() {
                let binding = Binding::decode(&object.to_string()).ok();
                relevant.overrides.extend(
                    binding
                        .iter()
                        .flat_map(Binding::override_snapshots)
                        .map(|(_, key)| override_of(&key)),
                );
            } else if is_override(*kind) {
                relevant.consider(name, source_of(*kind, object), object);
            }
        }
        relevant
    }

    /// One that names the placement and selects nothing of it is a mistake that `explain` points out.
    fn consider(&mut self, placement: &str, key: Key, object: &Value) {
        let spec = object["spec"]
            .get("overrideSpec")
            .unwrap_or(&object["spec"]);
        let Ok(spec) = serde_json::from_value::<OverrideSpec>(spec.clone()) else {
            return;
        };
        let is_named = spec
            .placement
            .as_ref()
            .is_some_and(|named| named.name == placement);
        let is_near = self
            .objects
            .iter()
            .any(|id| !key.is_namespaced() || id.namespace == key.namespace());
        let body = Override { key, spec };
        if is_named && is_near || self.objects.iter().any(|id| body.times_selected(id) > 0) {
            self.overrides.insert(body.key);
        }
    }

    pub fn keeps(&self, kind: Kind, object: &Value) -> bool {
        !is_override(kind) || self.overrides.contains(&source_of(kind, object))
    }
}
