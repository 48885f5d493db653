//! What kubectl, Helm, Argo CD and Flux do to the files on their way to a hub.

use serde_json::Value;
use workgen_core::{ObjectId, json::text_at};

use super::diagnostics::{Diagnostics, Severity};
use super::objects::{Entry, Objects};

pub const ARGO_CD: &str = "argocd-controller";
pub const FLUX: &str = "kustomize-controller";
pub const FLUX_HELM: &str = "helm-controller";

fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key]
        .as_str()
        .unwrap_or("")
}

fn has_sync_option(object: &Value, option: &str) -> bool {
    annotation(object, "argocd.argoproj.io/sync-options")
        .split(',')
        .any(|given| given.trim() == option)
}

/// Says so if the object's deployer leaves it on the hub when it leaves the files.
pub fn note_if_kept(id: &ObjectId, object: &Value) -> Option<String> {
    const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
    let mark = if annotation(object, "helm.sh/resource-policy") == "keep" {
        "helm.sh/resource-policy: keep"
    } else if has_sync_option(object, "Prune=false") {
        "Prune=false"
    } else if annotation(object, FLUX_PRUNE) == "disabled"
        || object["metadata"]["labels"][FLUX_PRUNE] == "disabled"
    {
        "prune: disabled"
    } else {
        return None;
    };
    Some(format!(
        "{id} leaves the files, but stays on the hub and its clusters, since it has {mark}"
    ))
}

/// Whether its deployer deletes it and creates it anew, so that no field of it is immutable on the hub.
pub fn is_recreated(object: &Value) -> bool {
    !annotation(object, "helm.sh/hook").is_empty()
        || !annotation(object, "argocd.argoproj.io/hook").is_empty()
        || has_sync_option(object, "Force=true")
        || annotation(object, "kustomize.toolkit.fluxcd.io/force").eq_ignore_ascii_case("enabled")
}

/// Gives a file the labels and annotations by which its deployer tracks the live object, and would add again.
pub fn add_tracking(file: &mut Value, live: &Value) {
    let managers = live["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    let is_argo_cds = managers
        .map(|entry| text_at(entry, "/manager"))
        .any(|name| name == ARGO_CD);
    let is_helms = !annotation(live, "meta.helm.sh/release-name").is_empty();
    let is_tracking = |key: &str| match key.split_once('/') {
        Some(("argocd.argoproj.io", name)) => {
            ["tracking-id", "installation-id", "instance"].contains(&name)
        }
        Some(("kustomize.toolkit.fluxcd.io" | "helm.toolkit.fluxcd.io", name)) => {
            ["name", "namespace"].contains(&name)
        }
        Some(("meta.helm.sh" | "applyset.kubernetes.io", _)) => true,
        Some(("app.kubernetes.io", "instance")) => is_argo_cds,
        Some(("app.kubernetes.io", "managed-by")) => is_helms,
        _ => false,
    };
    for map in ["labels", "annotations"] {
        for (key, value) in live["metadata"][map].as_object().into_iter().flatten() {
            let entries = &file["metadata"][map];
            if is_tracking(key)
                && (entries.is_null() || entries.is_object())
                && entries[key].is_null()
            {
                file["metadata"][map][key] = value.clone();
            }
        }
    }
}

/// The keys of an earlier `stringData` that a Secret's file lacks. The server has moved them to `data`, where an
/// apply doesn't look for them.
pub fn stranded_keys<'a>(earlier_string_data: &'a Value, file: &Value) -> Vec<&'a str> {
    let keys = earlier_string_data
        .as_object()
        .into_iter()
        .flat_map(|entries| entries.keys());
    keys.filter(|key| file["stringData"][key].is_null() && file["data"][key].is_null())
        .map(String::as_str)
        .collect()
}

pub fn stranded_keys_warning(file: &Entry, id: &ObjectId, keys: &[&str]) -> String {
    format!(
        "{}: {id} keeps {}, on the hub and its clusters: only Flux removes a key that leaves stringData. Remove it \
         from the Secret on the hub too",
        file.at,
        keys.join(", ")
    )
}

/// Without a hub: adds to the files what applying them over the base would leave there.
pub fn carry_over(files: &mut Objects, base: &Objects, diagnostics: &mut Diagnostics) {
    for (id, earlier) in base {
        match files.get_mut(id) {
            None => {
                if let Some(note) = note_if_kept(id, &earlier.value()) {
                    diagnostics.add(Severity::Note, note);
                    files.insert(id.clone(), earlier.clone());
                }
            }
            // Only Flux decrypts with SOPS.
            Some(file) if id.is_secret() && !file.is_encrypted => {
                keep_stranded_keys(id, file, earlier, diagnostics)
            }
            Some(_) => {}
        }
    }
}

fn keep_stranded_keys(
    id: &ObjectId,
    file: &mut Entry,
    earlier: &Entry,
    diagnostics: &mut Diagnostics,
) {
    let earlier = earlier.value()["stringData"].take();
    let mut secret = file.value();
    let keys = stranded_keys(&earlier, &secret);
    if keys.is_empty() || !secret["stringData"].is_null() && !secret["stringData"].is_object() {
        return;
    }
    diagnostics.add(Severity::Warning, stranded_keys_warning(file, id, &keys));
    for key in keys {
        secret["stringData"][key] = earlier[key].clone();
    }
    file.replace(&secret);
}
