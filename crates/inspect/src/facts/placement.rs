//! All that is known of one placement, gathered binding by binding.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use workgen_api::rollout::Placement;
use workgen_core::{Inputs, Key, ObjectId, Policy, SnapshotMeta, audit::Assessment};

use crate::{
    facts::{
        Facts, LatestOverride,
        cluster::ClusterStatus,
        difference::Difference,
        selected::{Change, Selected},
    },
    kinds,
    secrets::Secrets,
};

pub struct PlacementFacts<'a> {
    pub key: Key,
    pub(crate) surroundings: &'a Facts,
    pub(crate) policy: &'a Policy,
    /// Oldest first.
    pub(crate) masters: Vec<Arc<SnapshotMeta>>,
    /// The revision that the rollout is heading for, without overrides, if it could be read.
    pub(crate) goal_inputs: Option<Inputs>,
    /// How the hub's objects differ from that revision. `None` if they were not compared.
    pub(crate) changes: Option<Vec<Change>>,
    /// The hub's objects differ from the latest revision too.
    pub(crate) is_latest_outdated: bool,
    /// The overrides that its next rollout would list, on a cluster that one of their rules matches.
    pub(crate) overrides: Vec<&'a LatestOverride>,
    pub(crate) clusters: Vec<ClusterStatus>,
    /// Why the next rollout will fail, with since when and where.
    pub(crate) coming_failures: BTreeMap<String, (Option<Timestamp>, Vec<String>)>,
    /// What the hub now holds for a cluster, and its binding lacks.
    pub(crate) differences: Vec<Difference>,
    /// The user knows that the goal is the revision with their change.
    pub is_goal_vouched_for: bool,
}

/// KubeFleet lists no override for a cluster-scoped custom kind in an envelope, unless the hub has its CRD.
pub(crate) fn is_unknown_to_hub(id: &ObjectId, is_entry: bool) -> bool {
    is_entry && id.namespace.is_empty() && !kinds::is_built_in(id)
}

impl<'a> PlacementFacts<'a> {
    pub fn new(key: Key, surroundings: &'a Facts, policy: &'a Policy, masters: Vec<Arc<SnapshotMeta>>) -> Self {
        Self {
            key,
            surroundings,
            policy,
            masters,
            goal_inputs: None,
            changes: None,
            is_latest_outdated: false,
            overrides: Vec::new(),
            clusters: Vec::new(),
            coming_failures: BTreeMap::new(),
            differences: Vec::new(),
            is_goal_vouched_for: false,
        }
    }

    pub(crate) fn selected(&self) -> Option<&'a Selected> {
        self.surroundings.selected.get(&self.key)
    }

    pub(crate) fn spec_changed(&self) -> Option<Timestamp> {
        self.surroundings.spec_changes.get(&self.key).copied()
    }

    /// An object in the placement's scope, as kubectl's arguments. `kind` has no "cluster" before it.
    pub(crate) fn kubectl_arguments(&self, kind: &str, name: &str) -> String {
        crate::words::command::fleet_arguments(kind, &Key::new(self.key.namespace(), name))
    }

    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        self.surroundings.access.kubectl(arguments)
    }

    pub(crate) fn placement(&self) -> Option<&'a Placement> {
        self.surroundings.placements.get(&self.key)
    }

    /// Whether only a staged update run moves it.
    pub(crate) fn is_external(&self) -> bool {
        let has_run = || self.surroundings.runs.contains_key(&self.key);
        self.placement().map_or_else(has_run, |placement| placement.spec.strategy.type_ == "External")
    }

    /// The master snapshot that the rollout is heading for. A run may name any revision, an older one too.
    pub fn goal(&self) -> Option<String> {
        let indices = self
            .run()
            .into_iter()
            .flat_map(|run| [&run.status.resource_snapshot_index_used, &run.spec.resource_snapshot_index]);
        let Some(index) = indices.filter_map(|index| index.parse::<i64>().ok()).next() else {
            return self.latest();
        };
        let master = self.masters.iter().find(|master| master.revision().is_ok_and(|id| id.index == index));
        Some(master.map_or_else(|| format!("{}-{index}-snapshot", self.key.name()), |master| master.key.name().into()))
    }

    pub fn latest(&self) -> Option<String> {
        self.masters.last().map(|master| master.key.name().into())
    }

    /// Must come before the bindings.
    pub fn set_revisions(&mut self, inputs: Inputs, latest: Option<&Inputs>) {
        self.changes = self.compare_objects(&inputs, latest);
        let knows_flags = self.surroundings.hub.agent_flags.is_some();
        self.is_latest_outdated = self.changes.as_ref().is_some_and(|changes| !changes.is_empty())
            && self
                .selected()
                .is_some_and(|selected| !selected.changes_from(latest.unwrap_or(&inputs), knows_flags).is_empty());
        let mode = self.policy.envelope_mode().mode;
        let selects = |latest: &&LatestOverride| {
            let mut manifests = inputs.bodies.iter().flat_map(|body| body.seen_by_overrides(mode));
            latest.body.is_for(&self.key)
                && manifests.any(|(manifest, is_entry)| {
                    !is_unknown_to_hub(&manifest.id, is_entry) && latest.body.times_selected(&manifest.id) > 0
                })
        };
        self.overrides = self.surroundings.overrides.values().filter(selects).collect();
        self.overrides.sort_by_key(|latest| (latest.body.key.namespace(), latest.body.key.name()));
        self.goal_inputs = Some(inputs);
    }

    pub fn add_binding(&mut self, key: &Key, assessment: &Assessment, is_first_hand: bool, secrets: Secrets) {
        let mut status = ClusterStatus::new(key, assessment, is_first_hand, secrets);
        status.is_behind = self.goal().is_some_and(|goal| goal != status.revision);
        let own_revision = self.masters.iter().find(|master| master.key.name() == status.revision);
        if !status.stage.is_done() {
            // A condition that stays True, or False, over a new revision keeps its old time.
            status.since = status.since.max(own_revision.and_then(|master| master.created));
        }
        if status.is_behind {
            status.held_since = status.held_since.max(self.masters.last().and_then(|master| master.created));
        }
        if !status.unscheduled {
            let differences = self.differences_on(assessment, status.is_behind);
            status.is_behind |= differences.iter().any(|difference| difference.comes_by_itself);
            status.is_outdated =
                !differences.is_empty() || self.changes.as_ref().is_some_and(|changes| !changes.is_empty());
            self.differences.extend(differences);
        }
        let position = self.clusters.partition_point(|other| other.cluster <= status.cluster);
        self.clusters.insert(position, status);
    }
}
