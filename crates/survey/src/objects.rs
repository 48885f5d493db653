//! Objects of any kind, as a placement may select them.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kube::api::ListParams;
use kube::discovery::{Discovery, Scope, verbs};
use serde_json::{Map, Value};
use workgen_api::{Kind, Metadata, keys};
use workgen_core::json::text_at;
use workgen_core::{Key, ObjectId, PartBody};
use workgen_hub::client::{ApiError, Class, Collection};

use crate::Reader;

/// They take up to 7 KB of a URL, which every proxy allows.
const NAMES_IN_A_SELECTOR: usize = 100;

/// One version of a kind that the hub lists and watches.
#[derive(Clone, Debug)]
pub struct ServedKind {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub is_namespaced: bool,
    /// KubeFleet takes a namespace's contents in this version.
    pub is_preferred: bool,
    api_version: String,
    pub plural: String,
}

impl ServedKind {
    /// As an object without a name.
    pub fn in_namespace(&self, namespace: &str) -> ObjectId {
        let Self {
            group,
            version,
            kind,
            ..
        } = self.clone();
        ObjectId {
            group,
            version,
            kind,
            namespace: namespace.into(),
            name: String::new(),
        }
    }

    /// The items of a list of a built-in kind don't say what they are.
    pub(super) fn object(&self, json: &str) -> Option<Value> {
        let mut object: Map<String, Value> = serde_json::from_str(json).ok()?;
        object.insert("apiVersion".into(), self.api_version.as_str().into());
        object.insert("kind".into(), self.kind.as_str().into());
        Some(object.into())
    }

    pub(super) fn collection(&self, namespace: &str) -> Collection {
        let root = if self.group.is_empty() {
            "/api"
        } else {
            "/apis"
        };
        let scope = if namespace.is_empty() {
            String::new()
        } else {
            format!("/namespaces/{namespace}")
        };
        Collection::at(
            "Object",
            format!("{root}/{}{scope}/{}", self.api_version, self.plural),
        )
    }
}

impl Reader {
    pub async fn served_kinds(&self) -> Result<Vec<ServedKind>, ApiError> {
        let client = self.api.plain_client().map_err(ApiError::Transport)?;
        let discovery = Discovery::new(client)
            .run_aggregated()
            .await
            .map_err(|error| ApiError::transport(&error))?;
        let mut kinds: Vec<ServedKind> = Vec::new();
        for group in discovery.groups_alphabetical() {
            let (first, preferred) = (kinds.len(), group.preferred_version_or_latest());
            for version in std::iter::once(preferred)
                .chain(group.versions().filter(|other| *other != preferred))
            {
                for (resource, can) in group.versioned_resources(version) {
                    if can.supports_operation(verbs::LIST) && can.supports_operation(verbs::WATCH) {
                        kinds.push(ServedKind {
                            is_namespaced: can.scope == Scope::Namespaced,
                            is_preferred: kinds[first..]
                                .iter()
                                .all(|earlier| earlier.kind != resource.kind),
                            group: resource.group,
                            version: resource.version,
                            kind: resource.kind,
                            api_version: resource.api_version,
                            plural: resource.plural,
                        });
                    }
                }
            }
        }
        Ok(kinds)
    }

