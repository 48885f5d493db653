//! What can be said of overrides, envelopes and placements without running a patch.

use std::{collections::BTreeMap, ptr};

use crate::text::some_of;
use workgen_api::OverrideType;
use workgen_core::{
    Guard, PartBody, envelope_kind, overrides::segments, selector::rule_matches, validate::is_label_value,
};

use super::{
    diagnostics::{
        Diagnostics,
        Severity::{Error, Warning},
    },
    repository::{GitOverride, Repository, Resource},
    selection::Selection,
};

const SPLIT_BYTES: usize = 800 << 10;
/// The server's defaults, which we don't model, add to the size.
const NEAR_SPLIT_BYTES: usize = SPLIT_BYTES / 4 * 3;

/// With `everything`, also of what no selection uses.
pub fn check(
    repository: &Repository,
    selections: &[Selection],
    everything: bool,
    guard: &Guard,
    diagnostics: &mut Diagnostics,
) {
    let is_concerned = |each: &&GitOverride| {
        let named = each.snapshot.spec.placement.as_ref().map(|placement| placement.name.as_str());
        everything
            || selections.iter().any(|selection| {
                selection.overrides.iter().chain(&selection.ignored).any(|used| ptr::eq(*used, *each))
                    || named.is_some() && named == selection.placement.map(|placement| placement.key.name())
            })
    };
    let overrides: Vec<_> = repository.overrides.iter().filter(is_concerned).collect();
    for each in &overrides {
        check_rules(repository, each, diagnostics);
        check_reach(each, selections, diagnostics);
    }
    check_overlaps(&overrides, diagnostics);

    let selected = selections.iter().flat_map(|selection| selection.resources.iter().copied());
    let resources: Vec<_> = if everything { repository.resources.iter().collect() } else { selected.collect() };
    resources.into_iter().for_each(|resource| check_resource(resource, diagnostics));
    selections.iter().for_each(|selection| check_split(selection, guard, diagnostics));
}

/// Why KubeFleet's webhook would refuse a patch of this path, if it would.
pub fn refusal(path: &str) -> Option<String> {
    let segments = match segments(path) {
        Ok(segments) => segments,
        Err(fault) => return Some(fault.to_string()),
    };
    match (segments.first()?.as_str(), segments.get(1).map(String::as_str)) {
        ("metadata", Some("labels" | "annotations")) => None,
        ("metadata", _) => {
            Some("KubeFleet's webhook refuses a patch of metadata other than labels and annotations".into())
        }
        (field @ ("kind" | "apiVersion" | "status"), _) => {
            Some(format!("KubeFleet's webhook refuses a patch of {field}"))
        }
        _ => None,
    }
}

fn check_rules(repository: &Repository, each: &GitOverride, diagnostics: &mut Diagnostics) {
    for (rule, position) in each.snapshot.rules().iter().zip(1..) {
        let rule_name = format!("{}, rule {position}", each.described);
        let selector = rule.cluster_selector.as_ref();
        if repository.clusters.iter().all(|cluster| rule_matches(selector, &cluster.labels) == Ok(false)) {
            let hint = if selector.is_none() {
                ": it has no clusterSelector; `clusterSelectorTerms: []` matches all"
            } else {
                ""
            };
            diagnostics.add(Warning, format!("{rule_name} matches no cluster{hint}"));
        }
        if rule.json_patch_overrides.is_empty() && rule.override_type != Some(OverrideType::Delete) {
            diagnostics.add(Warning, format!("{rule_name} has no jsonPatchOverrides, and so does nothing"));
        }
        for (operation, position) in rule.json_patch_overrides.iter().zip(1..) {
            if let Some(why) = refusal(&operation.path) {
                diagnostics.add(
                    Error,
                    format!("{rule_name}, operation {position} ({} {}): {why}", operation.op.as_str(), operation.path),
                );
            }
        }
    }
}

