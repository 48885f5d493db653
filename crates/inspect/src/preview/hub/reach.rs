//! Which placements a change may concern, so that no others are read. It errs on the side of more.

use std::collections::BTreeSet;

use serde_json::Value;
use workgen_api::{CLUSTER_GROUP, Family, Kind, OverrideSpec, PLACEMENT_GROUP, ResourceSelector};
use workgen_core::json::text_at;
use workgen_core::overrides::Override;
use workgen_core::{Key, ObjectId, envelope_kind};

use crate::kubefleet::selection::{may_select, opened_namespace, takes_contents};
use crate::preview::Kinds;
use crate::preview::needs::namespace_of;
use crate::preview::objects::Entry;

#[derive(Default)]
pub struct Reach {
    /// A MemberCluster changes.
    is_fleet_wide: bool,
    /// Those that change, or that a changed override names.
    placement_names: BTreeSet<String>,
    /// Those that change, that a changed override selects, or that those need.
    objects: BTreeSet<ObjectId>,
    /// Everything in these is concerned.
    whole_namespaces: BTreeSet<String>,
    /// A changed override may select an envelope's entry here. An empty name is the cluster's scope.
    overridden_namespaces: BTreeSet<String>,
}

pub fn is_placement(id: &ObjectId) -> bool {
    Kind::in_group(&id.group, &id.kind).is_some_and(|kind| kind.family() == Family::Placement)
}

pub fn selectors_of(placement: &Entry) -> Vec<ResourceSelector> {
    serde_json::from_value(placement.value()["spec"]["resourceSelectors"].take())
        .unwrap_or_default()
}

impl Reach {
    /// For each version of an object that changes. `is_gone` if there will be none.
    pub fn add(&mut self, id: &ObjectId, entry: &Entry, is_gone: bool, kinds: &Kinds) {
        self.objects.extend(
            namespace_of(id)
                .into_iter()
                .chain(kinds.crd_of(id))
                .chain([id.clone()]),
        );
        match (id.group.as_str(), id.kind.as_str()) {
            (CLUSTER_GROUP, "MemberCluster") => self.is_fleet_wide = true,
            _ if is_placement(id) => self.add_placement(id, &selectors_of(entry), kinds),
            (
                PLACEMENT_GROUP,
                "ClusterResourcePlacementEviction" | "ClusterStagedUpdateRun" | "StagedUpdateRun",
            ) => {
                self.placement_names
                    .insert(text_at(&entry.value(), "/spec/placementName").into());
            }
            (PLACEMENT_GROUP, "ClusterResourceOverride" | "ResourceOverride") => {
                self.add_override(id, entry.value())
            }
            ("", "Namespace") if is_gone => drop(self.whole_namespaces.insert(id.name.clone())),
            // Any placement may select one of its objects.
            (_, "CustomResourceDefinition") if is_gone => self.is_fleet_wide = true,
            _ => {}
        }
    }

    /// Other placements of its objects are concerned too, since only one can apply each.
    fn add_placement(&mut self, id: &ObjectId, selectors: &[ResourceSelector], kinds: &Kinds) {
        self.placement_names.insert(id.name.clone());
        let key = Key::new(&id.namespace, &id.name);
        for selector in selectors {
            let ResourceSelector {
                group, kind, name, ..
            } = selector.clone();
            let mut target = ObjectId {
                group,
                kind,
                name,
                ..ObjectId::default()
            };
            if kinds.is_namespaced(&target) != Some(false) {
                target.namespace = opened_namespace(&key, selectors).into();
            }
            if takes_contents(selector) && !selector.name.is_empty() {
                self.whole_namespaces.insert(selector.name.clone());
            }
            self.objects.insert(target);
        }
    }

    fn add_override(&mut self, id: &ObjectId, mut object: Value) {
        let Ok(spec) = serde_json::from_value::<OverrideSpec>(object["spec"].take()) else {
            return;
        };
        self.placement_names
            .extend(spec.placement.as_ref().map(|named| named.name.clone()));
        self.overridden_namespaces.insert(id.namespace.clone());
        for [group, _, kind, name] in (Override {
            key: Key::new(&id.namespace, &id.name),
            spec,
        })
        .selectors()
        {
            let target = ObjectId {
                group: group.into(),
                kind: kind.into(),
                name: name.into(),
                ..id.clone()
            };
            self.whole_namespaces
                .extend(target.is_namespace().then(|| name.into()));
            self.objects.insert(target);
        }
    }

    /// Those whose ResourcePlacements may be concerned. `None` is all.
    pub fn namespaces(&self) -> Option<BTreeSet<&str>> {
        let all = self
            .objects
            .iter()
            .map(|id| &id.namespace)
            .chain(&self.whole_namespaces);
        (!self.is_fleet_wide).then(|| {
            all.map(String::as_str)
                .filter(|name| !name.is_empty())
                .collect()
        })
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn concerns(&self, placement: &Key, selectors: &[ResourceSelector]) -> bool {
        let has_envelopes = |selector: &ResourceSelector| {
            let type_ = ObjectId {
                group: selector.group.clone(),
                kind: selector.kind.clone(),
                ..ObjectId::default()
            };
            envelope_kind(&type_).is_some()
                && self.overridden_namespaces.contains(placement.namespace())
        };
        self.is_fleet_wide
            || self.placement_names.contains(placement.name())
            || self.whole_namespaces.contains(placement.namespace())
            || selectors.iter().any(has_envelopes)
            // Labels are not looked at, since the change may be to them.
|| self.objects.iter().any(|id| may_select(placement, selectors, id))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{object::Location, preview::objects::Origin};

    #[test]
    fn a_change_concerns_the_placements_that_may_select_it() {
        let selector = |kind: &str, name: &str| json!({"group": "", "version": "v1", "kind": kind, "name": name});
        let object = |api_version: &str, kind: &str, namespace: &str, spec: Value| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x", "namespace": namespace}, "spec": spec});
        let of_kubefleet = "placement.kubernetes-fleet.io/v1";
        let on_namespace = json!({"clusterResourceSelectors": [selector("Namespace", "b")], "policy": {"overrideRules": []}});
        let placements = [
            ("", selector("Namespace", "a")),
            ("a", selector("Secret", "")),
            ("b", selector("ConfigMap", "x")),
        ];
        for (changed, expected) in [
            (
                object("v1", "ConfigMap", "a", Value::Null),
                [true, false, false],
            ),
            (
                object("v1", "Secret", "a", Value::Null),
                [true, true, false],
            ),
            (
                object("v1", "ConfigMap", "b", Value::Null),
                [false, false, true],
            ),
            (
                object(of_kubefleet, "ClusterResourceOverride", "", on_namespace),
                [false, false, true],
            ),
            (
                object(
                    "cluster.kubernetes-fleet.io/v1",
                    "MemberCluster",
                    "",
                    Value::Null,
                ),
                [true; 3],
            ),
        ] {
            let (mut reach, entry) = (
                Reach::default(),
                Entry::new(&changed, Location::on_the_hub(), Origin::Hub),
            );
            reach.add(&ObjectId::of(&changed), &entry, false, &Kinds::default());
            let concerned = placements.each_ref().map(|(namespace, selector)| {
                reach.concerns(
                    &Key::new(namespace, "p"),
                    &[serde_json::from_value(selector.clone()).unwrap()],
                )
            });
            assert_eq!(concerned, expected, "{changed}");
        }
    }
}
