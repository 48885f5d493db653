//! A rollout under the External strategy, which only a staged update run moves.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;
use workgen_api::{
    ApplyStrategy, ConditionStatus, PLACEMENT_GROUP, VERSION,
    rollout::{StageStatus, StageTask, UpdateRun},
};
use workgen_core::{EnvelopeMode, Key};

use crate::{
    explain::issue::{Issue, State, changed, created, find},
    facts::placement::PlacementFacts,
    words::text::count,
};

#[derive(Clone, Serialize)]
pub struct RunReport {
    pub name: String,
    /// The first stage that has not succeeded.
    pub stage: Option<String>,
    /// The approval request that it waits for.
    pub approval: Option<String>,
    /// It waits for an approval, or to be started.
    #[serde(rename = "waitsForPerson")]
    pub waits_for_person: bool,
}

fn is(conditions: &[workgen_api::Condition], type_: &str, status: ConditionStatus) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == status)
}

fn current_stage(run: &UpdateRun) -> Option<&StageStatus> {
    let mut stages =
        run.status.stages_status.iter().filter(|_| !is(&run.status.conditions, "Succeeded", ConditionStatus::True));
    stages.find(|stage| !is(&stage.conditions, "Succeeded", ConditionStatus::True))
}

fn failed_to_start(run: &UpdateRun) -> bool {
    is(&run.status.conditions, "Initialized", ConditionStatus::False)
}

fn is_live(run: &UpdateRun) -> bool {
    find(&run.status.conditions, "Succeeded").is_none_or(|succeeded| succeeded.status == ConditionStatus::Unknown)
}

fn is_halted(run: &UpdateRun) -> bool {
    is_live(run) && ["Initialize", "Stop"].contains(&run.spec.state.as_str())
}