    /// The one of this name, or all if that is empty. `None` if the user may not read them.
    pub async fn objects(
        &self,
        kind: &ServedKind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Vec<Value>>, ApiError> {
        // Names come from others' specs, and must not reach another path.
        let is_segment =
            |text: &str| !text.contains(['/', '%', '?', '#']) && ![".", ".."].contains(&text);
        if !is_segment(namespace) || !is_segment(name) {
            return Ok(Some(Vec::new()));
        }
        let collection = kind.collection(namespace);
        let mut objects = Vec::new();
        let mut add = |json: &str| objects.extend(kind.object(json));
        let read = match name {
            "" => self
                .api
                .list_at(&collection, ListParams::default(), false, add)
                .await
                .map(drop),
            name => self
                .api
                .find(collection.get(name))
                .await
                .map(|found| found.iter().for_each(|json| add(json))),
        };
        match read {
            Err(error) if error.class() == Class::Forbidden => Ok(None),
            // Its CRD has gone since discovery.
            Err(error) if error.code() == Some(404) => Ok(Some(Vec::new())),
            read => read.map(|()| Some(objects)),
        }
    }

    /// The bindings or Works of some placements, as JSON. `None` if the user may not read them.
    ///
    /// The server goes through all objects of the kind for each list by label, so the placements share a few lists.
    pub async fn of_placements(
        &self,
        kind: Kind,
        namespace: &str,
        placements: &[&Key],
    ) -> Result<Option<HashMap<Key, Vec<String>>>, ApiError> {
        let mut found: HashMap<_, _> = placements
            .iter()
            .map(|key| ((*key).clone(), Vec::new()))
            .collect();
        let names = Vec::from_iter(BTreeSet::from_iter(placements.iter().map(|key| key.name())));
        for names in names.chunks(NAMES_IN_A_SELECTOR) {
            let labels = match names {
                [name] => format!("{}={name}", keys::PLACEMENT),
                names => format!("{} in ({})", keys::PLACEMENT, names.join(",")),
            };
            let each = |json: &str| {
                if let Some(objects) = placement_of(kind, json).and_then(|key| found.get_mut(&key))
                {
                    objects.push(json.to_owned());
                }
            };
            match self
                .api
                .list_at(
                    &Collection::of(kind, namespace),
                    ListParams::default().labels(&labels),
                    false,
                    each,
                )
                .await
            {
                Err(error) if error.class() == Class::Forbidden => return Ok(None),
                listed => listed?,
            };
        }
        Ok(Some(found))
    }

    /// The parts of one revision, the master first. `None` if the user may not read them.
    pub async fn revision(
        &self,
        placement: &Key,
        index: i64,
    ) -> anyhow::Result<Option<Vec<Arc<PartBody>>>> {
        let labels = format!(
            "{}={},{}={index}",
            keys::PLACEMENT,
            placement.name(),
            keys::RESOURCE_INDEX
        );
        let collection = Collection::of(placement.snapshot_kind(), placement.namespace());
        let mut parts = Vec::new();
        let each = |json: &str| parts.push(json.to_owned());
        match self
            .api
            .list_at(
                &collection,
                ListParams::default().labels(&labels),
                false,
                each,
            )
            .await
        {
            Err(error) if error.class() == Class::Forbidden => return Ok(None),
            listed => listed?,
        };
        parts.sort_by_cached_key(|json| {
            Metadata::of(json)
                .ok()?
                .annotations
                .get(keys::SUBINDEX)?
                .parse::<i64>()
                .ok()
        });
        Ok(Some(
            parts
                .iter()
                .map(|json| PartBody::decode(json).map(Arc::new))
                .collect::<Result<_, _>>()?,
        ))
    }

    /// The command line of KubeFleet's hub agent, if it runs where its chart puts it and the user may see that.
    pub async fn hub_agent_arguments(&self) -> Option<Vec<String>> {
        let deployments = Collection::at(
            "Deployment",
            "/apis/apps/v1/namespaces/fleet-system/deployments".into(),
        );
        let listed: Value = self
            .api
            .call_for(deployments.list(&ListParams::default()))
            .await
            .ok()?;
        let pods = listed["items"]
            .as_array()?
            .iter()
            .map(|deployment| &deployment["spec"]["template"]["spec"]);
        let mut containers = pods
            .filter_map(|pod| pod["containers"].as_array())
            .flatten();
        let agent =
            containers.find(|container| text_at(container, "/image").contains("hub-agent"))?;
        let words = ["command", "args"]
            .into_iter()
            .filter_map(|list| agent[list].as_array())
            .flatten();
        Some(words.filter_map(Value::as_str).map(String::from).collect())
    }
}

fn placement_of(kind: Kind, json: &str) -> Option<Key> {
    let Metadata {
        namespace,
        mut labels,
        ..
    } = Metadata::of(json).ok()?;
    let namespace = if kind == Kind::Work {
        labels.remove(keys::OWNER_NAMESPACE).unwrap_or_default()
    } else {
        namespace
    };
    Some(Key::new(&namespace, labels.get(keys::PLACEMENT)?))
}
