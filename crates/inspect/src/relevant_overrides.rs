//! Which overrides bear on one placement, so that its dump holds no other team's.

use std::collections::BTreeSet;

use serde_json::Value;
use workgen_api::{Metadata, OverrideSpec, Resource, keys};
use workgen_core::{Binding, EnvelopeMode, Key, ObjectId, PartBody, overrides::Override};

use crate::facts::override_of;

#[derive(Default)]
pub struct RelevantOverrides {
    objects: BTreeSet<ObjectId>,
    /// By the override's own key, which its snapshots share.
    overrides: BTreeSet<Key>,
}

fn source_of(resource: Resource, object: &Value) -> Key {
    let metadata: Metadata = serde_json::from_value(object["metadata"].clone()).unwrap_or_default();
    match metadata.labels.get(keys::PARENT_OVERRIDE) {
        Some(parent) => Key::new(&metadata.namespace, parent),
        None if resource.kind.ends_with("Snapshot") => override_of(&Key::of(&metadata)),
        None => Key::of(&metadata),
    }
}

impl RelevantOverrides {
    /// `objects` has the placement's own and all overrides. `selected` is what it selects on the hub now.
    pub fn new<'a>(name: &str, objects: &'a [(Resource, Value)], selected: impl Iterator<Item = &'a Value>) -> Self {
        let (mut relevant, mut body) = (Self::default(), PartBody::default());
        let in_snapshots =
            objects.iter().filter_map(|(_, object)| object["spec"]["selectedResources"].as_array()).flatten();
        in_snapshots.chain(selected).for_each(|object| body.add(object.clone()));
        for way in [EnvelopeMode::Entries, EnvelopeMode::Wrapper] {
            relevant.objects.extend(body.seen_by_overrides(way).map(|(manifest, _)| (*manifest.id).clone()));
        }
        for (resource, object) in objects {
            if resource.family() == "ResourceBinding" {
                let binding = Binding::decode(&object.to_string()).ok();
                relevant
                    .overrides
                    .extend(binding.iter().flat_map(Binding::override_snapshots).map(|(_, key)| override_of(&key)));
            } else if resource.kind.contains("Override") {
                relevant.consider(name, source_of(*resource, object), object);
            }
        }
        relevant
    }

    /// One that names the placement and selects nothing of it is a mistake that `explain` points out.
    fn consider(&mut self, placement: &str, key: Key, object: &Value) {
        let spec = object["spec"].get("overrideSpec").unwrap_or(&object["spec"]);
        let Ok(spec) = serde_json::from_value::<OverrideSpec>(spec.clone()) else { return };
        let is_named = spec.placement.as_ref().is_some_and(|named| named.name == placement);
        let is_near = self.objects.iter().any(|id| !key.is_namespaced() || id.namespace == key.namespace());
        let body = Override { key, spec };
        if is_named && is_near || self.objects.iter().any(|id| body.times_selected(id) > 0) {
            self.overrides.insert(body.key);
        }
    }

    pub fn keeps(&self, resource: Resource, object: &Value) -> bool {
        !resource.kind.contains("Override") || self.overrides.contains(&source_of(resource, object))
    }
}
