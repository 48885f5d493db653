//! The files in Git, sorted into what they are.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::Value;
use workgen_api::{CLUSTER_GROUP, Labels, OverrideSpec, PLACEMENT_GROUP, PlacementSpec, WithSpec, keys};
use workgen_core::{Cluster, Key, ObjectId, envelope_kind, json::text_at, overrides::Override};

use super::{
    Options, admission,
    diagnostics::{Diagnostics, Faults, Severity},
    resource::Resource,
    schema::FaultKind,
    versions::Kinds,
};
use crate::{
    kinds,
    object::{Object, drop_nulls},
    snapshot,
};

#[derive(Default)]
pub struct Repository {
    pub clusters: Vec<Cluster>,
    pub(super) has_taints: bool,
    pub(super) placements: Vec<Placement>,
    /// In the order in which they would run.
    pub(super) overrides: Vec<GitOverride>,
    /// In a snapshot's order.
    pub(super) resources: Vec<Resource>,
    pub(super) never_placed: Vec<String>,
    pub(super) kinds: Kinds,
    /// Positions by namespace, group, kind and name.
    index: BTreeMap<[String; 4], usize>,
    /// Positions by the name in a selector, with the override's namespace.
    overrides_by_name: HashMap<Key, Vec<usize>>,
}

pub struct Placement {
    pub key: Key,
    pub spec: PlacementSpec,
    /// As written, to tell whether a change touches it.
    pub policy: Value,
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
    pub fn new(mut objects: Vec<Object>, options: &Options, diagnostics: &mut Diagnostics) -> Result<Self> {
        let is_unnamed = |object: &mut Object| {
            object.value["metadata"]["name"].is_null() && object.value["metadata"]["generateName"].is_string()
        };
        for object in objects.extract_if(.., is_unnamed) {
            let kind = text_at(&object.value, "/kind");
            diagnostics.add(
                Severity::Warning,
                format!("{}: skipped, as a {kind} with generateName has no name before it is created", object.at),
            );
        }
        let mut repository = Self { kinds: Kinds::new(objects.iter().map(|object| &object.value)), ..Self::default() };
        let cluster_scoped = kinds_selected_at_cluster_scope(&objects);
        let mut applied = BTreeMap::<_, (Object, Labels, bool)>::new();
        for mut object in objects {
            let id = ObjectId::of(&object.value);
            let may_be_namespaced =
                options.namespace.is_some() && !id.kind.starts_with("Cluster") && !cluster_scoped.contains(&id.kind);
            let is_namespaced =
                repository.kinds.is_namespaced(&id).unwrap_or(!id.namespace.is_empty() || may_be_namespaced);
            let mut lacks_namespace = is_namespaced && id.namespace.is_empty();
            if let (true, Some(namespace), Some(Value::Object(metadata))) =
                (lacks_namespace, &options.namespace, object.value.get_mut("metadata"))
            {
                metadata.insert("namespace".into(), namespace.as_str().into());
                lacks_namespace = false;
            }
            let metadata = object.settle_metadata(is_namespaced)?;
            let id = ObjectId { version: String::new(), ..ObjectId::of(&object.value) };
            if let Some((earlier, ..)) = applied.get(&id).filter(|(earlier, ..)| earlier.value != object.value) {
                diagnostics.add(
                    Severity::Warning,
                    format!("{} is also at {}, and this one counts", object.describe(), earlier.at),
                );
            }
            applied.insert(id, (object, metadata.labels, lacks_namespace));
        }
        let services = applied.keys().filter(|id| id.group.is_empty() && id.kind == "Service");
        let services = services.map(|id| Key::new(&id.namespace, &id.name)).collect();
        for (object, labels, lacks_namespace) in applied.into_values() {
            let resource = repository.add(object, labels, &services, options, diagnostics);
            repository.resources.extend(resource.map(|resource| Resource { lacks_namespace, ..resource }));
        }
        repository.sort_and_index();
        Ok(repository)
    }

