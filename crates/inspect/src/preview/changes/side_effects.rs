//! Edits that do more, or less, than their diff shows.

use serde_json::Value;
use workgen_core::{ObjectId, json::text_at};

use crate::kinds;
use crate::preview::member_refusals::{containers, pod_spec};
use crate::preview::share::Share;
use crate::words::text::{count, some_of};

/// What stored data an edit deletes, to follow the object's name.
pub fn lost_data(id: &ObjectId, before: &Value, after: &Value) -> Option<String> {
    match id.kind.as_str() {
        _ if !kinds::is_built_in(id) => None,
        "StatefulSet" => deleted_claims(&before["spec"], &after["spec"]),
        "CustomResourceDefinition" => {
            let mut fields = Vec::new();
            find_pruned(
                stored_schema(before)?,
                stored_schema(after)?,
                "",
                &mut fields,
            );
            (!fields.is_empty())
                .then(|| format!("drops {}, which its objects lose", some_of(&fields, 5)))
        }
        _ => None,
    }
}

fn deleted_claims(before: &Value, after: &Value) -> Option<String> {
    let ordinals = |spec: &Value| {
        let start = spec["ordinals"]["start"].as_u64().unwrap_or(0);
        start..start.saturating_add(spec["replicas"].as_u64().unwrap_or(1))
    };
    let had = ordinals(before);
    let has = ordinals(after);
    let staying = had
        .end
        .min(has.end)
        .saturating_sub(had.start.max(has.start));
    let ended = usize::try_from(had.end - had.start - staying).ok()?;
    let deletes_them = after["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
    (ended > 0 && deletes_them && after["volumeClaimTemplates"].get(0).is_some()).then(|| {
        format!(
            "is scaled down, and whenScaled: Delete deletes the claims of {}",
            count(ended, "pod")
        )
    })
}

fn stored_schema(crd: &Value) -> Option<&Value> {
    let stored = crd["spec"]["versions"]
        .as_array()?
        .iter()
        .find(|version| version["storage"] == true)?;
    // A conversion webhook may carry a field over to another name.
    (crd["spec"]["conversion"]["strategy"] != "Webhook")
        .then_some(&stored["schema"]["openAPIV3Schema"])
}

/// The API server drops from every object what the schema no longer has. A status is written anew by its controller.
fn find_pruned(before: &Value, after: &Value, path: &str, found: &mut Vec<String>) {
    let keeps_unknown = after["x-kubernetes-preserve-unknown-fields"] == true
        || after["additionalProperties"].is_object();
    for (name, was) in before["properties"].as_object().into_iter().flatten() {
        let field = format!("{path}.{name}");
        match &after["properties"][name] {
            _ if [".status", ".metadata", ".apiVersion", ".kind"].contains(&field.as_str()) => {}
            Value::Null if keeps_unknown => {}
            Value::Null => found.push(field[1..].into()),
            is => find_pruned(was, is, &field, found),
        }
    }
    for inner in ["items", "additionalProperties"] {
        if before[inner].is_object() && after[inner].is_object() {
            find_pruned(&before[inner], &after[inner], &format!("{path}[]"), found);
        }
    }
}

/// Client-side apply tells the ports of a list apart by their numbers alone.
pub fn confused_port(id: &ObjectId, before: &Value, after: &Value) -> Option<String> {
    let lists = |object: &Value| -> Vec<Vec<Value>> {
        let owners = containers(pod_spec(&id.kind, object))
            .chain((id.kind == "Service").then_some(&object["spec"]));
        owners
            .filter_map(|owner| owner["ports"].as_array().cloned())
            .collect()
    };
    let number = |port: &Value| port["port"].as_u64().or(port["containerPort"].as_u64());
    let with_number = |ports: &[Value], wanted| {
        Vec::from_iter(ports.iter().filter(|port| number(port) == wanted).cloned())
    };
    let confused = lists(before)
        .iter()
        .zip(&lists(after))
        .find_map(|(old, new)| {
            new.iter().map(number).find(|wanted| {
                let was = with_number(old, *wanted);
                let is = with_number(new, *wanted);
                was != is && !was.is_empty() && was.len().max(is.len()) > 1
            })?
        })?;
    Some(format!(
        "has the port {confused} twice, and client-side apply tells ports apart by number alone. The change arrives \
         only if both the hub's deployer and the placement apply server-side"
    ))
}

/// The workloads in a share whose `replicas` an autoscaler there would contest.
pub fn contested_replicas(share: &Share) -> Vec<ObjectId> {
    let manifests = || share.objects.iter().map(|placed| &placed.manifest);
    let autoscalers = manifests().filter(|manifest| manifest.id.kind == "HorizontalPodAutoscaler");
    let targets = autoscalers.filter_map(|autoscaler| {
        let target = autoscaler.to_value()["spec"]["scaleTargetRef"].take();
        manifests().find(|manifest| {
            manifest.id.namespace == autoscaler.id.namespace
                && manifest.id.kind == text_at(&target, "/kind")
                && manifest.id.name == text_at(&target, "/name")
        })
    });
    let contested = targets.filter(|workload| !workload.to_value()["spec"]["replicas"].is_null());
    contested.map(|workload| (*workload.id).clone()).collect()
}
