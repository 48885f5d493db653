//! What holds up a rolling update while no cluster does.

use std::collections::BTreeSet;

use workgen_api::{ConditionStatus, ConditionType};

use super::bindings::blocker;
use crate::explain::cause::Cause;
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::{Advice, HubCommand};
use crate::facts::cluster::{ClusterStatus, Stage};
use crate::facts::placement::PlacementFacts;
use crate::kubefleet::conditions::{changed, deleted};
use crate::kubefleet::rollout::Budget;

pub fn deletion(placement: &PlacementFacts) -> Option<Issue> {
    let since = deleted(&placement.object()?.metadata)?;
    let cause = Cause::BeingDeleted {
        clusters: placement.clusters.len(),
    };
    Some(Issue::new(
        State::RollingOut,
        cause,
        Some(since),
        Advice::CheckFinalizers,
    ))
}

/// How many clusters have yet to be updated or removed.
pub fn count_behind(placement: &PlacementFacts) -> usize {
    let is_behind = |status: &&ClusterStatus| {
        status.is_behind
            || status.held_back
            || status.unscheduled
            || status.stage == Stage::NotStarted
    };
    placement.clusters.iter().filter(is_behind).count()
}

pub fn held_up(placement: &PlacementFacts) -> Vec<Issue> {
    let behind = count_behind(placement);
    if placement.is_external() || behind == 0 || blocker(placement).is_some() {
        return Vec::new();
    }
    vec![out_of_budget(placement).unwrap_or_else(|| awaited(placement, behind))]
}

/// Nothing moves if the budget has no room, and no cluster is about to become ready or to go.
fn out_of_budget(placement: &PlacementFacts) -> Option<Issue> {
    let clusters = &placement.clusters;
    let is_on_its_way =
        |status: &ClusterStatus| (Stage::Syncing..=Stage::Deleting).contains(&status.stage);
    if clusters
        .iter()
        .any(|status| is_on_its_way(status) || placement.facts.is_leaving(&status.cluster))
    {
        return None;
    }
    let target = placement
        .target()
        .unwrap_or_else(|| placement.staying().count());
    let ready = clusters
        .iter()
        .filter(|status| status.stage.is_done())
        .count();
    let budget = Budget::new(
        &placement.object()?.spec.strategy.rolling_update,
        target,
        ready,
    )?;
    if budget.has_room() {
        return None;
    }
    if let Some(status) = clusters.iter().find(|status| status.unscheduled) {
        let cause = Cause::NeverRemoved {
            cluster: status.cluster.clone(),
            budget,
        };
        let delete = HubCommand::DeleteBinding(status.key.clone());
        return Some(
            Issue::new(State::Stuck, cause, placement.spec_changed(), delete).on(&status.cluster),
        );
    }
    let since = clusters
        .iter()
        .filter(|status| status.held_back)
        .map(|status| status.held_since)
        .min()?;
    let cause = Cause::NeverStarts {
        revision: placement.goal().unwrap_or_default(),
        budget,
    };
    Some(Issue::new(
        State::Stuck,
        cause,
        since,
        Advice::RaiseMaxUnavailable {
            to: budget.missing() + 1,
        },
    ))
}

fn awaited(placement: &PlacementFacts, clusters: usize) -> Issue {
    let coming = || {
        placement
            .differences
            .iter()
            .filter(|difference| difference.idle.is_none())
    };
    let lacks: BTreeSet<_> = coming().map(|difference| difference.lack.clone()).collect();
    let mut since = coming().filter_map(|difference| difference.since).max();
    if placement
        .staying()
        .any(|status| Some(&status.revision) != placement.goal().as_ref())
    {
        since = since.max(placement.last_revised());
    }
    let cause = Cause::AwaitsRollout {
        clusters,
        lacks: Vec::from_iter(lacks),
    };
    Issue::new(
        State::RollingOut,
        cause,
        since,
        Advice::ForStage(Stage::NotStarted),
    )
}

/// KubeFleet's own verdict, where all that we have read looks well.
pub fn disagreement(placement: &PlacementFacts) -> Option<Issue> {
    let mut stated = ConditionType::ALL
        .iter()
        .filter_map(|type_| placement.stated(type_.as_str()));
    let denied = stated.find(|stated| stated.status == ConditionStatus::False)?;
    let cause = Cause::PlacementDisagrees(denied.clone());
    Some(Issue::new(
        State::RollingOut,
        cause,
        changed(denied),
        Advice::CheckHubAgent,
    ))
}
