//! The files in Git, sorted into what they are.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use workgen_api::{
    CLUSTER_GROUP, Labels, OverrideSpec, PLACEMENT_GROUP, PlacementSpec, WithSpec, keys,
};
use workgen_core::overrides::Override;
use workgen_core::{Cluster, Key, ObjectId, PartBody, envelope_kind};

use super::Options;
use super::admission::Admission;
use super::diagnostics::{Diagnostics, Faults, Severity};
use super::objects::{Entry, Objects, Origin};
use super::orders::{Order, OrderKind};
use super::resource::Resource;
use super::versions::Kinds;
use crate::kinds;
use crate::kubefleet::agent::Agent;
use crate::kubefleet::overrides::listing_order;
use crate::kubefleet::snapshot;
use crate::object::{Object, drop_nulls};

#[derive(Default)]
pub struct Repository {
    pub clusters: Vec<Cluster>,
    /// By the cluster's name.
    pub(super) taints: BTreeMap<String, Vec<Value>>,
    pub(super) placements: Vec<Placement>,
    /// In the order in which they would run.
    pub(super) overrides: Vec<GitOverride>,
    /// In a snapshot's order.
    pub(super) resources: Vec<Resource>,
    pub(super) never_placed: Vec<String>,
    /// Of the objects that no placement depends on.
    pub(super) other_faults: Faults,
    pub(super) kinds: Kinds,
    pub(super) agent: Agent,
    /// Those that the base lacks.
    pub(super) orders: Vec<Order>,
    /// The parts of the revision that a new update run names, by placement. Only a hub has them.
    pub named_revisions: HashMap<Key, Vec<Arc<PartBody>>>,
    /// Positions by namespace, group, kind and name.
    index: BTreeMap<[String; 4], usize>,
    /// Positions by the name in a selector, with the override's namespace.
    overrides_by_name: HashMap<Key, Vec<usize>>,
}

pub struct Placement {
    pub key: Key,
    pub spec: PlacementSpec,
    /// The spec as written, to tell what a change touches.
    pub written: Value,
    /// File, line, kind and name.
    pub described: String,
    pub faults: Faults,
}

pub struct GitOverride {
    /// Named as its first snapshot would be.
    pub snapshot: Arc<Override>,
    pub described: String,
    pub faults: Faults,
}

impl Repository {
    /// `base` is what the hub holds before these objects are applied.
    pub fn new(
        objects: &Objects,
        base: &Objects,
        options: &Options,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut repository = Self {
            kinds: options.hub_kinds.clone(),
            agent: options.agent.clone(),
            ..Self::default()
        };
        let crds = objects
            .iter()
            .filter(|(id, _)| id.kind == "CustomResourceDefinition");
        crds.for_each(|(_, crd)| repository.kinds.learn_from(&crd.value()));
        let services = objects
            .keys()
            .filter(|id| id.group.is_empty() && id.kind == "Service");
        let services = services
            .map(|id| Key::new(&id.namespace, &id.name))
            .collect();
        let mut admission = Admission::new(objects, base, options);
        for (id, entry) in objects {
            let faults = admission.faults(id, entry);
            repository
                .orders
                .extend(Order::new(id, entry, base.get(id)));
            repository.add(entry, faults, &services, options, diagnostics);
        }
        repository.sort_and_index();
        repository
    }

    fn sort_and_index(&mut self) {
        self.overrides
            .sort_by_cached_key(|each| listing_order(&each.snapshot));
        self.resources
            .sort_by_cached_key(|resource| kinds::snapshot_order(&resource.id));
        for (at, Resource { id, .. }) in self.resources.iter().enumerate() {
            self.index.insert(
                [&id.namespace, &id.group, &id.kind, &id.name].map(String::clone),
                at,
            );
        }
        for (at, GitOverride { snapshot, .. }) in self.overrides.iter().enumerate() {
            for [.., name] in snapshot.selectors() {
                self.overrides_by_name
                    .entry(Key::new(snapshot.key.namespace(), name))
                    .or_default()
                    .push(at);
            }
        }
    }

