//! All that is known of one placement, gathered binding by binding.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use workgen_api::{Condition, rollout::Placement};
use workgen_core::hand_over::{Phase, Progress};
use workgen_core::{Inputs, Key, Policy, SnapshotMeta, Work, audit::Assessment};

use super::cluster::{ClusterStatus, Stage};
use super::difference::{self, Difference};
use super::selected::{Change, Selected};
use super::{Facts, LatestOverride};
use crate::kubefleet::conditions::{created, find};
use crate::kubefleet::{overrides, runs::Runs, scheduling};
use crate::{kinds, secrets::Secrets};

pub struct PlacementFacts<'a> {
    pub key: Key,
    pub(crate) facts: &'a Facts,
    pub(crate) policy: &'a Policy,
    /// The oldest first.
    pub(crate) masters: Vec<Arc<SnapshotMeta>>,
    /// The revision that the rollout is heading for, without overrides, if it could be read.
    pub(crate) goal_inputs: Option<Inputs>,
    /// How the hub's objects differ from that revision. `None` if they were not compared.
    pub(crate) changes: Option<Vec<Change>>,
    /// The hub's objects differ from the latest revision too.
    pub(crate) is_latest_outdated: bool,
    /// The overrides that its next rollout would list, on a cluster that one of their rules matches.
    pub(crate) overrides: Vec<&'a LatestOverride>,
    /// By the cluster's name.
    pub(crate) clusters: Vec<ClusterStatus>,
    /// By why the next rollout will fail.
    pub(crate) coming_failures: BTreeMap<String, ComingFailure>,
    /// What the hub now holds for a cluster, and its binding lacks.
    pub(crate) differences: Vec<Difference>,
    /// The clusters that have a terminating Work of it, and so still run that Work's objects.
    pub(crate) uncleared: BTreeSet<String>,
    /// The user knows that the goal is the revision with their change.
    pub is_goal_vouched_for: bool,
}

pub(crate) struct ComingFailure {
    pub since: Option<Timestamp>,
    pub clusters: Vec<String>,
}

/// What is known.
impl<'a> PlacementFacts<'a> {
    pub(crate) fn object(&self) -> Option<&'a Placement> {
        self.facts.placements.get(&self.key)
    }

    pub(crate) fn selected(&self) -> Option<&'a Selected> {
        self.facts.selected.get(&self.key)
    }

    pub(crate) fn spec_changed(&self) -> Option<Timestamp> {
        self.facts.spec_changes.get(&self.key).copied()
    }

    /// The placement's own condition, if it is for its current generation.
    pub(crate) fn stated(&self, type_: &str) -> Option<&'a Condition> {
        let placement = self.object()?;
        let stated = find(&placement.status.conditions, type_)?;
        (stated.observed_generation == Some(placement.metadata.generation)).then_some(stated)
    }

    /// How many clusters its policy asks for, unless that is all that match.
    pub(crate) fn target(&self) -> Option<usize> {
        scheduling::target(&self.object()?.spec.policy)
    }

    /// Whether only a staged update run moves it.
    pub(crate) fn is_external(&self) -> bool {
        match self.object() {
            Some(placement) => placement.spec.strategy.type_ == "External",
            None => self.facts.runs.contains_key(&self.key),
        }
    }

    pub(crate) fn runs(&self) -> Runs<'a> {
        match self.facts.runs.get(&self.key) {
            Some(runs) if self.is_external() => Runs(runs),
            _ => Runs(&[]),
        }
    }

    /// The master snapshot that the rollout is heading for. A run may name any revision, an older one too.
    pub fn goal(&self) -> Option<String> {
        let Some(index) = self.runs().revision_index() else {
            return self.latest();
        };
        let master = self
            .masters
            .iter()
            .find(|master| master.revision().is_ok_and(|id| id.index == index));
        Some(master.map_or_else(
            || format!("{}-{index}-snapshot", self.key.name()),
            |master| master.key.name().into(),
        ))
    }

    pub fn latest(&self) -> Option<String> {
        self.masters.last().map(|master| master.key.name().into())
    }

    pub(crate) fn last_revised(&self) -> Option<Timestamp> {
        self.masters.last()?.created
    }

    /// Whether the run names an older revision than the latest, which was there before it.
    pub(crate) fn is_rolled_back(&self) -> bool {
        self.runs().current().is_some_and(|run| {
            !run.spec.resource_snapshot_index.is_empty()
                && !self.masters.is_empty()
                && self.goal() != self.latest()
                && self.last_revised() <= created(&run.metadata)
        })
    }

    pub(crate) fn has_changes(&self) -> bool {
        self.changes
            .as_ref()
            .is_some_and(|changes| !changes.is_empty())
    }

    /// The clusters that are to keep the placement. What fails on the others holds nothing up.
    pub(crate) fn staying(&self) -> impl Iterator<Item = &ClusterStatus> {
        self.clusters
            .iter()
            .filter(|status| !status.unscheduled && !self.facts.is_leaving(&status.cluster))
    }

    /// Beside a binding that is on its way out, there may be a new one.
    pub fn status_on(&self, cluster: &str) -> Option<&ClusterStatus> {
        let on_it = self
            .clusters
            .iter()
            .filter(|status| status.cluster == cluster);
        on_it.min_by_key(|status| (status.stage == Stage::Deleting, status.unscheduled))
    }
}

