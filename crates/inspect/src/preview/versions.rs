//! Which kinds and versions a hub with these files would serve, and which it would prefer.

use std::collections::HashMap;

use kube_core::Version;
use serde_json::{Value, json};
use workgen_api::{CLUSTER_GROUP, PLACEMENT_GROUP};
use workgen_core::{ObjectId, json::text_at};

use super::schema::Schema;
use crate::kinds;

/// The specs of the CRDs in the files, by group and kind.
#[derive(Default)]
pub struct Kinds(HashMap<(String, String), Value>);

impl Kinds {
    pub fn new<'a>(objects: impl Iterator<Item = &'a Value>) -> Self {
        let crds = objects.filter(|object| object["kind"] == "CustomResourceDefinition");
        let entry =
            |crd| ((text_at(crd, "/spec/group").into(), text_at(crd, "/spec/names/kind").into()), crd["spec"].clone());
        Self(crds.map(entry).collect())
    }

    fn crd(&self, id: &ObjectId) -> Option<&Value> {
        self.0.get(&(id.group.clone(), id.kind.clone()))
    }

    fn served(&self, id: &ObjectId) -> impl Iterator<Item = &Value> {
        let versions = self.crd(id).and_then(|crd| crd["versions"].as_array());
        versions.into_iter().flatten().filter(|version| version["served"] != false)
    }

    /// `None` if the files don't tell.
    pub fn is_namespaced(&self, id: &ObjectId) -> Option<bool> {
        match id.group.as_str() {
            CLUSTER_GROUP => Some(id.kind == "InternalMemberCluster"),
            PLACEMENT_GROUP => Some(!id.kind.starts_with("Cluster")),
            _ => kinds::is_namespaced(id).or_else(|| Some(self.crd(id)?["scope"] == "Namespaced")),
        }
    }

    pub fn why_unserved(&self, id: &ObjectId) -> Option<String> {
        let names: Vec<_> = self.served(id).map(|version| text_at(version, "/name")).collect();
        let lacks_it = !names.is_empty() && !names.contains(&id.version.as_str());
        kinds::why_unserved(id)
            .or_else(|| lacks_it.then(|| format!("its CRD serves {}, and not {}", names.join(", "), id.version)))
    }

    pub fn schema(&self, id: &ObjectId) -> Option<Schema<'_>> {
        Schema::built_in(id).or_else(|| {
            let version = self.served(id).find(|version| version["name"] == id.version.as_str())?;
            version.pointer("/schema/openAPIV3Schema").map(Schema::new)
        })
    }

    /// Puts an object into the version in which KubeFleet reads a namespace's contents, and says which, if it is another.
    pub fn convert_to_preferred(&self, object: &mut Value) -> Option<String> {
        let id = ObjectId::of(object);
        let is_autoscaler = id.group == "autoscaling";
        let newest = self
            .served(&id)
            .map(|version| text_at(version, "/name"))
            .max_by_key(|name| Version::parse(name).priority());
        let preferred = is_autoscaler.then_some("v2").or(newest).filter(|preferred| *preferred != id.version)?;
        let api_version = format!("{}/{preferred}", id.group);
        object["apiVersion"] = api_version.as_str().into();
        if let Some(spec) = object["spec"].as_object_mut().filter(|_| is_autoscaler)
            && let Some(percent) = spec.remove("targetCPUUtilizationPercentage")
        {
            spec.insert("metrics".into(), json!([cpu_metric(percent)]));
        }
        Some(api_version)
    }
}

pub(super) fn cpu_metric(percent: Value) -> Value {
    json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}})
}