impl<'a> PlacementFacts<'a> {
    fn runs(&self) -> &'a [UpdateRun] {
        self.surroundings.runs.get(&self.key).filter(|_| self.is_external()).map_or(&[], Vec::as_slice)
    }

    /// The newest run that has moved something, or may yet.
    pub(crate) fn run(&self) -> Option<&'a UpdateRun> {
        self.runs().iter().rfind(|run| !failed_to_start(run))
    }

    /// The newest run of all, if it has failed to initialize.
    pub(crate) fn misfired_run(&self) -> Option<&'a UpdateRun> {
        self.runs().last().filter(|run| failed_to_start(run))
    }

    /// A run takes the revision, the overrides and the apply strategy as they are when it initializes.
    pub(crate) fn run_is_starting(&self) -> bool {
        self.run().is_some_and(|run| !is(&run.status.conditions, "Initialized", ConditionStatus::True))
    }

    pub(crate) fn run_brings_strategy(&self, wanted: &ApplyStrategy) -> bool {
        let has_it =
            |run: &UpdateRun| is_live(run) && ApplyStrategy::in_effect(run.status.applied_strategy.as_ref()) == *wanted;
        self.run_is_starting() || self.run().is_some_and(has_it)
    }

    pub(crate) fn run_brings_overrides(&self, cluster: &str, wanted: &BTreeSet<Key>) -> bool {
        let stages = self.run().filter(|run| is_live(run)).into_iter().flat_map(|run| &run.status.stages_status);
        let has_them =
            stages.flat_map(|stage| &stage.clusters).filter(|listed| listed.cluster_name == cluster).any(|listed| {
                let cluster_scoped = listed.cluster_resource_override_snapshots.iter().map(|name| Key::new("", name));
                let namespaced =
                    listed.resource_override_snapshots.iter().map(|named| Key::new(&named.namespace, &named.name));
                cluster_scoped.chain(namespaced).collect::<BTreeSet<_>>() == *wanted
            });
        self.run_is_starting() || has_them
    }

    /// Whether the run names an older revision than the latest, which was there before it.
    pub(crate) fn is_rolled_back(&self) -> bool {
        self.run().zip(self.masters.last()).is_some_and(|(run, latest)| {
            !run.spec.resource_snapshot_index.is_empty()
                && self.goal() != self.latest()
                && latest.created <= created(&run.metadata)
        })
    }

    /// The command that starts a run as the last one was, or words if there has been none.
    pub(crate) fn new_run(&self) -> String {
        let kind = if self.key.is_namespaced() { "StagedUpdateRun" } else { "ClusterStagedUpdateRun" };
        let Some(last) = self.run() else { return format!("Create a {kind} for the placement {}.", self.key.name()) };
        let mut run = json!({
            "apiVersion": format!("{PLACEMENT_GROUP}/{VERSION}"),
            "kind": kind,
            "metadata": {"generateName": format!("{}-", self.key.name())},
            "spec": {
                "placementName": self.key.name(),
                "stagedRolloutStrategyName": last.spec.staged_rollout_strategy_name,
                "state": "Run",
            },
        });
        if self.key.is_namespaced() {
            run["metadata"]["namespace"] = self.key.namespace().into();
        }
        format!("echo '{}' | {}", run.to_string().replace('\'', ""), self.kubectl("create -f -"))
    }

    /// KubeFleet's plugin spelled its flag otherwise up to v0.3.1, which is also when overrides saw the wrapper.
    fn approval_command(&self, request: &str) -> String {
        let (kind, scope) = match self.key.namespace() {
            "" => ("cluster", String::new()),
            namespace => ("", format!(" -n {namespace}")),
        };
        let with = |flag| {
            self.surroundings
                .access
                .fleet_plugin(&format!("approve {kind}approvalrequest --name {request}{scope}"), flag)
        };
        match self.policy.hub_mode.map(|told| told.mode) {
            Some(EnvelopeMode::Wrapper) => with("--hubClusterContext"),
            Some(EnvelopeMode::Entries) => with("--hub-cluster-context"),
            None => format!("{} || {}", with("--hub-cluster-context"), with("--hubClusterContext")),
        }
    }

    fn failure(&self, run: &UpdateRun) -> Option<Issue> {
        let mut conditions =
            ["Initialized", "Succeeded"].into_iter().filter_map(|type_| find(&run.status.conditions, type_));
        let stated = conditions.find(|stated| stated.status == ConditionStatus::False)?;
        let why = stated.message.rsplit("client error: ").next().unwrap_or("");
        let cause = format!("the update run {} failed for good: {why}", run.metadata.name);
        let next = "Remove the cause, and create another run. A failed run never resumes.";
        Some(Issue::new(State::Failed, cause, changed(stated), next))
    }

    /// A run that never started matters while what it was for has not been done by another.
    pub(crate) fn misfire_issue(&self, is_all_current: bool) -> Option<Issue> {
        let misfired = self.misfired_run()?;
        let failure = self.failure(misfired)?;
        let index = &misfired.spec.resource_snapshot_index;
        match self.run() {
            Some(run) if is_live(run) => Some(Issue { state: State::Degraded, lasting: false, ..failure }),
            Some(run) if is_all_current && (index.is_empty() || *index == run.status.resource_snapshot_index_used) => {
                None
            }
            _ => Some(failure),
        }
    }

    /// With whether it comes before the stage or after it.
    fn pending_approval<'s>(&self, stage: &'s StageStatus) -> Option<(&'static str, &'s StageTask)> {
        let tasks = stage.before_stage_task_status.iter().map(|task| ("before", task));
        tasks.chain(stage.after_stage_task_status.iter().map(|task| ("after", task))).find(|(_, task)| {
            let request = self.surroundings.approvals.get(&Key::new(self.key.namespace(), &task.approval_request_name));
            let is_granted =
                request.is_some_and(|request| is(&request.status.conditions, "Approved", ConditionStatus::True));
            is(&task.conditions, "ApprovalRequestCreated", ConditionStatus::True)
                && !is(&task.conditions, "Approved", ConditionStatus::True)
                && !is_granted
        })
    }

    pub(crate) fn run_report(&self) -> Option<RunReport> {
        let (run, stage) = self.run().map(|run| (run, current_stage(run)))?;
        let approval =
            stage.and_then(|stage| self.pending_approval(stage)).map(|(_, task)| task.approval_request_name.clone());
        Some(RunReport {
            name: run.metadata.name.clone(),
            stage: stage.map(|stage| stage.stage_name.clone()),
            waits_for_person: is_live(run) && approval.is_some() || is_halted(run),
            approval,
        })
    }

    pub(crate) fn stage_of(&self, cluster: &str) -> Option<&str> {
        let mut stages = self.run()?.status.stages_status.iter();
        stages
            .find(|stage| stage.clusters.iter().any(|listed| listed.cluster_name == cluster))
            .map(|stage| stage.stage_name.as_str())
    }

    /// `behind` is how many clusters have yet to be updated or removed.
    pub(crate) fn staged_issue(&self, behind: usize) -> Option<Issue> {
        let latest = self.masters.last();
        let Some(run) = self.run() else {
            let since = latest
                .and_then(|master| master.created)
                .or(self.placement().and_then(|placement| created(&placement.metadata)));
            let seen = if self.surroundings.has_read("StagedUpdateRun") {
                "no staged update run names it"
            } else {
                "no staged update run was seen"
            };
            let cause =
                format!("its strategy is External and {seen}, so nothing moves on {}", count(behind, "cluster"));
            let is_new = behind > 0 && self.misfired_run().is_none();
            return is_new.then(|| Issue::new(State::Waiting, cause, since, self.new_run()).lasting(true));
        };
        let (name, conditions, stage) = (&run.metadata.name, &run.status.conditions, current_stage(run));
        if let Some(failure) = self.failure(run) {
            return Some(failure);
        }
        if let Some(succeeded) = find(conditions, "Succeeded").filter(|stated| stated.status == ConditionStatus::True) {
            let cause = format!("the update run {name} has ended, and left out {}", count(behind, "cluster"));
            return (behind > 0)
                .then(|| Issue::new(State::Waiting, cause, changed(succeeded), self.new_run()).lasting(true));
        }
        let progressing = find(conditions, "Progressing");
        let since = progressing.and_then(changed).or(created(&run.metadata));
        let at = stage.map(|stage| format!(" stage {}", stage.stage_name)).unwrap_or_else(|| " its end".into());
        if is_halted(run) {
            let cause = format!(
                "the update run {name} {} at{at}",
                if run.spec.state == "Stop" { "is stopped" } else { "has not been started, and is" }
            );
            let run = self.kubectl_arguments("stagedupdaterun", name);
            let start = self.kubectl(&format!(r#"patch {run} --type=merge -p '{{"spec":{{"state":"Run"}}}}'"#));
            return Some(Issue::new(State::Waiting, cause, since, start));
        }
        if let Some((when, task)) = stage.and_then(|stage| self.pending_approval(stage)) {
            let request = &task.approval_request_name;
            let cause = format!("the update run {name} waits for the approval {request}, {when}{at}");
            let approve = self.approval_command(request);
            return Some(Issue::new(State::Waiting, cause, task.conditions.first().and_then(changed), approve));
        }
        let pause = progressing
            .filter(|stated| stated.status == ConditionStatus::False)
            .map(|stated| format!(": {}", stated.message))
            .unwrap_or_default();
        Some(Issue::new(
            State::RollingOut,
            format!("the update run {name} is at{at}{pause}"),
            since,
            "Wait for the run.",
        ))
    }
}
