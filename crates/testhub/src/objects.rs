//! What KubeFleet's scheduler and rollout controller would create. An empty namespace gives the cluster-scoped kind.

use anyhow::Result;
use serde_json::{Value, json};
use workgen_api::{Kind, PLACEMENT_GROUP, keys};

use crate::Client;

pub const EPOCH: &str = "2026-01-01T00:00:00Z";

pub fn object(kind: Kind, namespace: &str, name: &str, spec: Value) -> Value {
    let mut object = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": {"name": name}, "spec": spec});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "app"}, "data": {"k": value}})
}

/// A ResourceEnvelope in the namespace `app`.
pub fn envelope(name: &str, entries: &[Value]) -> Value {
    let data: serde_json::Map<_, _> = entries
        .iter()
        .enumerate()
        .map(|(n, entry)| (format!("k{n}"), entry.clone()))
        .collect();
    json!({
        "apiVersion": format!("{PLACEMENT_GROUP}/v1beta1"), "kind": "ResourceEnvelope",
        "metadata": {"name": name, "namespace": "app"}, "data": data,
    })
}

pub fn member_cluster(name: &str, labels: Value) -> Value {
    let mut cluster = object(
        Kind::MemberCluster,
        "",
        name,
        json!({"identity": {"kind": "User", "name": name}}),
    );
    cluster["metadata"]["labels"] = labels;
    cluster
}

/// A revision's snapshots, one for each list of resources, the master first.
pub fn revision(namespace: &str, placement: &str, index: u32, parts: &[Vec<Value>]) -> Vec<Value> {
    let kind = if namespace.is_empty() {
        Kind::ClusterResourceSnapshot
    } else {
        Kind::ResourceSnapshot
    };
    let snapshot = |(position, resources): (usize, &Vec<Value>)| {
        let (name, annotations) = match position.checked_sub(1) {
            None => (
                master_name(placement, index),
                json!({keys::PART_COUNT: parts.len().to_string()}),
            ),
            Some(subindex) => (
                format!("{placement}-{index}-{subindex}"),
                json!({keys::SUBINDEX: subindex.to_string()}),
            ),
        };
        let mut snapshot = object(
            kind,
            namespace,
            &name,
            json!({"selectedResources": resources}),
        );
        snapshot["metadata"]["labels"] =
            json!({keys::PLACEMENT: placement, keys::RESOURCE_INDEX: index.to_string()});
        snapshot["metadata"]["annotations"] = annotations;
        snapshot
    };
    parts.iter().enumerate().map(snapshot).collect()
}

pub fn master_name(placement: &str, index: u32) -> String {
    format!("{placement}-{index}-snapshot")
}

/// A ResourceOverrideSnapshot that patches a ConfigMap of the namespace `app` on every cluster.
pub fn config_map_override(name: &str, target: &str, patches: Value) -> Value {
    let spec = json!({"overrideHash": "AA==", "overrideSpec": {
        "resourceSelectors": [{"group": "", "version": "v1", "kind": "ConfigMap", "name": target}],
        "policy": {"overrideRules": [{"clusterSelector": {"clusterSelectorTerms": []}, "jsonPatchOverrides": patches}]},
    }});
    object(Kind::ResourceOverrideSnapshot, "app", name, spec)
}

/// A ClusterResourceOverrideSnapshot that patches everything in the namespace `app` on every cluster.
pub fn namespace_override(name: &str, patches: Value) -> Value {
    let mut spec = config_map_override(name, "", patches)["spec"].take();
    spec["overrideSpec"] = json!({
        "clusterResourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "app"}],
        "policy": spec["overrideSpec"]["policy"],
    });
    object(Kind::ClusterResourceOverrideSnapshot, "", name, spec)
}

/// Bound to revision 0, and with the gate shut.
pub fn binding(namespace: &str, name: &str, placement: &str, cluster: &str) -> Value {
    let kind = if namespace.is_empty() {
        Kind::ClusterResourceBinding
    } else {
        Kind::ResourceBinding
    };
    let spec = json!({
        "state": "Bound",
        "targetCluster": cluster,
        "resourceSnapshotName": master_name(placement, 0),
        "schedulingPolicySnapshotName": format!("{placement}-0"),
        "clusterDecision": {"clusterName": cluster, "reason": "picked by the scheduling policy", "selected": true},
    });
    let mut binding = object(kind, namespace, name, spec);
    binding["metadata"]["labels"] = json!({keys::PLACEMENT: placement});
    binding
}

/// A CRD for ClusterResourcePlacements with just the trait that tells KubeFleet after v0.3.1 from the versions before.
pub fn placement_crd(is_after_v0_3_1: bool) -> Value {
    let text = json!({"type": "string"});
    let selector = json!({"type": "object", "properties": {"name": text, "labelSelector": {"type": "object"}}});
    let mut selectors = json!({"type": "array", "maxItems": 100, "items": selector});
    if is_after_v0_3_1 {
        selectors["x-kubernetes-validations"] =
            json!([{"rule": "!self.exists(s, has(s.name) && has(s.labelSelector))"}]);
    }
    let spec = json!({"type": "object", "properties": {"resourceSelectors": selectors}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("clusterresourceplacements.{PLACEMENT_GROUP}")},
        "spec": {
            "group": PLACEMENT_GROUP, "scope": "Cluster",
            "names": {"kind": "ClusterResourcePlacement", "plural": "clusterresourceplacements"},
            "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

/// With the server's defaults.
/// An admission policy and its binding. They deny each request that the rule matches and that fails the validation.
pub fn denying_policy(name: &str, rule: Value, validation: Value) -> [Value; 2] {
    let policy =
        json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    })
}

pub fn strategy(type_: &str) -> Value {
    json!({"type": type_, "comparisonOption": "PartialComparison", "whenToApply": "Always", "whenToTakeOver": "Always"})
}

pub fn condition(type_: &str, status: &str, reason: &str, generation: &Value) -> Value {
    json!({
        "type": type_, "status": status, "reason": reason, "message": "",
        "observedGeneration": generation, "lastTransitionTime": EPOCH,
    })
}

pub fn find_condition<'a>(object: &'a Value, type_: &str) -> Option<&'a Value> {
    object["status"]["conditions"]
        .as_array()?
        .iter()
        .find(|condition| condition["type"] == type_)
}

/// Sets a condition in place, or else last.
pub fn set_condition(object: &mut Value, condition: Value) {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    match conditions
        .iter_mut()
        .find(|other| other["type"] == condition["type"])
    {
        Some(other) => *other = condition,
        None => conditions.push(condition),
    }
    object["status"]["conditions"] = conditions.into();
}

impl Client {
    pub fn add_cluster(&self, name: &str, labels: Value) -> Result<()> {
        self.ensure(&namespace(&keys::member_namespace(name)))?;
        self.ensure(&member_cluster(name, labels))
    }

    /// Says RolloutStarted=True of a binding's present generation.
    pub fn open_gate(&self, binding_path: &str) -> Result<Value> {
        self.update(&format!("{binding_path}/status"), |binding| {
            let started = condition(
                "RolloutStarted",
                "True",
                "RolloutStarted",
                &binding["metadata"]["generation"],
            );
            set_condition(binding, started);
        })
    }

    /// Merges a change into a binding's spec and opens the gate, as the rollout controller does.
    pub fn roll(&self, binding_path: &str, spec: Value) -> Result<Value> {
        self.patch(binding_path, &json!({"spec": spec}))?;
        self.open_gate(binding_path)
    }
}
