//! Staged update runs, which alone move a placement whose strategy is External.

use std::collections::{BTreeMap, BTreeSet};

use workgen_api::rollout::{ApprovalRequest, StageStatus, StageTask, UpdateRun};
use workgen_api::{ApplyStrategy, Condition};
use workgen_core::Key;

use super::conditions::{affirmed, denied};

/// One placement's runs, the oldest first.
#[derive(Clone, Copy)]
pub struct Runs<'a>(pub &'a [UpdateRun]);

impl<'a> Runs<'a> {
    /// The newest run that has moved something, or may yet.
    pub fn current(self) -> Option<&'a UpdateRun> {
        self.0.iter().rfind(|run| !failed_to_initialize(run))
    }

    /// The newest run of all, if it has failed to initialize.
    pub fn misfired(self) -> Option<&'a UpdateRun> {
        self.0.last().filter(|run| failed_to_initialize(run))
    }

    fn live(self) -> Option<&'a UpdateRun> {
        self.current().filter(|run| is_live(run))
    }

    /// A run takes the revision, the overrides and the apply strategy as they are when it initializes.
    pub fn is_starting(self) -> bool {
        self.current()
            .is_some_and(|run| affirmed(&run.status.conditions, "Initialized").is_none())
    }

    /// The index of the revision that the current run ships, once that is known.
    pub fn revision_index(self) -> Option<i64> {
        let run = self.current()?;
        let used = run.status.resource_snapshot_index_used.parse();
        used.or_else(|_| run.spec.resource_snapshot_index.parse())
            .ok()
    }

    pub fn bring_strategy(self, wanted: &ApplyStrategy) -> bool {
        let has_it = |run: &UpdateRun| {
            ApplyStrategy::in_effect(run.status.applied_strategy.as_ref()) == *wanted
        };
        self.is_starting() || self.live().is_some_and(has_it)
    }

    pub fn bring_overrides(self, cluster: &str, wanted: &BTreeSet<Key>) -> bool {
        let stages = self
            .live()
            .into_iter()
            .flat_map(|run| &run.status.stages_status);
        let mut clusters = stages.flat_map(|stage| &stage.clusters);
        let listed = clusters
            .find(|listed| listed.cluster_name == cluster)
            .map(|listed| {
                let cluster_scoped = listed
                    .cluster_resource_override_snapshots
                    .iter()
                    .map(|name| Key::new("", name));
                let namespaced = listed.resource_override_snapshots.iter();
                cluster_scoped
                    .chain(namespaced.map(|named| Key::new(&named.namespace, &named.name)))
                    .collect()
            });
        self.is_starting() || listed.as_ref() == Some(wanted)
    }

    pub fn stage_of(self, cluster: &str) -> Option<&'a str> {
        let has_it = |stage: &&StageStatus| {
            stage
                .clusters
                .iter()
                .any(|listed| listed.cluster_name == cluster)
        };
        Some(
            &self
                .current()?
                .status
                .stages_status
                .iter()
                .find(has_it)?
                .stage_name,
        )
    }
}

fn failed_to_initialize(run: &UpdateRun) -> bool {
    denied(&run.status.conditions, "Initialized").is_some()
}

pub fn success(run: &UpdateRun) -> Option<&Condition> {
    affirmed(&run.status.conditions, "Succeeded")
}

pub fn failure(run: &UpdateRun) -> Option<&Condition> {
    denied(&run.status.conditions, "Initialized")
        .or_else(|| denied(&run.status.conditions, "Succeeded"))
}

pub fn is_live(run: &UpdateRun) -> bool {
    success(run).is_none() && failure(run).is_none()
}

pub fn is_stopped(run: &UpdateRun) -> bool {
    run.spec.state == "Stop"
}

/// It waits for a person to start it.
pub fn is_halted(run: &UpdateRun) -> bool {
    is_live(run) && (is_stopped(run) || run.spec.state == "Initialize")
}

/// The first stage that has not succeeded.
pub fn current_stage(run: &UpdateRun) -> Option<&StageStatus> {
    if success(run).is_some() {
        return None;
    }
    run.status
        .stages_status
        .iter()
        .find(|stage| affirmed(&stage.conditions, "Succeeded").is_none())
}

pub struct PendingApproval<'a> {
    pub task: &'a StageTask,
    pub is_before_stage: bool,
    /// The request, if someone has approved it in a way that KubeFleet ignores.
    pub ignored: Option<&'a ApprovalRequest>,
}

pub fn pending_approval<'a>(
    run: &'a UpdateRun,
    requests: &'a BTreeMap<Key, ApprovalRequest>,
) -> Option<PendingApproval<'a>> {
    let stage = current_stage(run)?;
    let before = stage
        .before_stage_task_status
        .iter()
        .map(|task| (task, true));
    let after = stage
        .after_stage_task_status
        .iter()
        .map(|task| (task, false));
    before.chain(after).find_map(|(task, is_before_stage)| {
        let is_requested = affirmed(&task.conditions, "ApprovalRequestCreated").is_some();
        if !is_requested || affirmed(&task.conditions, "Approved").is_some() {
            return None;
        }
        let request = requests.get(&Key::new(
            &run.metadata.namespace,
            &task.approval_request_name,
        ));
        match request
            .and_then(|request| Some((request, affirmed(&request.status.conditions, "Approved")?)))
        {
            // An approval counts only if it names the generation of its request.
            Some((request, given)) if given.verdict_at(request.metadata.generation).is_some() => {
                None
            }
            approved => Some(PendingApproval {
                task,
                is_before_stage,
                ignored: approved.map(|(request, _)| request),
            }),
        }
    })
}
