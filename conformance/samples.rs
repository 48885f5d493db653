//! What the scenarios place.

use workgen_testhub::kubefleet::{namespace_placement, placement_object};

use crate::{
    fleet::{Fleet, Uids, Version},
    support::*,
};

pub fn in_namespace(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

pub fn service(namespace: &str) -> Value {
    let metadata = json!({"name": "web", "namespace": namespace});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}})
}

/// No member has a controller for it, so it is available only once a test says so.
pub fn deployment(namespace: &str) -> Value {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": namespace},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template},
    })
}

/// A namespace with a ConfigMap and a Service, and its placement on both members.
pub struct App {
    pub name: &'static str,
    pub settings: Value,
    pub placement: Value,
}

impl App {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            settings: in_namespace(name, config_map("settings", "1")),
            placement: namespace_placement(name),
        }
    }

    pub fn create(&self, fleet: &Fleet, others: &[Value]) {
        fleet.create(&[
            namespace(self.name),
            self.settings.clone(),
            service(self.name),
        ]);
        fleet.create(others);
        fleet.create(std::slice::from_ref(&self.placement));
    }

    /// Returns the UIDs on the members.
    pub fn place(&self, fleet: &Fleet, others: &[Value]) -> [Uids; 2] {
        self.create(fleet, others);
        self.expect_value(fleet, ["1", "1"]);
        fleet.expect_condition(&self.placement, "PlacementAvailable", "True");
        fleet.uids(self.name)
    }

    pub fn set_value(&self, fleet: &Fleet, value: &str) {
        fleet.patch(&self.settings, json!({"data": {"k": value}}));
    }

    #[track_caller]
    pub fn expect_value(&self, fleet: &Fleet, values: [&str; 2]) {
        fleet.expect_on_members(&self.settings, "/data/k", json!(values));
    }

    /// Changes the ConfigMap, and waits until both members have that and the bindings say so.
    #[track_caller]
    pub fn roll_out(&self, fleet: &Fleet, value: &str) {
        self.set_value(fleet, value);
        self.expect_value(fleet, [value; 2]);
        for binding in fleet.bindings(self.name) {
            fleet.expect_condition(&binding, "Available", "True");
        }
    }

    /// Sets the ConfigMap's value on the clusters that match these terms.
    pub fn settings_override(&self, value: &str, terms: Value) -> Value {
        let selector =
            json!({"group": "", "version": "v1", "kind": "ConfigMap", "name": "settings"});
        let patch = json!({"op": "replace", "path": "/data/k", "value": value});
        let rule = json!({"clusterSelector": {"clusterSelectorTerms": terms}, "jsonPatchOverrides": [patch]});
        let spec = json!({"placement": {"name": self.name}, "resourceSelectors": [selector], "policy": {"overrideRules": [rule]}});
        placement_object("ResourceOverride", self.name, "settings", spec)
    }

    /// A ConfigMap whose value is `plain`, and an envelope that holds it.
    pub fn enveloped(&self) -> (Value, Value) {
        let entry = in_namespace(self.name, config_map("wrapped", "plain"));
        (
            entry.clone(),
            in_namespace(self.name, envelope("wrap", &[entry])),
        )
    }

    /// Sets that value to the cluster's name, in the way of this version.
    pub fn entry_override(&self, version: Version) -> Value {
        let (name, selector, path) = match version {
            Version::V0_3_1 => (
                "on-envelope",
                json!({"group": workgen_api::PLACEMENT_GROUP, "version": "v1beta1", "kind": "ResourceEnvelope", "name": "wrap"}),
                "/data/k0/data/k",
            ),
            Version::E160c1cd => (
                "on-entry",
                json!({"group": "", "version": "v1", "kind": "ConfigMap", "name": "wrapped"}),
                "/data/k",
            ),
        };
        let patch = json!({"op": "replace", "path": path, "value": "${MEMBER-CLUSTER-NAME}"});
        let rule =
            json!({"clusterSelector": {"clusterSelectorTerms": []}, "jsonPatchOverrides": [patch]});
        let spec = json!({"placement": {"name": self.name}, "resourceSelectors": [selector], "policy": {"overrideRules": [rule]}});
        placement_object("ResourceOverride", self.name, name, spec)
    }
}

/// The first version is the stored one.
pub fn widget_crd(group: &str, versions: &[&str]) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": Value::from_iter(versions.iter().map(version)),
        },
    })
}

pub fn widget(api_version: &str, namespace: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "w", "namespace": namespace}, "size": 1})
}

pub fn claim(app: &App) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let metadata = json!({"name": "data", "namespace": app.name});
    json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec})
}

/// It reaches the members as it is written, and the hub need not know its kind.
pub fn wrapped(app: &App, name: &str, entry: Value) -> Value {
    in_namespace(app.name, envelope(name, &[entry]))
}

/// No member has a controller that would do it.
pub fn bind_claims(fleet: &Fleet, app: &App) {
    fleet.expect_on_members(&claim(app), "/metadata/name", json!(["data", "data"]));
    for member in &fleet.members {
        let bound = json!({"status": {"phase": "Bound"}});
        member
            .api
            .patch(&format!("{}/status", path_of(&claim(app))), &bound)
            .unwrap();
    }
}

pub fn sized(app: &App, name: &str, kilobytes: usize) -> Value {
    in_namespace(app.name, config_map(name, &"x".repeat(kilobytes * 1000)))
}
