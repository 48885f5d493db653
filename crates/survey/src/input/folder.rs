//! Tells a folder's plain manifests from its charts, kustomizations and other tools' files.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use globset::{Glob, GlobSet};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};
use workgen_core::{ObjectId, json::text_at};
use workgen_inspect::{kinds, words::text::some_of};

use super::{Budget, decode_text, is_object_array, parse};

pub(super) fn manifests_in(
    folder: &Path,
    excluded: &[Glob],
    warn: &mut dyn FnMut(String),
) -> Result<Vec<PathBuf>> {
    let mut files = files_in(folder)?;
    ensure!(
        !files.is_empty(),
        "{} holds no .yaml, .yml or .json file",
        folder.display()
    );
    let kustomizations: Vec<_> = files
        .extract_if(.., |file| {
            file.file_stem().is_some_and(|stem| stem == "kustomization")
        })
        .collect();
    let fragments: HashSet<_> = kustomizations
        .iter()
        .flat_map(|file| fragments_of(file))
        .collect();

    let excluded = GlobSet::new(excluded)?;
    let within = |file: &PathBuf| {
        file.ancestors()
            .take_while(|path| path.starts_with(folder))
            .map(Path::to_path_buf)
            .collect::<Vec<_>>()
    };
    let is_excluded = |file: &PathBuf| {
        within(file)
            .iter()
            .filter(|path| *path != folder)
            .any(|path| {
                let spellings = [
                    path.strip_prefix(".").ok(),
                    path.strip_prefix(folder).ok(),
                    path.file_name().map(Path::new),
                    Some(path),
                ];
                spellings
                    .into_iter()
                    .flatten()
                    .any(|spelling| excluded.is_match(spelling))
            })
    };
    let homes = kustomizations
        .iter()
        .filter(|file| !is_excluded(file))
        .filter_map(|file| file.parent());
    let homes: Vec<_> = homes.map(|home| home.display().to_string()).collect();
    if !homes.is_empty() {
        let homes = some_of(&homes, 5);
        warn(format!(
            "kustomizations are skipped with their patches, in {homes}; pass the output of `kubectl kustomize`"
        ));
    }
    let mut charts = BTreeSet::new();
    files.retain(|file| {
        if is_excluded(file)
            || file
                .canonicalize()
                .is_ok_and(|file| fragments.contains(&file))
        {
            return false;
        }
        let chart = within(file)
            .into_iter()
            .rfind(|path| path.join("Chart.yaml").is_file());
        chart.map(|chart| charts.insert(chart)).is_none()
    });
    for chart in charts.iter().map(|chart| chart.display()) {
        warn(format!(
            "{chart} is skipped, as it is a Helm chart; pass the output of `helm template {chart}`"
        ));
    }
    Ok(files)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden = |entry: &DirEntry| {
        entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry))
    {
        let entry = match entry {
            // What the link leads to is being read already.
            Err(error) if error.loop_ancestor().is_some() => continue,
            other => other.map_err(|error| anyhow!("can't read {}: {error}", folder.display()))?,
        };
        let ending = entry.path().extension().unwrap_or_default();
        if entry.file_type().is_file()
            && ["yaml", "yml", "json"]
                .iter()
                .any(|known| ending.eq_ignore_ascii_case(known))
        {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// The files that a kustomization names other than as resources: its patches, and the inputs of its generators.
fn fragments_of(kustomization: &Path) -> Vec<PathBuf> {
    fn texts(value: &Value) -> Vec<&str> {
        match value {
            Value::String(text) => vec![text],
            Value::Array(items) => items.iter().flat_map(texts).collect(),
            Value::Object(fields) => {
                let others = fields
                    .iter()
                    .filter(|(name, _)| !["resources", "bases"].contains(&name.as_str()));
                others.flat_map(|(_, field)| texts(field)).collect()
            }
            _ => Vec::new(),
        }
    }
    // Whether it is sound is for kustomize to say.
    let text = std::fs::read(kustomization)
        .ok()
        .and_then(|bytes| decode_text(bytes).ok())
        .unwrap_or_default();
    let documents = parse(&text, &mut Budget::default(), &mut |_, _| ()).unwrap_or_default();
    let content: Value = documents
        .iter()
        .filter_map(|document| serde_json::from_str::<Value>(&document.body.json).ok())
        .collect();
    let paths = texts(&content)
        .into_iter()
        .map(|text| text.split_once('=').map_or(text, |(_, path)| path));
    paths
        .filter_map(|path| kustomization.parent()?.join(path).canonicalize().ok())
        .collect()
}

/// A broken manifest is not: it still has a name, or the type of one of Kubernetes' or KubeFleet's kinds.
pub(super) fn is_other_tools(document: &Value) -> bool {
    let id = ObjectId::of(document);
    let has_known_kind =
        kinds::is_built_in_name(&id.kind) || id.group.ends_with(".kubernetes-fleet.io");
    // A CRD's group must have a dot.
    let has_foreign_group = !id.group.contains('.') && !kinds::is_built_in(&id)
        || id.group == "kustomize.config.k8s.io";
    let has_name = !id.name.is_empty() || !text_at(document, "/metadata/generateName").is_empty();
    let is_typed = !id.kind.is_empty() && !id.version.is_empty();
    let is_like_a_manifest = has_name || is_typed && document.get("metadata").is_some();
    !document.is_null()
        && !is_object_array(document)
        && !has_known_kind
        && (has_foreign_group || !is_like_a_manifest)
}
