//! Which kinds and versions a hub with these files would serve, and which it would prefer.

use std::{cell::OnceCell, cmp::Reverse, collections::HashMap, rc::Rc};

use kube_core::Version;
use serde_json::{Value, json};
use workgen_api::{CLUSTER_GROUP, PLACEMENT_GROUP};
use workgen_core::{ObjectId, json::text_at};

use super::schema::Schema;
use crate::kinds;

/// What CRDs or a hub's discovery tell, by group and kind.
#[derive(Clone, Default)]
pub struct Kinds(HashMap<(String, String), Definition>);

#[derive(Clone)]
struct Definition {
    /// That of its CRD.
    name: String,
    is_namespaced: bool,
    /// The preferred one is first.
    versions: Vec<ServedVersion>,
}

#[derive(Clone)]
struct ServedVersion {
    name: String,
    /// Few CRDs have an object in the input, so a schema is parsed when it is first needed.
    schema: Option<(Rc<str>, OnceCell<Value>)>,
}

impl Kinds {
    /// Takes note of a CRD, and of nothing else.
    pub fn learn_from(&mut self, object: &Value) {
        if object["kind"] != "CustomResourceDefinition" {
            return;
        }
        let listed = object["spec"]["versions"].as_array().into_iter().flatten();
        let served = listed
            .filter(|version| version["served"] != false)
            .map(|version| ServedVersion {
                name: text_at(version, "/name").into(),
                schema: version
                    .pointer("/schema/openAPIV3Schema")
                    .map(|schema| (schema.to_string().into(), OnceCell::new())),
            });
        let mut versions: Vec<_> = served.collect();
        versions.sort_by_cached_key(|version| Reverse(Version::parse(&version.name).priority()));
        self.0.insert(
            (
                text_at(object, "/spec/group").into(),
                text_at(object, "/spec/names/kind").into(),
            ),
            Definition {
                name: text_at(object, "/metadata/name").into(),
                is_namespaced: object["spec"]["scope"] == "Namespaced",
                versions,
            },
        );
    }

    /// From a hub's discovery, which names the preferred version first.
    pub fn add_served(&mut self, type_: &ObjectId, plural: &str, is_namespaced: bool) {
        let new = || Definition {
            name: format!("{plural}.{}", type_.group),
            is_namespaced,
            versions: Vec::new(),
        };
        let definition = self
            .0
            .entry((type_.group.clone(), type_.kind.clone()))
            .or_insert_with(new);
        definition.versions.push(ServedVersion {
            name: type_.version.clone(),
            schema: None,
        });
    }

    fn definition(&self, id: &ObjectId) -> Option<&Definition> {
        self.0.get(&(id.group.clone(), id.kind.clone()))
    }

    fn versions(&self, id: &ObjectId) -> &[ServedVersion] {
        self.definition(id)
            .map_or(&[], |definition| &definition.versions)
    }

    /// The CRD of a custom kind, if its name is known.
    pub fn crd_of(&self, id: &ObjectId) -> Option<ObjectId> {
        let name = self
            .definition(id)
            .filter(|_| !kinds::is_built_in(id))?
            .name
            .clone();
        let (group, kind) = (
            "apiextensions.k8s.io".into(),
            "CustomResourceDefinition".into(),
        );
        Some(ObjectId {
            group,
            kind,
            name,
            ..ObjectId::default()
        })
    }

    /// `None` if nothing tells.
    pub fn is_namespaced(&self, id: &ObjectId) -> Option<bool> {
        match id.group.as_str() {
            CLUSTER_GROUP => Some(id.kind == "InternalMemberCluster"),
            PLACEMENT_GROUP => Some(!id.kind.starts_with("Cluster")),
            _ => self
                .definition(id)
                .map(|definition| definition.is_namespaced)
                .or(kinds::is_namespaced(id)),
        }
    }

    pub fn why_unserved(&self, id: &ObjectId) -> Option<String> {
        let names: Vec<_> = self
            .versions(id)
            .iter()
            .map(|version| version.name.as_str())
            .collect();
        if names.contains(&id.version.as_str()) {
            return None;
        }
        let server = if kinds::is_built_in(id) {
            "the hub"
        } else {
            "its CRD"
        };
        let by_definition = || {
            format!(
                "{server} serves {}, and not {}",
                names.join(", "),
                id.version
            )
        };
        kinds::why_unserved(id).or_else(|| (!names.is_empty()).then(by_definition))
    }

    pub fn schema(&self, id: &ObjectId) -> Option<Schema<'_>> {
        Schema::built_in(id).or_else(|| {
            let (text, parsed) = self
                .versions(id)
                .iter()
                .find(|version| version.name == id.version)?
                .schema
                .as_ref()?;
            Some(Schema::new(parsed.get_or_init(|| {
                serde_json::from_str(text).unwrap_or_default()
            })))
        })
    }

    /// The version in which KubeFleet reads a namespace's contents.
    pub fn preferred_version<'a>(&'a self, id: &'a ObjectId) -> &'a str {
        let unlisted = if id.group == "autoscaling" {
            "v2"
        } else {
            &id.version
        };
        self.versions(id)
            .first()
            .map_or(unlisted, |version| &version.name)
    }
}

/// As the API server does without a conversion webhook.
pub fn convert(object: &mut Value, version: &str) {
    const PERCENT: &str = "targetCPUUtilizationPercentage";
    let group = ObjectId::of(object).group;
    object["apiVersion"] = format!("{group}/{version}").trim_start_matches('/').into();
    let Some(spec) = object
        .get_mut("spec")
        .and_then(Value::as_object_mut)
        .filter(|_| group == "autoscaling")
    else {
        return;
    };
    if version == "v1" {
        spec.remove("behavior");
        let metrics = spec.remove("metrics").unwrap_or_default();
        let cpu = metrics
            .as_array()
            .into_iter()
            .flatten()
            .find(|metric| metric["resource"]["name"] == "cpu");
        let percent = cpu.and_then(|metric| metric.pointer("/resource/target/averageUtilization"));
        spec.extend(percent.map(|percent| (PERCENT.into(), percent.clone())));
    } else if let Some(percent) = spec.remove(PERCENT) {
        spec.insert("metrics".into(), json!([cpu_metric(percent)]));
    }
}

pub(super) fn cpu_metric(percent: Value) -> Value {
    json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}})
}
