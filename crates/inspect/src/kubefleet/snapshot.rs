//! What KubeFleet leaves out of a snapshot, and strips from the rest.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value};
use workgen_core::json::normalize_metadata;
use workgen_core::{Key, ObjectId};

pub const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

/// For an object of a kind that is placed.
pub fn is_never_placed(object: &Value, id: &ObjectId, services: &HashSet<Key>) -> bool {
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "ServiceAccount") => id.name == "default",
        ("", "ConfigMap") => id.name == "kube-root-ca.crt",
        ("", "Secret") => object["type"] == "kubernetes.io/service-account-token",
        ("", "Endpoints") => services.contains(&Key::new(&id.namespace, &id.name)),
        ("discovery.k8s.io", "EndpointSlice") => object["metadata"]["labels"]
            .get("endpointslice.kubernetes.io/managed-by")
            .is_some(),
        ("apps", "ReplicaSet" | "ControllerRevision") => {
            object["metadata"]["ownerReferences"].get(0).is_some()
        }
        _ => false,
    }
}

pub(crate) fn remove(object: &mut Value, pointer: &str, names: &[&str]) {
    if let Some(fields) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
}

/// The object's metadata has been checked.
pub fn strip(object: &mut Value, id: &ObjectId) {
    const SERVERS: [&str; 9] = [
        "uid",
        "resourceVersion",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "deletionGracePeriodSeconds",
        "managedFields",
        "selfLink",
        "ownerReferences",
    ];
    remove(object, "", &["status"]);
    remove(object, "/metadata", &SERVERS);
    let of_tools = [
        "kubectl.kubernetes.io/last-applied-configuration",
        "deployment.kubernetes.io/revision",
    ];
    remove(object, "/metadata/annotations", &of_tools);
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Namespace") => {
            object["metadata"]["labels"][NAMESPACE_LABEL] = id.name.as_str().into()
        }
        ("", "Secret") => encode_string_data(object),
        ("", "Service") => strip_addresses(object),
        ("batch", "Job") if object["spec"]["manualSelector"] != true => {
            for labels in [
                "/spec/selector/matchLabels",
                "/spec/template/metadata/labels",
            ] {
                remove(
                    object,
                    labels,
                    &["controller-uid", "batch.kubernetes.io/controller-uid"],
                );
            }
        }
        _ => {}
    }
    normalize_metadata(object);
}

pub(crate) fn encode_string_data(secret: &mut Value) {
    let Some(Value::Object(plain)) = secret
        .as_object_mut()
        .and_then(|fields| fields.remove("stringData"))
    else {
        return;
    };
    let mut data = secret["data"].as_object().cloned().unwrap_or_else(Map::new);
    for (key, value) in plain {
        data.insert(
            key,
            BASE64_STANDARD
                .encode(
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), String::from),
                )
                .into(),
        );
    }
    secret["data"] = data.into();
}

fn strip_addresses(service: &mut Value) {
    // "None" is no address: it makes the Service headless.
    if service["spec"]["clusterIP"] != "None" {
        remove(service, "/spec", &["clusterIP", "clusterIPs"]);
    }
    remove(service, "/spec", &["healthCheckNodePort"]);
    let ports = service
        .pointer_mut("/spec/ports")
        .and_then(Value::as_array_mut);
    ports
        .into_iter()
        .flatten()
        .for_each(|port| remove(port, "", &["nodePort"]));
}
