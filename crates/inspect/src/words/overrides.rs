//! Each override that bears on a binding, and why it did or didn't apply.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use workgen_api::{OverrideRule, OverrideType};
use workgen_core::overrides::Override;
use workgen_core::selector::{rule_matches, unmet};
use workgen_core::{Binding, Cluster, Key, ObjectId};

use crate::facts::placement::PlacementFacts;
use crate::kinds;
use crate::kubefleet::overrides::can_select;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OverrideReport {
    pub kind: &'static str,
    pub snapshot: String,
    /// Whether the binding lists it.
    pub listed: bool,
    /// Why it doesn't, or what else is amiss.
    pub remark: Option<String>,
    pub selects: Vec<String>,
    pub rules: Vec<RuleReport>,
}

#[derive(Serialize)]
pub struct RuleReport {
    pub matches: bool,
    pub why: String,
    /// Operations and paths. Values may be secrets, and are left out.
    pub action: String,
}

/// The revision's objects, each with whether it is in an envelope. `None` if the revision can't be had.
pub type Objects = Option<Vec<(ObjectId, bool)>>;

/// `listed` has the body of each override snapshot that the binding lists, where that could be read.
pub(crate) fn explain(
    placement: &PlacementFacts,
    binding: &Binding,
    cluster: &Cluster,
    objects: &Objects,
    listed: &[Option<Arc<Override>>],
) -> Vec<OverrideReport> {
    let of_listed =
        binding
            .override_snapshots()
            .zip(listed)
            .map(|((kind, key), body)| match body {
                Some(body) => report(body, cluster, objects),
                None => OverrideReport {
                    kind: kind.name(),
                    snapshot: key.to_string(),
                    listed: true,
                    remark: Some("it is pruned, was never there, or can't be read".into()),
                    selects: Vec::new(),
                    rules: Vec::new(),
                },
            });
    let mut reports: Vec<_> = of_listed.collect();
    let namespaces: BTreeSet<_> = objects
        .iter()
        .flatten()
        .map(|(id, _)| id.namespace.as_str())
        .chain(["", placement.key.namespace()])
        .collect();
    let may_bear = |body: &&Arc<Override>| {
        namespaces.contains(body.key.namespace())
            && binding.override_snapshots().all(|(_, key)| key != body.key)
    };
    for body in placement
        .facts
        .overrides
        .values()
        .map(|latest| &latest.body)
        .filter(may_bear)
    {
        let report = report(body, cluster, objects);
        let named = body
            .spec
            .placement
            .as_ref()
            .map(|named| named.name.as_str());
        if !report.selects.is_empty()
            || named.map_or(body.key.is_namespaced(), |name| {
                name == placement.key.name()
            })
        {
            reports.push(OverrideReport {
                listed: false,
                remark: Some(why_unlisted(body, &report, &placement.key, objects)),
                ..report
            });
        }
    }
    reports
}

fn selected<'a>(
    body: &'a Override,
    objects: &'a Objects,
) -> impl Iterator<Item = &'a (ObjectId, bool)> {
    objects
        .iter()
        .flatten()
        .filter(|(id, _)| body.times_selected(id) > 0)
}

fn report(body: &Override, cluster: &Cluster, objects: &Objects) -> OverrideReport {
    let selects: Vec<_> = selected(body, objects)
        .map(|(id, _)| id.to_string())
        .collect();
    OverrideReport {
        kind: body.key.override_kind().name(),
        snapshot: body.key.to_string(),
        listed: true,
        remark: (selects.is_empty() && objects.is_some())
            .then(|| "it selects nothing in this revision".into()),
        selects,
        rules: body
            .rules()
            .iter()
            .map(|rule| explain_rule(rule, cluster))
            .collect(),
    }
}

fn why_unlisted(
    body: &Override,
    report: &OverrideReport,
    placement: &Key,
    objects: &Objects,
) -> String {
    match (&body.spec.placement, &report.remark) {
        (Some(named), _) if !body.is_for(placement) => {
            let scope = if placement.is_namespaced() { "Namespaced" } else { "Cluster" };
            let hint = if named.name == placement.name() {
                format!(", and this placement's is {scope}")
            } else {
                String::new()
            };
            format!("it is for the placement {:?} with scope {:?}{hint}", named.name, named.scope.unwrap_or_default())
        }
        (_, Some(remark)) => remark.clone(),
        _ if report.rules.iter().all(|rule| !rule.matches) => "no rule matches this cluster".into(),
        _ if objects.is_some()
            && selected(body, objects).all(|(id, is_entry)| !can_select(id, *is_entry, kinds::is_built_in)) =>
        {
            "it selects a custom kind in an envelope, which KubeFleet ignores unless the hub has the CRD".into()
        }
        _ => "the rollout has not brought it to this cluster yet".into(),
    }
}

fn explain_rule(rule: &OverrideRule, cluster: &Cluster) -> RuleReport {
    let verdict = rule_matches(rule.cluster_selector.as_ref(), &cluster.labels);
    let terms = rule
        .cluster_selector
        .as_ref()
        .map(|selector| &selector.cluster_selector_terms[..]);
    let why = match (&verdict, terms) {
        (Err(invalid), _) => invalid.to_string(),
        (_, None) => "it has no clusterSelector".into(),
        (_, Some([])) => "it is for every cluster".into(),
        (Ok(true), _) => "the cluster's labels match".into(),
        (Ok(false), Some(terms)) => {
            let reasons = terms.iter().map(|term| match &term.label_selector {
                Some(selector) => unmet(selector, &cluster.labels)
                    .ok()
                    .flatten()
                    .unwrap_or_default(),
                None => "a term has no labelSelector".into(),
            });
            reasons.collect::<Vec<_>>().join("; ")
        }
    };
    let operations: Vec<_> = rule
        .json_patch_overrides
        .iter()
        .map(|operation| format!("{} {}", operation.op.as_str(), operation.path))
        .collect();
    let action = if rule.override_type == Some(OverrideType::Delete) {
        "Delete".into()
    } else {
        operations.join(", ")
    };
    RuleReport {
        matches: verdict == Ok(true),
        why,
        action,
    }
}
