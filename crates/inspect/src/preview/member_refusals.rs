//! What a member's API server refuses, though the hub takes the files. Overrides and the hub's defaults cause most of it.

use std::collections::HashSet;

use serde_json::Value;
use workgen_core::{Manifest, json::text_at};

use crate::kinds;

/// The pod's spec in a workload.
pub fn pod_spec<'a>(kind: &str, object: &'a Value) -> &'a Value {
    match kind {
        "CronJob" => &object["spec"]["jobTemplate"]["spec"]["template"]["spec"],
        _ => &object["spec"]["template"]["spec"],
    }
}

pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainers", "containers"]
        .into_iter()
        .filter_map(|list| pod[list].as_array())
        .flatten()
}

pub fn of(manifest: &Manifest, is_server_side: bool) -> Vec<String> {
    let kind = manifest.id.kind.as_str();
    let is_workload = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"].contains(&kind);
    if !is_workload || !kinds::is_built_in(&manifest.id) {
        return Vec::new();
    }
    let object = manifest.to_value();
    let mut refusals = Vec::new();
    let other_strategy = match kind {
        "Deployment" => Some(("strategy", "Recreate")),
        "StatefulSet" => Some(("updateStrategy", "OnDelete")),
        _ => None,
    };
    if let Some((field, type_)) = other_strategy
        && object["spec"][field]["type"] == type_
        && !object["spec"][field]["rollingUpdate"].is_null()
    {
        refusals.push(format!(
            "spec.{field} has rollingUpdate beside {type_}. The hub fills that in by default, so an override must \
             replace all of /spec/{field}"
        ));
    }
    if is_server_side {
        refusals.extend(containers(pod_spec(kind, &object)).filter_map(repeated_variable));
    }
    refusals
}

fn repeated_variable(container: &Value) -> Option<String> {
    let mut seen = HashSet::new();
    let mut names = container["env"]
        .as_array()?
        .iter()
        .map(|variable| text_at(variable, "/name"));
    let name = names.find(|name| !seen.insert(*name))?;
    let container = text_at(container, "/name");
    Some(format!(
        "the container {container} has the variable {name} twice, which ServerSideApply doesn't take"
    ))
}
