//! Plays KubeFleet's hub agent, for placements of one namespace on every cluster.

use anyhow::Result;
use serde_json::{Value, json};
use workgen_api::{Kind, keys};
use workgen_core::{ObjectId, json::text_at};
use workgen_inspect::kubefleet::snapshot::strip;

use crate::{Client, collection_path, object_path, objects::*, path_of};

/// The kinds that are placed, each with its collection in the namespace `NAME`.
const PLACED: [(&str, &str, &str); 6] = [
    ("v1", "Secret", "/api/v1/namespaces/NAME/secrets"),
    ("v1", "ConfigMap", "/api/v1/namespaces/NAME/configmaps"),
    (
        "v1",
        "PersistentVolumeClaim",
        "/api/v1/namespaces/NAME/persistentvolumeclaims",
    ),
    ("v1", "Service", "/api/v1/namespaces/NAME/services"),
    (
        "apps/v1",
        "Deployment",
        "/apis/apps/v1/namespaces/NAME/deployments",
    ),
    (
        "placement.kubernetes-fleet.io/v1beta1",
        "ResourceEnvelope",
        "/apis/placement.kubernetes-fleet.io/v1beta1/namespaces/NAME/resourceenvelopes",
    ),
];

fn name_of(object: &Value) -> &str {
    text_at(object, "/metadata/name")
}

pub fn roll_out(hub: &Client, clusters: &[&str]) -> Result<()> {
    let placements = hub.list(&collection_path(Kind::ClusterResourcePlacement, ""))?;
    for binding in hub.list(&collection_path(Kind::ClusterResourceBinding, ""))? {
        let is_its_own = |placement: &Value| {
            binding["metadata"]["labels"][keys::PLACEMENT] == name_of(placement)
        };
        if !placements.iter().any(is_its_own) && binding["metadata"]["deletionTimestamp"].is_null()
        {
            hub.delete(&path_of(&binding))?;
        }
    }
    for placement in &placements {
        let name = name_of(placement);
        let namespace = text_at(placement, "/spec/resourceSelectors/0/name");
        let wanted = json!({
            "resourceSnapshotName": latest_revision(hub, name, selected(hub, namespace)?)?,
            "resourceOverrideSnapshots": latest_overrides(hub, namespace)?,
        });
        update_bindings(hub, name, &wanted, clusters)?;
        let scheduled = condition(
            "ClusterResourcePlacementScheduled",
            "True",
            "Scheduled",
            &placement["metadata"]["generation"],
        );
        if placement["status"]["conditions"][0] != scheduled {
            hub.patch(
                &format!("{}/status", path_of(placement)),
                &json!({"status": {"conditions": [scheduled]}}),
            )?;
        }
    }
    Ok(())
}

fn selected(hub: &Client, name: &str) -> Result<Vec<Value>> {
    let mut objects = vec![hub.get(&path_of(&namespace(name)))?];
    for (api_version, kind, path) in PLACED {
        for mut object in hub.list(&path.replace("NAME", name))? {
            object["apiVersion"] = api_version.into();
            object["kind"] = kind.into();
            objects.push(object);
        }
    }
    objects.retain(|object| object["metadata"]["deletionTimestamp"].is_null());
    for object in &mut objects {
        strip(object, &ObjectId::of(object));
    }
    Ok(objects)
}

/// Makes a revision if the objects have changed, and returns the latest one's name.
fn latest_revision(hub: &Client, placement: &str, objects: Vec<Value>) -> Result<String> {
    let all = collection_path(Kind::ClusterResourceSnapshot, "");
    let count = hub
        .list(&format!(
            "{all}?labelSelector={}={placement}",
            keys::PLACEMENT
        ))?
        .len() as u32;
    if let Some(index) = count.checked_sub(1) {
        let name = master_name(placement, index);
        if hub.get(&format!("{all}/{name}"))?["spec"]["selectedResources"] == json!(objects) {
            return Ok(name);
        }
    }
    hub.create(&revision("", placement, count, &[objects])[0])?;
    Ok(master_name(placement, count))
}

fn latest_overrides(hub: &Client, namespace: &str) -> Result<Vec<Value>> {
    let mut listed = Vec::new();
    for written in hub.list(&collection_path(Kind::ResourceOverride, namespace))? {
        let index = written["metadata"]["generation"].as_i64().unwrap_or(1) - 1;
        let name = format!("{}-{index}", name_of(&written));
        let spec = json!({"overrideHash": "AA==", "overrideSpec": written["spec"]});
        hub.ensure(&object(
            Kind::ResourceOverrideSnapshot,
            namespace,
            &name,
            spec,
        ))?;
        listed.push(json!({"name": name, "namespace": namespace}));
    }
    Ok(listed)
}

/// One cluster at a time: the next gets a change once this one is available with it.
fn update_bindings(hub: &Client, placement: &str, wanted: &Value, clusters: &[&str]) -> Result<()> {
    let mut may_update = true;
    for cluster in clusters {
        let name = format!("{placement}-{cluster}");
        let path = object_path(Kind::ClusterResourceBinding, "", &name);
        let Some(mut stored) = hub.find(&path)? else {
            let mut new = binding("", &name, placement, cluster);
            for field in ["resourceSnapshotName", "resourceOverrideSnapshots"] {
                new["spec"][field] = wanted[field].clone();
            }
            hub.create(&new)?;
            continue;
        };
        let is_behind = wanted
            .as_object()
            .into_iter()
            .flatten()
            .any(|(field, value)| stored["spec"][field] != *value);
        if is_behind && may_update {
            stored = hub.patch(&path, &json!({"spec": wanted}))?;
        }
        let holds = |type_| {
            find_condition(&stored, type_).is_some_and(|stated| {
                stated["status"] == "True"
                    && stated["observedGeneration"] == stored["metadata"]["generation"]
            })
        };
        if !holds("RolloutStarted") {
            hub.open_gate(&path)?;
        }
        may_update &= holds("Available");
    }
    Ok(())
}