fn check_reach(each: &GitOverride, selections: &[Selection], diagnostics: &mut Diagnostics) {
    let (snapshot, described) = (&each.snapshot, &each.described);
    let reached: Vec<_> =
        selections.iter().filter(|s| s.placement.is_none_or(|placement| snapshot.is_for(&placement.key))).collect();
    if let (Some(named), []) = (&snapshot.spec.placement, &reached[..]) {
        let (name, scope) = (&named.name, named.scope.unwrap_or_default());
        let default = if named.scope.is_none() { " (the default)" } else { "" };
        let message = format!(
            "{described} is never used: its placement {name:?} with scope {scope:?}{default} matches nothing in the input"
        );
        return diagnostics.add(Warning, message);
    }
    if reached.iter().any(|selection| selection.ignored.iter().any(|ignored| ptr::eq(*ignored, each))) {
        let message = format!(
            "{described} selects a custom kind in an envelope. KubeFleet ignores it unless the hub has the CRD, and the \
             input has none, so it is left out here"
        );
        diagnostics.add(Warning, message);
    }
    if snapshot.selectors().is_empty() {
        diagnostics.add(Warning, format!("{described} has no selector, and so matches nothing"));
    }
    for (entry, position) in snapshot.selectors().into_iter().zip(1..) {
        let mut placed = reached.iter().flat_map(|selection| selection.body.seen_by_overrides(selection.way));
        if !placed.any(|(manifest, _)| snapshot.entry_selects(entry, &manifest.id)) {
            let [group, version, kind, name] = entry;
            let api_version = format!("{group}/{version}");
            let api_version = api_version.trim_start_matches('/');
            diagnostics.add(
                Warning,
                format!(
                    "{described}, selector {position} ({api_version} {kind} {name:?}) matches nothing that is placed"
                ),
            );
        }
    }
}

fn check_overlaps(overrides: &[&GitOverride], diagnostics: &mut Diagnostics) {
    let mut first = BTreeMap::new();
    for each in overrides {
        for entry @ [_, _, kind, name] in each.snapshot.selectors().into_iter().filter(|[.., name]| !name.is_empty()) {
            let earlier = *first.entry((each.snapshot.key.namespace(), entry)).or_insert(&each.described);
            if *earlier != each.described {
                let message = format!(
                    "{} selects {kind} {name}, as does {earlier}. KubeFleet's webhook refuses two overrides of one kind on one object",
                    each.described
                );
                diagnostics.add(Warning, message);
            }
        }
    }
}

fn check_resource(resource: &Resource, diagnostics: &mut Diagnostics) {
    let mut body = PartBody::default();
    body.add(resource.value.clone());
    let bad_entries = body.envelopes.iter().filter_map(|envelope| envelope.contents.as_ref().err()).flatten();
    body.faults.iter().chain(bad_entries).for_each(|fault| diagnostics.add(Error, format!("{}: {fault}", resource.at)));
    if envelope_kind(&resource.id).is_some() && !is_label_value(&resource.id.name) {
        diagnostics.add(
            Error,
            format!(
                "{}: {}: an envelope's name becomes a label value, so it takes up to 63 characters",
                resource.at, resource.id
            ),
        );
    }
}

fn check_split(selection: &Selection, guard: &Guard, diagnostics: &mut Diagnostics) {
    let bytes: usize = selection.resources.iter().map(|resource| resource.value.to_string().len()).sum();
    // An envelope keeps its Work, whichever part it is in.
    let plain =
        selection.body.manifests().filter(|(manifest, enveloped)| !enveloped && guard.covers(&manifest.id.kind));
    let guarded: Vec<_> = plain.map(|(manifest, _)| manifest.id.to_string()).collect();
    if bytes >= NEAR_SPLIT_BYTES && !guarded.is_empty() {
        let message = format!(
            "{} has {} KiB, and KubeFleet splits a revision at 800 KiB. An object that crosses a split is deleted and \
             created anew on the member, and these are of guarded kinds: {}",
            selection.title,
            bytes >> 10,
            some_of(&guarded, 5)
        );
        diagnostics.add(Warning, message);
    }
}