    /// The positions of the resources whose namespace, group, kind and name start so.
    pub(super) fn find<'a>(&'a self, start: &'a [&str]) -> impl Iterator<Item = usize> {
        let first: [String; 4] =
            std::array::from_fn(|at| start.get(at).copied().unwrap_or("").into());
        self.index
            .range(first..)
            .take_while(move |(key, _)| key[..start.len()] == *start)
            .map(|(_, at)| *at)
    }

    /// The positions of the overrides that select an object, some perhaps twice.
    pub(super) fn overrides_of(&self, id: &ObjectId) -> impl Iterator<Item = usize> {
        let names = [
            Key::new(&id.namespace, &id.name),
            Key::new("", &id.namespace),
        ];
        let candidates = names
            .into_iter()
            .filter_map(|name| self.overrides_by_name.get(&name))
            .flatten()
            .copied();
        candidates.filter(|at| self.overrides[*at].snapshot.times_selected(id) > 0)
    }

    /// Each placement for which a new update run names a revision, with its index.
    pub fn revisions_to_run(&self) -> Vec<(Key, i64)> {
        let named = self.orders.iter().filter_map(|order| match order.kind {
            OrderKind::Run { index, .. } => Some((order.placement.clone(), index?)),
            OrderKind::Eviction { .. } => None,
        });
        named.collect()
    }

    pub fn has_placements(&self) -> bool {
        !self.placements.is_empty()
    }

    /// Otherwise the envelope override mode can't matter.
    pub(super) fn has_envelopes_and_overrides(&self) -> bool {
        !self.overrides.is_empty()
            && self
                .resources
                .iter()
                .any(|resource| envelope_kind(&resource.id).is_some())
    }

    fn add(
        &mut self,
        entry: &Entry,
        mut faults: Faults,
        services: &HashSet<Key>,
        options: &Options,
        diagnostics: &mut Diagnostics,
    ) {
        let mut object = entry.open();
        let (id, described) = (ObjectId::of(&object.value), object.describe());
        let mut labels: Labels =
            serde_json::from_value(object.value["metadata"]["labels"].clone()).unwrap_or_default();
        let is_kubefleets = [PLACEMENT_GROUP, CLUSTER_GROUP].contains(&id.group.as_str())
            && envelope_kind(&id).is_none();
        if is_kubefleets {
            drop_nulls(&mut object.value);
        }
        match (id.group.as_str(), id.kind.as_str()) {
            (CLUSTER_GROUP, "MemberCluster") => {
                faults.report(diagnostics);
                labels.insert(keys::MEMBER_NAME.into(), id.name.clone());
                let taints = object.value["spec"]["taints"]
                    .as_array()
                    .filter(|taints| !taints.is_empty());
                self.taints
                    .extend(taints.map(|taints| (id.name.clone(), taints.clone())));
                self.clusters.push(Cluster {
                    name: id.name,
                    labels,
                    hold: None,
                });
            }
            (PLACEMENT_GROUP, "ClusterResourcePlacement" | "ResourcePlacement") => {
                let (key, spec) = (
                    Key::new(&id.namespace, &id.name),
                    spec_of(&object, &mut faults).unwrap_or_default(),
                );
                self.placements.push(Placement {
                    key,
                    spec,
                    written: object.value["spec"].take(),
                    described,
                    faults,
                });
            }
            (PLACEMENT_GROUP, "ClusterResourceOverride" | "ResourceOverride") => {
                let key = Key::new(&id.namespace, &format!("{}-0", id.name));
                match spec_of::<OverrideSpec>(&object, &mut faults) {
                    Some(spec) => self.overrides.push(GitOverride {
                        snapshot: Arc::new(Override { key, spec }),
                        described,
                        faults,
                    }),
                    None => faults.report(diagnostics),
                }
            }
            _ if is_kubefleets && !options.agent.places_kind(&id) => {
                self.other_faults.0.extend(faults.0)
            }
            _ if snapshot::is_never_placed(&object.value, &id, services)
                || !options.agent.places_kind(&id) =>
            {
                self.never_placed
                    .extend((entry.origin != Origin::Hub).then(|| id.to_string()));
                self.other_faults.0.extend(faults.0);
            }
            _ => self.resources.push(Resource::new(
                object.value,
                entry,
                labels,
                faults,
                &self.kinds,
            )),
        }
    }

    pub(super) fn position_of(&self, id: &ObjectId) -> Option<usize> {
        self.find(&[&id.namespace, &id.group, &id.kind, &id.name])
            .next()
    }
}

fn spec_of<T: DeserializeOwned>(object: &Object, faults: &mut Faults) -> Option<T> {
    match object.decode::<WithSpec<T>>() {
        Ok(decoded) => return Some(decoded.spec),
        // The schema has said it better.
        Err(_) if faults.is_refused() => {}
        Err(error) => faults.0.push((Severity::Error, format!("{error:#}"))),
    }
    None
}
