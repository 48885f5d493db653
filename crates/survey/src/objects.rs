//! Objects of any kind, as a placement may select them.

use kube::{
    api::ListParams,
    discovery::{Discovery, Scope, verbs},
};
use serde_json::Value;
use workgen_api::{Kind, keys};
use workgen_core::{Key, json::text_at};
use workgen_hub::client::{ApiError, Class, Collection};

use crate::Reader;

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
    pub(super) fn collection(&self, namespace: &str) -> Collection {
        let root = if self.group.is_empty() { "/api" } else { "/apis" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        Collection::at("Object", format!("{root}/{}{scope}/{}", self.api_version, self.plural))
    }
}

impl Reader {
    pub async fn served_kinds(&self) -> Result<Vec<ServedKind>, ApiError> {
        let client = self.api.plain_client().map_err(ApiError::Transport)?;
        let discovery = Discovery::new(client).run_aggregated().await.map_err(|error| ApiError::transport(&error))?;
        let mut kinds: Vec<ServedKind> = Vec::new();
        for group in discovery.groups_alphabetical() {
            let (first, preferred) = (kinds.len(), group.preferred_version_or_latest());
            for version in std::iter::once(preferred).chain(group.versions().filter(|other| *other != preferred)) {
                for (resource, can) in group.versioned_resources(version) {
                    if can.supports_operation(verbs::LIST) && can.supports_operation(verbs::WATCH) {
                        kinds.push(ServedKind {
                            is_namespaced: can.scope == Scope::Namespaced,
                            is_preferred: kinds[first..].iter().all(|earlier| earlier.kind != resource.kind),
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
        let is_segment = |text: &str| !text.contains(['/', '%', '?', '#']) && ![".", ".."].contains(&text);
        if !is_segment(namespace) || !is_segment(name) {
            return Ok(Some(Vec::new()));
        }
        let (collection, mut objects) = (kind.collection(namespace), Vec::new());
        let mut add = |json: &str| {
            // The items of a list of a built-in kind don't say what they are.
            if let Ok(Value::Object(mut object)) = serde_json::from_str(json) {
                object.insert("apiVersion".into(), kind.api_version.as_str().into());
                object.insert("kind".into(), kind.kind.as_str().into());
                objects.push(Value::Object(object));
            }
        };
        let read = match name {
            "" => self.api.list_at(&collection, ListParams::default(), false, add).await.map(drop),
            name => self.api.find(collection.get(name)).await.map(|found| found.iter().for_each(|json| add(json))),
        };
        match read {
            Err(error) if error.class() == Class::Forbidden => Ok(None),
            // Its CRD has gone since discovery.
            Err(error) if error.code() == Some(404) => Ok(Some(Vec::new())),
            read => read.map(|()| Some(objects)),
        }
    }

    /// One placement's bindings or Works, as JSON. `None` if the user may not read them.
    pub async fn of_placement(
        &self,
        kind: Kind,
        namespace: &str,
        placement: &Key,
    ) -> Result<Option<Vec<String>>, ApiError> {
        let mut labels = format!("{}={}", keys::PLACEMENT, placement.name());
        if kind == Kind::Work && placement.is_namespaced() {
            labels += &format!(",{}={}", keys::OWNER_NAMESPACE, placement.namespace());
        }
        let (collection, mut objects) = (Collection::of(kind, namespace), Vec::new());
        let params = ListParams::default().labels(&labels);
        match self.api.list_at(&collection, params, false, |json: &str| objects.push(json.to_owned())).await {
            Err(error) if error.class() == Class::Forbidden => Ok(None),
            listed => listed.map(|_| Some(objects)),
        }
    }

    /// The command line of KubeFleet's hub agent, if it runs where its chart puts it and the user may see that.
    pub async fn hub_agent_arguments(&self) -> Option<Vec<String>> {
        let deployments = Collection::at("Deployment", "/apis/apps/v1/namespaces/fleet-system/deployments".into());
        let listed: Value = self.api.call_for(deployments.list(&ListParams::default())).await.ok()?;
        let pods = listed["items"].as_array()?.iter().map(|deployment| &deployment["spec"]["template"]["spec"]);
        let mut containers = pods.filter_map(|pod| pod["containers"].as_array()).flatten();
        let agent = containers.find(|container| text_at(container, "/image").contains("hub-agent"))?;
        let words = ["command", "args"].into_iter().filter_map(|list| agent[list].as_array()).flatten();
        Some(words.filter_map(Value::as_str).map(String::from).collect())
    }
}
