//! The fields that people commonly try to change, and that an API server won't let them.

use serde_json::Value;
use workgen_core::{ObjectId, json::text_at};

use crate::{kinds, preview::stored::quantity};

fn fixed_fields(kind: &str, before: &Value) -> &'static [&'static str] {
    match kind {
        "Deployment" | "DaemonSet" | "ReplicaSet" => &["/spec/selector"],
        "StatefulSet" => &[
            "/spec/selector",
            "/spec/serviceName",
            "/spec/podManagementPolicy",
            "/spec/volumeClaimTemplates",
        ],
        "Job" => &["/spec/selector", "/spec/template", "/spec/completionMode"],
        "RoleBinding" | "ClusterRoleBinding" => &["/roleRef"],
        "PersistentVolumeClaim" => &[
            "/spec/accessModes",
            "/spec/volumeMode",
            "/spec/selector",
            "/spec/dataSource",
        ],
        "Service" => &["/spec/clusterIP"],
        "StorageClass" => &[
            "/provisioner",
            "/parameters",
            "/reclaimPolicy",
            "/volumeBindingMode",
        ],
        "PriorityClass" => &["/value", "/preemptionPolicy"],
        "IngressClass" => &["/spec/controller"],
        "CustomResourceDefinition" => &["/spec/scope", "/spec/names/kind"],
        "ConfigMap" if before["immutable"] == true => &["/immutable", "/data", "/binaryData"],
        "Secret" if before["immutable"] == true => &["/immutable", "/data", "/type"],
        "Secret" => &["/type"],
        _ => &[],
    }
}

/// Each of these says what can't be done.
pub fn changes(id: &ObjectId, before: &Value, after: &Value) -> Vec<String> {
    if !kinds::is_built_in(id) {
        return Vec::new();
    }
    let changed = fixed_fields(&id.kind, before)
        .iter()
        .filter(|field| before.pointer(field) != after.pointer(field));
    let mut found: Vec<_> = changed
        .map(|field| format!("{} can't be changed", field[1..].replace('/', ".")))
        .collect();
    match id.kind.as_str() {
        "PersistentVolumeClaim" => {
            // Each may be set once, which is often left to the cluster.
            for field in ["storageClassName", "volumeName"] {
                if let [Some(was), Some(is)] =
                    [before, after].map(|claim| claim["spec"][field].as_str())
                    && was != is
                {
                    found.push(format!("spec.{field} can't be changed"));
                }
            }
            let [was, is] = [before, after]
                .map(|claim| quantity::amount(text_at(claim, "/spec/resources/requests/storage")));
            found.extend((is < was).then(|| "a claim can't shrink".into()));
        }
        "CustomResourceDefinition" => {
            let versions = |crd: &Value| {
                crd["spec"]["versions"]
                    .as_array()
                    .cloned()
                    .unwrap_or_default()
            };
            let kept = versions(after);
            let stored = versions(before)
                .into_iter()
                .find(|version| version["storage"] == true);
            let dropped = stored
                .filter(|stored| kept.iter().all(|version| version["name"] != stored["name"]));
            found.extend(dropped.map(|version| {
                format!(
                    "its objects are stored in {}, which must stay listed until they are migrated",
                    text_at(&version, "/name")
                )
            }));
        }
        _ => {}
    }
    found
}
