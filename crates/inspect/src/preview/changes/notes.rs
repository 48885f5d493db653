//! What a change does to a placement besides its objects, and what it takes for the change to arrive.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Clusters;
use crate::{
    preview::PlacementPreview,
    words::text::{count, some_of},
};

const STRATEGY_DEFAULTS: [(&str, &str); 6] = [
    ("/type", "ClientSideApply"),
    ("/comparisonOption", "PartialComparison"),
    ("/whenToApply", "Always"),
    ("/whenToTakeOver", "Always"),
    ("/allowCoOwnership", "false"),
    ("/serverSideApplyConfig/force", "false"),
];

fn names(clusters: &Clusters) -> String {
    some_of(&Vec::from_iter(clusters), 5)
}

/// `repatched` are the clusters that stay and get other manifests.
pub fn of_update(
    old: &PlacementPreview,
    new: &PlacementPreview,
    staying: &Clusters,
    repatched: &Clusters,
    changes_clusters: bool,
) -> Vec<String> {
    let mut notes = if staying.is_empty() {
        Vec::new()
    } else {
        strategy_changes(old, new)
    };
    if let Some((was, is)) = old
        .schedule
        .wanted
        .zip(new.schedule.wanted)
        .filter(|(was, is)| was != is)
    {
        notes.push(format!(
            "it is to be on {}, and was on {was}",
            count(is, "cluster")
        ));
    }
    if changes_clusters || !repatched.is_empty() || !notes.is_empty() {
        let is_woken = changes_clusters || !notes.is_empty() || new.has_new_run();
        notes.extend(awaits_a_run(new).or_else(|| {
            if is_woken {
                None
            } else {
                why_idle(old, new, repatched)
            }
        }));
    }
    notes
}

pub fn of_departure(departed: &Clusters) -> Option<String> {
    (!departed.is_empty()).then(|| {
        format!(
            "a cluster that leaves the fleet keeps what it runs: {}",
            names(departed)
        )
    })
}

pub fn awaits_a_run(placement: &PlacementPreview) -> Option<String> {
    let is_external = placement.spec["strategy"]["type"] == "External";
    (is_external && !placement.has_new_run()).then(|| {
        "this starts nothing by itself: its strategy is External, so it takes an update run".into()
    })
}

fn strategy_changes(old: &PlacementPreview, new: &PlacementPreview) -> Vec<String> {
    let change = |(field, default): (&str, &str)| {
        let [was, is] =
            [old, new].map(|placement| {
                match placement.spec["strategy"]["applyStrategy"].pointer(field) {
                    None => default.to_owned(),
                    Some(Value::String(text)) => text.clone(),
                    Some(other) => other.to_string(),
                }
            });
        match (was.as_str(), is.as_str()) {
            _ if was == is => None,
            ("ReportDiff", _) => Some(format!(
                "it leaves ReportDiff for {is}, so its clusters get all its objects applied"
            )),
            (_, "ReportDiff") => Some(
                "it enters ReportDiff, so its clusters compare its objects and apply none".into(),
            ),
            _ => Some(format!(
                "applyStrategy{} changes from {was} to {is}",
                field.replace('/', ".")
            )),
        }
    };
    STRATEGY_DEFAULTS.into_iter().filter_map(change).collect()
}

/// KubeFleet's rollout controller wakes for a revision, for the placement, and for an override that names the placement.
fn why_idle(
    old: &PlacementPreview,
    new: &PlacementPreview,
    repatched: &Clusters,
) -> Option<String> {
    let changed: BTreeSet<_> = old.overrides.symmetric_difference(&new.overrides).collect();
    if old.revision != new.revision
        || old.spec != new.spec
        || changed.iter().any(|each| each.names_placement)
    {
        return None;
    }
    let changed = Vec::from_iter(
        changed
            .iter()
            .map(|each| &each.name)
            .collect::<BTreeSet<_>>(),
    );
    let (cause, remedy) = match changed.is_empty() {
        true => (
            "a relabelled cluster starts no rollout".into(),
            ", or `fleet-workgen repair`",
        ),
        false => (
            format!(
                "an override without spec.placement ({}) starts no rollout",
                some_of(&changed, 3)
            ),
            "",
        ),
    };
    Some(format!(
        "this starts nothing by itself: {cause}, so it takes the next revision{remedy} to reach {}",
        names(repatched)
    ))
}
