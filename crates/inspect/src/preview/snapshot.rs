//! What the hub and KubeFleet do to an object on its way from Git into a snapshot, the server's defaults aside.

use crate::kinds;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value};
use workgen_core::{ObjectId, json::normalize_metadata};

use super::quantity;

pub const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

/// Every cluster makes its own of these.
pub fn is_left_out(id: &ObjectId) -> bool {
    id.group.is_empty()
        && matches!((&*id.kind, &*id.name), ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"))
}

fn remove(object: &mut Value, pointer: &str, names: &[&str]) {
    if let Some(fields) = object.pointer_mut(pointer).and_then(Value::as_object_mut) {
        fields.retain(|name, _| !names.contains(&name.as_str()));
    }
}

/// The object's metadata has been checked.
pub fn model(object: &mut Value, id: &ObjectId) {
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
    remove(object, "/metadata/annotations", &["kubectl.kubernetes.io/last-applied-configuration"]);
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Namespace") => object["metadata"]["labels"][NAMESPACE_LABEL] = id.name.as_str().into(),
        ("", "Secret") => encode_string_data(object),
        ("", "Service") => strip_addresses(object),
        _ => {}
    }
    normalize_metadata(object);
    if kinds::is_built_in(id) && id.kind != "CustomResourceDefinition" {
        object.get_mut("spec").into_iter().for_each(|spec| respell_quantities(spec, ""));
    }
}

fn encode_string_data(secret: &mut Value) {
    let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) else {
        return;
    };
    let mut data = secret["data"].as_object().cloned().unwrap_or_else(Map::new);
    for (key, value) in plain {
        data.insert(key, BASE64_STANDARD.encode(value.as_str().map_or_else(|| value.to_string(), String::from)).into());
    }
    secret["data"] = data.into();
}

fn strip_addresses(service: &mut Value) {
    // "None" is no address: it makes the Service headless.
    if service["spec"]["clusterIP"] != "None" {
        remove(service, "/spec", &["clusterIP", "clusterIPs"]);
    }
    remove(service, "/spec", &["healthCheckNodePort"]);
    let ports = service.pointer_mut("/spec/ports").and_then(Value::as_array_mut);
    ports.into_iter().flatten().for_each(|port| remove(port, "", &["nodePort"]));
}

/// `parent` is the name of the field that holds `value`.
fn respell_quantities(value: &mut Value, parent: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| respell_quantities(item, parent)),
        Value::Object(fields) => {
            for (name, field) in fields {
                match (parent, name.as_str(), field) {
                    ("resources", "limits" | "requests", Value::Object(amounts))
                    | (
                        "limits",
                        "max" | "min" | "default" | "defaultRequest" | "maxLimitRequestRatio",
                        Value::Object(amounts),
                    )
                    | (_, "hard" | "capacity" | "overhead", Value::Object(amounts)) => {
                        amounts.values_mut().for_each(quantity::respell)
                    }
                    ("emptyDir", "sizeLimit", amount) => quantity::respell(amount),
                    (_, name, field) => respell_quantities(field, name),
                }
            }
        }
        _ => {}
    }
}
