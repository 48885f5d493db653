//! All that is known of one placement, gathered binding by binding.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use workgen_api::rollout::{Placement, UpdateRun};
use workgen_core::{
    Inputs, Key, ObjectId, Policy, Rendering, SnapshotMeta, audit::Assessment, overrides::Override, render,
    selector::rule_matches,
};

use super::{
    cluster_status::ClusterStatus,
    surroundings::{LatestOverride, Surroundings},
};
use crate::{kinds, secrets::Secrets};

pub struct Story<'a> {
    pub key: Key,
    pub(super) surroundings: &'a Surroundings,
    pub(super) policy: &'a Policy,
    /// Oldest first.
    pub(super) masters: Vec<Arc<SnapshotMeta>>,
    /// The revision that the rollout is heading for, without overrides, if it could be read.
    pub(super) goal_inputs: Option<Inputs>,
    /// The overrides that its next rollout would list, on a cluster that one of their rules matches.
    overrides: Vec<&'a LatestOverride>,
    pub(super) clusters: Vec<ClusterStatus>,
    /// Why the next rollout will fail, with since when and where.
    pub(super) coming_failures: BTreeMap<String, (Option<Timestamp>, Vec<String>)>,
    /// The overrides that will change a cluster's manifests, and are not in its binding yet.
    pub(super) coming_overrides: BTreeMap<Key, Option<Timestamp>>,
    /// How a printed command names the hub's kubeconfig context.
    pub context: String,
}

/// KubeFleet lists no override for a cluster-scoped custom kind in an envelope, unless the hub has its CRD.
pub(super) fn is_unknown_to_hub(id: &ObjectId, is_entry: bool) -> bool {
    is_entry && id.namespace.is_empty() && !kinds::is_built_in(id)
}

impl<'a> Story<'a> {
    pub fn new(key: Key, surroundings: &'a Surroundings, policy: &'a Policy, masters: Vec<Arc<SnapshotMeta>>) -> Self {
        let (overrides, clusters, coming_failures, coming_overrides) = Default::default();
        let context = r#""$(kubectl config current-context)""#.into();
        Self {
            key,
            surroundings,
            policy,
            masters,
            goal_inputs: None,
            overrides,
            clusters,
            coming_failures,
            coming_overrides,
            context,
        }
    }

    pub(super) fn placement(&self) -> Option<&'a Placement> {
        self.surroundings.placements.get(&self.key)
    }

    /// Whether only a staged update run moves it.
    pub(super) fn is_external(&self) -> bool {
        let has_run = || self.surroundings.newest_runs.contains_key(&self.key);
        self.placement().map_or_else(has_run, |placement| placement.spec.strategy.type_ == "External")
    }

    pub(super) fn run(&self) -> Option<&'a UpdateRun> {
        self.surroundings.newest_runs.get(&self.key).filter(|_| self.is_external())
    }

    /// The master snapshot that the rollout is heading for. A run may name any revision, an older one too.
    pub fn goal(&self) -> Option<String> {
        let indices = self
            .run()
            .into_iter()
            .flat_map(|run| [&run.status.resource_snapshot_index_used, &run.spec.resource_snapshot_index]);
        let Some(index) = indices.filter_map(|index| index.parse::<i64>().ok()).next() else {
            return self.masters.last().map(|master| master.key.name().into());
        };
        let master = self.masters.iter().find(|master| master.revision().is_ok_and(|id| id.index == index));
        Some(master.map_or_else(|| format!("{}-{index}-snapshot", self.key.name()), |master| master.key.name().into()))
    }

    /// Must come before the bindings.
    pub fn set_goal_inputs(&mut self, inputs: Inputs) {
        let way = self.policy.envelope_overrides.unwrap_or_default();
        let selects = |latest: &&LatestOverride| {
            let mut manifests = inputs.bodies.iter().flat_map(|body| body.seen_by_overrides(way));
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
        if !status.unscheduled {
            status.is_behind |= self.try_next_rollout(assessment, status.is_behind).unwrap_or(false);
        }
        let position = self.clusters.partition_point(|other| other.cluster <= status.cluster);
        self.clusters.insert(position, status);
    }

    /// Renders what the binding will be given next, if that is something else. Says whether overrides alone change it.
    fn try_next_rollout(&mut self, assessment: &Assessment, is_behind: bool) -> Option<bool> {
        let (binding, cluster, goal) =
            (assessment.binding.as_ref()?, assessment.cluster.as_ref()?, self.goal_inputs.as_ref()?);
        let applies = |body: &Override| {
            body.rules().iter().any(|rule| rule_matches(rule.cluster_selector.as_ref(), &cluster.labels) != Ok(false))
        };
        let listed: Vec<_> = self.overrides.iter().filter(|latest| applies(&latest.body)).collect();
        let new: Vec<_> = listed
            .iter()
            .filter(|latest| binding.override_snapshots().all(|(_, key)| key != latest.body.key))
            .collect();
        if new.is_empty() && (!is_behind || listed.is_empty()) {
            return None;
        }
        let overrides = listed.iter().map(|latest| latest.body.clone()).collect();
        let inputs = Inputs { revision: goal.revision.clone(), bodies: goal.bodies.clone(), overrides };
        let next = render(binding, &inputs, cluster, self.policy, &());
        if let Err(failure) = &next.works {
            let since = new.iter().filter_map(|latest| latest.since).max().or(goal.revision.parts[0].meta.created);
            self.coming_failures
                .entry(failure.message.clone())
                .or_insert((since, Vec::new()))
                .1
                .push(cluster.name.clone());
            return None;
        }
        let contents = |rendering: &Rendering| {
            rendering.works.as_ref().ok().map(|works| works.iter().map(|work| work.content).collect::<Vec<_>>())
        };
        // A run brings the overrides that there were when it began, and no later ones.
        let will_come = !self.is_external()
            || new.iter().any(|latest| latest.since <= self.run().and_then(|run| super::issue::created(&run.metadata)));
        let differs = will_come && !is_behind && contents(assessment.rendering.as_ref()?) != contents(&next);
        self.coming_overrides
            .extend(new.iter().filter(|_| differs).map(|latest| (latest.body.key.clone(), latest.since)));
        Some(differs)
    }
}
