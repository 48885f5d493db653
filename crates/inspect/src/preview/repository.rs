//! The files in Git, sorted into what they are.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Arguments,
    sync::Arc,
};

use crate::kinds;
use anyhow::Result;
use serde_json::Value;
use workgen_api::{CLUSTER_GROUP, Labels, OverrideSpec, PLACEMENT_GROUP, PlacementSpec, WithSpec, keys};
use workgen_core::{Cluster, Key, ObjectId, envelope_kind, json::text_at, overrides::Override};

use super::snapshot;
use crate::object::{Location, Object, drop_nulls};

#[derive(Default)]
pub struct Repository {
    pub clusters: Vec<Cluster>,
    pub has_taints: bool,
    pub placements: Vec<Placement>,
    /// In the order in which they would run.
    pub overrides: Vec<GitOverride>,
    /// As a snapshot would hold them.
    pub resources: Vec<Resource>,
    /// Whether each custom kind that has its CRD here is namespaced, by group and kind.
    custom_kinds: HashMap<(String, String), bool>,
}

pub struct Placement {
    pub key: Key,
    pub spec: PlacementSpec,
    /// File, line, kind and name.
    pub described: String,
}

pub struct GitOverride {
    /// Named as its first snapshot would be.
    pub snapshot: Arc<Override>,
    pub described: String,
}

pub struct Resource {
    pub id: ObjectId,
    pub labels: Labels,
    pub value: Value,
    pub at: Location,
}

impl Repository {
    pub fn new(objects: Vec<Object>, warning: &dyn Fn(Arguments)) -> Result<Self> {
        let mut repository = Self::default();
        for crd in
            objects.iter().map(|object| &object.value).filter(|value| value["kind"] == "CustomResourceDefinition")
        {
            let kind = (text_at(crd, "/spec/group").into(), text_at(crd, "/spec/names/kind").into());
            repository.custom_kinds.insert(kind, text_at(crd, "/spec/scope") == "Namespaced");
        }
        let mut applied = BTreeMap::<_, (Object, Labels)>::new();
        for mut object in objects {
            let metadata = object.settle_metadata(repository.is_namespaced(&ObjectId::of(&object.value)))?;
            let id = ObjectId { version: String::new(), ..ObjectId::of(&object.value) };
            if let Some((earlier, _)) = applied.get(&id).filter(|(earlier, _)| earlier.value != object.value) {
                warning(format_args!("{} is also at {}, and this one counts", object.describe(), earlier.at));
            }
            applied.insert(id, (object, metadata.labels));
        }
        applied.into_values().try_for_each(|(object, labels)| repository.add(object, labels, warning))?;
        repository.overrides.sort_by_cached_key(|each| {
            let key = &each.snapshot.key;
            (key.namespace().to_owned(), key.name().to_owned())
        });
        repository.resources.sort_by_cached_key(|resource| kinds::snapshot_order(&resource.id));
        Ok(repository)
    }

    fn custom_scope(&self, id: &ObjectId) -> Option<bool> {
        self.custom_kinds.get(&(id.group.clone(), id.kind.clone())).copied()
    }

    /// Whether the hub would know the kind, as far as these files tell.
    pub fn knows(&self, id: &ObjectId) -> bool {
        kinds::is_built_in(id) || self.custom_scope(id).is_some()
    }

    fn is_namespaced(&self, id: &ObjectId) -> bool {
        match id.group.as_str() {
            CLUSTER_GROUP => id.kind == "InternalMemberCluster",
            PLACEMENT_GROUP => !id.kind.starts_with("Cluster"),
            _ => kinds::is_namespaced(id).or(self.custom_scope(id)).unwrap_or(!id.namespace.is_empty()),
        }
    }

    fn add(&mut self, mut object: Object, mut labels: Labels, warning: &dyn Fn(Arguments)) -> Result<()> {
        let (id, described) = (ObjectId::of(&object.value), object.describe());
        if envelope_kind(&id).is_none() {
            drop_nulls(&mut object.value);
        }
        match (id.group.as_str(), id.kind.as_str()) {
            (CLUSTER_GROUP, "MemberCluster") => {
                labels.insert(keys::MEMBER_NAME.into(), id.name.clone());
                self.has_taints |= object.value["spec"]["taints"].get(0).is_some();
                self.clusters.push(Cluster { name: id.name, labels });
            }
            (PLACEMENT_GROUP, "ClusterResourcePlacement" | "ResourcePlacement") => {
                let spec = object.decode::<WithSpec<PlacementSpec>>()?.spec;
                self.placements.push(Placement { key: Key::new(&id.namespace, &id.name), spec, described });
            }
            (PLACEMENT_GROUP, "ClusterResourceOverride" | "ResourceOverride") => {
                let spec = object.decode::<WithSpec<OverrideSpec>>()?.spec;
                let key = Key::new(&id.namespace, &format!("{}-0", id.name));
                self.overrides.push(GitOverride { snapshot: Arc::new(Override { key, spec }), described });
            }
            (PLACEMENT_GROUP | CLUSTER_GROUP, _) if envelope_kind(&id).is_none() => {
                warning(format_args!("{described} is not a kind that preview reads, and is left out"));
            }
            _ if snapshot::is_left_out(&id) => {}
            _ => {
                snapshot::model(&mut object.value, &id);
                labels.extend(id.is_namespace().then(|| (snapshot::NAMESPACE_LABEL.into(), id.name.clone())));
                self.resources.push(Resource { id, labels, value: object.value, at: object.at });
            }
        }
        Ok(())
    }
}