    fn sort_and_index(&mut self) {
        self.overrides.sort_by_cached_key(|each| {
            let key = &each.snapshot.key;
            (key.namespace().to_owned(), key.name().to_owned())
        });
        self.resources.sort_by_cached_key(|resource| kinds::snapshot_order(&resource.id));
        for (at, Resource { id, .. }) in self.resources.iter().enumerate() {
            self.index.insert([&id.namespace, &id.group, &id.kind, &id.name].map(String::clone), at);
        }
        for (at, GitOverride { snapshot, .. }) in self.overrides.iter().enumerate() {
            for [.., name] in snapshot.selectors() {
                self.overrides_by_name.entry(Key::new(snapshot.key.namespace(), name)).or_default().push(at);
            }
        }
    }

    /// The positions of the resources whose namespace, group, kind and name start so.
    pub(super) fn find<'a>(&'a self, start: &'a [&str]) -> impl Iterator<Item = usize> {
        let first: [String; 4] = std::array::from_fn(|at| start.get(at).copied().unwrap_or("").into());
        self.index.range(first..).take_while(move |(key, _)| key[..start.len()] == *start).map(|(_, at)| *at)
    }

    /// The positions of the overrides that select an object, some perhaps twice.
    pub(super) fn overrides_of(&self, id: &ObjectId) -> impl Iterator<Item = usize> {
        let names = [Key::new(&id.namespace, &id.name), Key::new("", &id.namespace)];
        let candidates = names.into_iter().filter_map(|name| self.overrides_by_name.get(&name)).flatten().copied();
        candidates.filter(|at| self.overrides[*at].snapshot.times_selected(id) > 0)
    }

    pub fn has_placements(&self) -> bool {
        !self.placements.is_empty()
    }

    /// Keeps KubeFleet's own objects, and gives back what can be placed.
    fn add(
        &mut self,
        mut object: Object,
        mut labels: Labels,
        services: &HashSet<Key>,
        options: &Options,
        diagnostics: &mut Diagnostics,
    ) -> Option<Resource> {
        let (id, described) = (ObjectId::of(&object.value), object.describe());
        if envelope_kind(&id).is_none() {
            drop_nulls(&mut object.value);
        }
        let mut faults = Faults::default();
        if [PLACEMENT_GROUP, CLUSTER_GROUP].contains(&id.group.as_str()) {
            let Some(found) = admission::faults(&object.value, &id) else {
                match admission::unknown_kind(&id.kind) {
                    Some(why) => diagnostics.add(options.unknown_fields, format!("{described}: {why}")),
                    None => diagnostics.add(Severity::Note, format!("{described} is not a kind that preview reads")),
                }
                return None;
            };
            let severity =
                |kind| if kind == FaultKind::UnknownField { options.unknown_fields } else { Severity::Error };
            faults
                .0
                .extend(found.into_iter().map(|fault| (severity(fault.kind), format!("{described}: {}", fault.text))));
        }
        match (id.group.as_str(), id.kind.as_str()) {
            (CLUSTER_GROUP, "MemberCluster") => {
                faults.report(diagnostics);
                labels.insert(keys::MEMBER_NAME.into(), id.name.clone());
                self.has_taints |= object.value["spec"]["taints"].get(0).is_some();
                self.clusters.push(Cluster { name: id.name, labels });
            }
            (PLACEMENT_GROUP, "ClusterResourcePlacement" | "ResourcePlacement") => {
                let (spec, policy) =
                    (spec_of(&object, &mut faults).unwrap_or_default(), object.value["spec"]["policy"].clone());
                self.placements.push(Placement {
                    key: Key::new(&id.namespace, &id.name),
                    spec,
                    policy,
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
            _ if snapshot::is_never_placed(&object.value, &id, services) => self.never_placed.push(id.to_string()),
            _ => return Some(Resource::new(object, labels, faults, &self.kinds)),
        }
        None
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

/// Without a CRD, only these selectors tell that a custom kind takes no namespace.
fn kinds_selected_at_cluster_scope(objects: &[Object]) -> HashSet<String> {
    let placements = objects.iter().filter(|object| object.value["kind"] == "ClusterResourcePlacement");
    let lists = placements.filter_map(|placement| placement.value["spec"]["resourceSelectors"].as_array());
    let closed =
        lists.filter(|list| list.iter().all(|each| each["selectionScope"] != "NamespaceWithResourceSelectors"));
    closed.flatten().map(|selector| text_at(selector, "/kind").into()).collect()
}