/// Gathering it.
impl<'a> PlacementFacts<'a> {
    pub fn new(
        key: Key,
        facts: &'a Facts,
        policy: &'a Policy,
        masters: Vec<Arc<SnapshotMeta>>,
    ) -> Self {
        Self {
            key,
            facts,
            policy,
            masters,
            goal_inputs: None,
            changes: None,
            is_latest_outdated: false,
            overrides: Vec::new(),
            clusters: Vec::new(),
            coming_failures: BTreeMap::new(),
            differences: Vec::new(),
            uncleared: BTreeSet::new(),
            is_goal_vouched_for: false,
        }
    }

    /// Must come before the bindings. `latest` is the latest revision, if that is not the goal.
    pub fn set_revisions(&mut self, goal: Inputs, latest: Option<&Inputs>) {
        self.compare_objects(&goal, latest);
        let mode = self.policy.envelope_mode().mode;
        let selects = |latest: &&LatestOverride| {
            let mut manifests = goal
                .bodies
                .iter()
                .flat_map(|body| body.seen_by_overrides(mode));
            latest.body.is_for(&self.key)
                && manifests.any(|(manifest, is_entry)| {
                    overrides::can_select(&manifest.id, is_entry, kinds::is_built_in)
                        && latest.body.times_selected(&manifest.id) > 0
                })
        };
        self.overrides = self.facts.overrides.values().filter(selects).collect();
        self.overrides
            .sort_by_cached_key(|latest| overrides::listing_order(&latest.body));
        self.goal_inputs = Some(goal);
    }

    fn compare_objects(&mut self, goal: &Inputs, latest: Option<&Inputs>) {
        // Without the placement's selectors, nothing was read, and that must not look as if all were removed.
        let Some((_, selected)) = self.object().zip(self.selected()) else {
            return;
        };
        let knows_flags = self.facts.hub.agent_flags.is_some();
        let mut from_goal = selected.changes_from(goal, knows_flags);
        let from_latest = latest.map_or_else(
            || from_goal.clone(),
            |latest| selected.changes_from(latest, knows_flags),
        );
        // A run that goes back on purpose is its own goal, until the hub changes again.
        if let Some(run) = self.runs().current()
            && self.is_rolled_back()
        {
            if latest.is_none() {
                return;
            }
            if from_latest
                .iter()
                .all(|change| change.since.is_some() && change.since < created(&run.metadata))
            {
                from_goal.clear();
            }
        }
        self.is_latest_outdated = !from_latest.is_empty();
        self.changes = Some(from_goal);
    }

    pub fn add_binding(&mut self, key: &Key, assessment: &Assessment, secrets: Secrets) {
        let mut status = ClusterStatus::new(key, assessment, self.facts, secrets);
        status.is_behind = self.goal().is_some_and(|goal| goal != status.revision);
        if !status.stage.is_done() {
            // A condition that stays True, or False, over a new revision keeps its old time.
            let own_revision = self
                .masters
                .iter()
                .find(|master| master.key.name() == status.revision);
            status.since = status
                .since
                .max(own_revision.and_then(|master| master.created));
        }
        if status.is_behind {
            status.held_since = status.held_since.max(self.last_revised());
        }
        if !status.unscheduled {
            let differences = difference::find(self, assessment, status.is_behind);
            status.is_behind |= differences
                .iter()
                .any(|difference| difference.idle.is_none());
            status.is_outdated = !differences.is_empty() || self.has_changes();
            self.differences.extend(differences);
        }
        self.add_works(&assessment.works, &assessment.departures);
        let position = self
            .clusters
            .partition_point(|other| other.cluster <= status.cluster);
        self.clusters.insert(position, status);
    }

    /// A binding may go before its Works do, so these need not have one.
    pub fn add_works(&mut self, works: &[Arc<Work>], departures: &[Progress]) {
        let trimming = departures
            .iter()
            .filter(|departure| departure.phase == Phase::Trimming);
        self.uncleared
            .extend(trimming.map(|departure| departure.cluster().to_owned()));
        let terminating = works
            .iter()
            .filter(|work| work.terminating && work.hand_over.is_none());
        self.uncleared
            .extend(terminating.map(|work| work.cluster().to_owned()));
    }
}
