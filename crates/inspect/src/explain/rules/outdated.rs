//! The clusters run something else than the hub holds now.

use std::collections::BTreeSet;

use super::scheduling::has_invalid_selectors;
use super::staged::needing_a_run;
use crate::explain::cause::Cause;
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::{Advice, HubCommand, Remedy};
use crate::facts::cluster::{ClusterStatus, Stage};
use crate::facts::placement::PlacementFacts;
use crate::facts::selected::selected_in;

/// KubeFleet has made a revision of a change, or marked the latest one, within this many seconds.
const NOTICES_WITHIN: i64 = 90;
/// After the mark, its flags allow it to put the revision off for up to six minutes.
const PUTS_OFF_FOR: i64 = 420;
const DEFAULT_HISTORY_LIMIT: usize = 10;
const LARGEST_HISTORY_LIMIT: usize = 1000;

/// The selected objects differ from the revision.
pub fn objects(placement: &PlacementFacts) -> Vec<Issue> {
    if placement.is_external() {
        Vec::from_iter(awaiting_a_run(placement))
    } else {
        Vec::from_iter(awaiting_a_revision(placement))
    }
}

fn awaiting_a_revision(placement: &PlacementFacts) -> Option<Issue> {
    let facts = placement.facts;
    let detected = placement.masters.last()?.change_detected;
    let Some(changes) = placement.changes.clone() else {
        // The mark stays if the change is undone, so only a recent one counts.
        let issue = Issue::new(
            State::RollingOut,
            Cause::ChangeDetected,
            detected,
            Advice::CheckHubAgent,
        );
        return facts.is_within(detected, NOTICES_WITHIN).then_some(issue);
    };
    if changes.is_empty() || has_invalid_selectors(placement) {
        return None;
    }
    let since = changes.iter().filter_map(|change| change.since).max();
    let is_dated = changes.iter().all(|change| change.since.is_some());
    let seen = if is_dated {
        since
    } else {
        placement.selected()?.unchanged_since
    };
    let is_followed = !facts.hub.agent().skips_namespace(placement.key.namespace());
    let is_recent = seen.is_none() || facts.is_within(seen, NOTICES_WITHIN);
    if is_followed && is_recent
        || facts.is_within(detected, PUTS_OFF_FOR)
        || placement.stated("Scheduled").is_none()
    {
        return Some(Issue::new(
            State::RollingOut,
            Cause::RevisionPending(changes),
            since,
            Advice::CheckHubAgent,
        ));
    }
    let cause = if is_followed {
        Cause::ChangeUnnoticed(changes)
    } else {
        Cause::NamespaceNotFollowed(changes)
    };
    let limit = placement
        .object()?
        .spec
        .revision_history_limit
        .unwrap_or(DEFAULT_HISTORY_LIMIT);
    let limit = if limit < LARGEST_HISTORY_LIMIT {
        limit + 1
    } else {
        limit - 1
    };
    let wake = HubCommand::ChangeHistoryLimit {
        placement: placement.key.clone(),
        limit,
    };
    Some(Issue::new(State::Waiting, cause, since, wake).lasting(true))
}

fn awaiting_a_run(placement: &PlacementFacts) -> Option<Issue> {
    let runs = placement.runs();
    // That no run has ever moved the clusters is an issue of its own.
    let lacks_first_run =
        runs.current().is_none() && placement.clusters.iter().any(|status| status.is_behind);
    if runs.is_starting() || lacks_first_run {
        return None;
    }
    match (&placement.changes, placement.masters.last()) {
        (Some(changes), _) if !changes.is_empty() => {
            let since = changes.iter().filter_map(|change| change.since).max();
            Some(needing_a_run(
                placement,
                Cause::NoRunForChanges(changes.clone()),
                since,
            ))
        }
        (None, Some(latest))
            if placement.latest() != placement.goal() && !placement.is_rolled_back() =>
        {
            Some(needing_a_run(
                placement,
                Cause::NoRunForRevision(latest.key.clone()),
                latest.created,
            ))
        }
        _ => None,
    }
}

/// The overrides or the apply strategy differ from a binding's, and nothing starts a rollout for that.
pub fn bindings(placement: &PlacementFacts) -> Vec<Issue> {
    let idle = Vec::from_iter(
        placement
            .differences
            .iter()
            .filter(|difference| difference.idle.is_some()),
    );
    let Some(first) = idle.first() else {
        return Vec::new();
    };
    let lacks = Vec::from_iter(BTreeSet::from_iter(
        idle.iter().map(|difference| difference.lack.clone()),
    ));
    let clusters = Vec::from_iter(BTreeSet::from_iter(
        idle.iter().map(|difference| difference.cluster.clone()),
    ));
    let since = idle.iter().filter_map(|difference| difference.since).max();
    let cause = |idle| Cause::ClustersLack {
        clusters: clusters.clone(),
        lacks,
        idle,
    };
    let issue = if placement.is_external() {
        needing_a_run(placement, cause(first.idle), since)
    } else if is_rolling_out(placement) {
        Issue::new(State::RollingOut, cause(None), since, Advice::CheckHubAgent)
    } else {
        Issue::new(
            State::Waiting,
            cause(first.idle),
            since,
            new_revision(placement),
        )
        .lasting(true)
    };
    vec![Issue { clusters, ..issue }]
}

/// A rollout that is under way, or about to start, takes the overrides as they are now.
fn is_rolling_out(placement: &PlacementFacts) -> bool {
    let is_moving = |status: &ClusterStatus| {
        status.is_behind
            || status.held_back
            || (Stage::NotAvailable..=Stage::NotStarted).contains(&status.stage)
    };
    placement.clusters.iter().any(is_moving)
        || awaiting_a_revision(placement).is_some_and(|issue| issue.state == State::RollingOut)
}

fn new_revision(placement: &PlacementFacts) -> Remedy {
    match placement
        .goal_inputs
        .as_ref()
        .and_then(|goal| selected_in(goal).next())
    {
        Some(manifest) => HubCommand::Touch {
            object: (*manifest.id).clone(),
            now: placement.facts.now,
        }
        .into(),
        None => Advice::ChangeAnObject.into(),
    }
}

/// What the user may not read may have changed.
pub fn unreadable(placement: &PlacementFacts) -> Vec<Issue> {
    let cause = match (
        placement.selected(),
        placement.object(),
        &placement.goal_inputs,
    ) {
        _ if placement.is_goal_vouched_for => return Vec::new(),
        (Some(_), None, _) => Cause::PlacementUnreadable,
        (Some(selected), Some(object), Some(goal)) => {
            let kinds = selected.unseen(goal, &object.spec.resource_selectors);
            if kinds.is_empty() {
                return Vec::new();
            }
            Cause::KindsUnreadable(kinds.into_iter().map(String::from).collect())
        }
        _ => return Vec::new(),
    };
    vec![Issue::new(State::Degraded, cause, None, Advice::AskForRights).lasting(true)]
}
