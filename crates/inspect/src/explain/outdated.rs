//! The issues of a placement whose clusters run something else than the hub holds now.

use std::collections::BTreeSet;

use jiff::Timestamp;
use workgen_core::{EnvelopeMode, Inputs};

use crate::{
    explain::issue::{Issue, State, created},
    facts::{
        cluster::{ClusterStatus, Stage},
        placement::PlacementFacts,
        selected::{Change, selected_in},
    },
    kubefleet::snapshot::is_reserved,
    words::text::{count, some_of},
};

/// KubeFleet has made a revision of a change, or marked the latest one, within this many seconds.
const NOTICES_WITHIN: i64 = 90;
/// After the mark, its flags allow it to put the revision off for up to six minutes.
const PUTS_OFF_FOR: i64 = 420;

const CHECK_AGENT: &str = "If this lasts, check KubeFleet's hub agent.";

fn describe(changes: &[Change]) -> String {
    some_of(&changes.iter().map(Change::to_string).collect::<Vec<_>>(), 3)
}

impl PlacementFacts<'_> {
    /// `latest` is the latest revision, if that is not the goal.
    pub(crate) fn compare_objects(&self, goal: &Inputs, latest: Option<&Inputs>) -> Option<Vec<Change>> {
        // Without the placement's selectors, nothing was read, and that must not look as if all were removed.
        self.placement()?;
        let (selected, knows_flags) = (self.selected()?, self.surroundings.hub.agent_flags.is_some());
        let changes = selected.changes_from(goal, knows_flags);
        // A run that goes back on purpose is its own goal, until the hub changes again.
        let Some(run) = self.run().filter(|_| self.is_rolled_back()) else { return Some(changes) };
        let is_older_than_run = |change: &Change| change.since.is_some() && change.since < created(&run.metadata);
        let is_unchanged = selected.changes_from(latest?, knows_flags).iter().all(is_older_than_run);
        Some(if is_unchanged { Vec::new() } else { changes })
    }

    pub(crate) fn outdated_issues(&self) -> Vec<Issue> {
        // Up to v0.3.1 a run takes the latest revision as it is, so one that starts too soon ships the old objects.
        let runs_make_revisions = self.policy.hub_mode.is_none_or(|told| told.mode == EnvelopeMode::Entries);
        let of_objects = if self.is_external() && (runs_make_revisions || !self.is_latest_outdated) {
            self.objects_await_a_run()
        } else {
            self.objects_await_a_revision()
        };
        // A rollout that is under way, or about to start, takes the overrides as they are now.
        let is_awake = |status: &ClusterStatus| {
            status.is_behind || status.held_back || (Stage::NotAvailable..=Stage::NotStarted).contains(&status.stage)
        };
        let will_wake = !self.is_external()
            && (of_objects.as_ref().is_some_and(|issue| issue.state == State::RollingOut)
                || self.clusters.iter().any(is_awake));
        of_objects.into_iter().chain(self.idle_differences(will_wake)).chain(self.unseen_issue()).collect()
    }

    fn objects_await_a_revision(&self) -> Option<Issue> {
        let latest = self.masters.last()?;
        let is_within = |since: Option<Timestamp>, seconds| {
            since.is_some_and(|since| self.surroundings.seconds_since(since) <= seconds)
        };
        let Some(changes) = &self.changes else {
            // The mark stays if the change is undone, so only a recent one counts.
            let cause = "KubeFleet has seen a change on the hub, and has yet to make a revision of it";
            return is_within(latest.change_detected, NOTICES_WITHIN)
                .then(|| Issue::new(State::RollingOut, cause, latest.change_detected, CHECK_AGENT));
        };
        if changes.is_empty() || self.has_invalid_selectors() {
            return None;
        }
        let since = changes.iter().filter_map(|change| change.since).max();
        let is_dated = changes.iter().all(|change| change.since.is_some());
        let seen = if is_dated { since } else { self.selected()?.unchanged_since };
        let is_followed = !is_reserved(self.key.namespace());
        let will_come = is_followed && (seen.is_none() || is_within(seen, NOTICES_WITHIN))
            || is_within(latest.change_detected, PUTS_OFF_FOR)
            || self.stated("Scheduled").is_none();
        let changes = describe(changes);
        if will_come {
            let cause = format!("KubeFleet has yet to make a revision with {changes}");
            return Some(Issue::new(State::RollingOut, cause, since, CHECK_AGENT));
        }
        let why =
            if is_followed { "KubeFleet has not noticed" } else { "KubeFleet follows no change in this namespace" };
        // Any change of the spec makes it select the objects again, and this one has no other effect.
        let limit = self.placement()?.spec.revision_history_limit.unwrap_or(10);
        let wake = format!(
            r#"patch {} --type=merge -p '{{"spec":{{"revisionHistoryLimit":{}}}}}'"#,
            self.kubectl_arguments("resourceplacement", self.key.name()),
            if limit < 1000 { limit + 1 } else { limit - 1 }
        );
        Some(
            Issue::new(State::Waiting, format!("no revision has {changes}: {why}"), since, self.kubectl(&wake))
                .lasting(true),
        )
    }

    fn objects_await_a_run(&self) -> Option<Issue> {
        if self.run_is_starting() || self.run().is_none() && self.clusters.iter().any(|status| status.is_behind) {
            return None;
        }
        let (what, since) = match (&self.changes, self.masters.last()) {
            (Some(changes), _) if !changes.is_empty() => {
                (describe(changes), changes.iter().filter_map(|change| change.since).max())
            }
            (None, Some(latest)) if self.latest() != self.goal() && !self.is_rolled_back() => {
                (latest.key.to_string(), latest.created)
            }
            _ => return None,
        };
        let cause = format!("its strategy is External, and no update run brings {what}");
        Some(Issue::new(State::Waiting, cause, since, self.new_run()).lasting(true))
    }

    fn idle_differences(&self, will_wake: bool) -> Option<Issue> {
        let idle: Vec<_> = self.differences.iter().filter(|difference| !difference.comes_by_itself).collect();
        let first = idle.first()?;
        let what = Vec::from_iter(idle.iter().map(|difference| &difference.what).collect::<BTreeSet<_>>());
        let clusters =
            Vec::from_iter(idle.iter().map(|difference| difference.cluster.clone()).collect::<BTreeSet<_>>());
        let lack =
            format!("{} ({}) to get {}", count(clusters.len(), "cluster"), some_of(&clusters, 3), some_of(&what, 2));
        let since = idle.iter().map(|difference| difference.since).max().flatten();
        let issue = if will_wake {
            Issue::new(State::RollingOut, format!("the rollout under way is for {lack}"), since, CHECK_AGENT)
        } else if self.is_external() {
            let cause = format!("its strategy is External, and it takes an update run for {lack}");
            Issue::new(State::Waiting, cause, since, self.new_run()).lasting(true)
        } else {
            let cause = format!("it takes the next rollout for {lack}: {}", first.why_idle);
            Issue::new(State::Waiting, cause, since, self.new_revision()).lasting(true)
        };
        Some(Issue { clusters, ..issue })
    }

    /// A command that makes a revision and changes next to nothing.
    fn new_revision(&self) -> String {
        let first = self.goal_inputs.as_ref().and_then(|goal| selected_in(goal).next());
        let Some(manifest) = first else { return "Change one of the objects that it selects.".into() };
        let (object, now) = (crate::words::command::object_arguments(&manifest.id), self.surroundings.now);
        self.kubectl(&format!("annotate {object} --overwrite fleet-workgen/rollout={now:.0}"))
    }

    fn unseen_issue(&self) -> Option<Issue> {
        let selected = self.selected().filter(|_| !self.is_goal_vouched_for)?;
        let unseen = match self.placement() {
            None => "the placement".into(),
            Some(placement) => {
                let kinds = selected.unseen(self.goal_inputs.as_ref()?, &placement.spec.resource_selectors);
                Some(some_of(&Vec::from_iter(kinds), 4))
                    .filter(|kinds| !kinds.is_empty())
                    .map(|kinds| format!("its objects of kind {kinds}"))?
            }
        };
        let cause = format!("it may be out of date, since you may not read {unseen} on the hub");
        let next = "Ask for the rights to get and list them, or wait with --after-revision.";
        Some(Issue::new(State::Degraded, cause, None, next).lasting(true))
    }
}
