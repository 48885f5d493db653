//! A rollout under the External strategy, which only a staged update run moves.

use serde::Serialize;
use workgen_api::{
    ConditionStatus,
    rollout::{StageStatus, StageTask, UpdateRun},
};
use workgen_core::Key;

use super::{
    issue::{Issue, State, changed, created, find},
    story::Story,
};
use crate::text::count;

#[derive(Clone, Serialize)]
pub struct RunReport {
    pub name: String,
    /// The first stage that has not succeeded.
    pub stage: Option<String>,
    /// The approval request that it waits for.
    pub approval: Option<String>,
}

fn is(conditions: &[workgen_api::Condition], type_: &str, status: ConditionStatus) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == status)
}

fn current_stage(run: &UpdateRun) -> Option<&StageStatus> {
    let mut stages =
        run.status.stages_status.iter().filter(|_| !is(&run.status.conditions, "Succeeded", ConditionStatus::True));
    stages.find(|stage| !is(&stage.conditions, "Succeeded", ConditionStatus::True))
}

impl Story<'_> {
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

    pub(super) fn run_report(&self) -> Option<RunReport> {
        let (run, stage) = self.run().map(|run| (run, current_stage(run)))?;
        let approval =
            stage.and_then(|stage| self.pending_approval(stage)).map(|(_, task)| task.approval_request_name.clone());
        Some(RunReport {
            name: run.metadata.name.clone(),
            stage: stage.map(|stage| stage.stage_name.clone()),
            approval,
        })
    }

    pub(super) fn stage_of(&self, cluster: &str) -> Option<&str> {
        let mut stages = self.run()?.status.stages_status.iter();
        stages
            .find(|stage| stage.clusters.iter().any(|listed| listed.cluster_name == cluster))
            .map(|stage| stage.stage_name.as_str())
    }

    /// `behind` is how many clusters have yet to be updated or removed.
    pub(super) fn staged_issue(&self, behind: usize) -> Option<Issue> {
        let (kind, scope) = if self.key.is_namespaced() {
            ("", format!(" -n {}", self.key.namespace()))
        } else {
            ("cluster", String::new())
        };
        let new_run = format!(
            "Create a {}StagedUpdateRun for the placement {}.",
            if kind.is_empty() { "" } else { "Cluster" },
            self.key.name()
        );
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
            return (behind > 0).then(|| Issue::new(State::Waiting, cause, since, new_run));
        };
        let (name, conditions, stage) = (&run.metadata.name, &run.status.conditions, current_stage(run));
        let failure = ["Initialized", "Succeeded"]
            .into_iter()
            .filter_map(|type_| find(conditions, type_))
            .find(|stated| stated.status == ConditionStatus::False);
        if let Some(stated) = failure {
            let cause = format!(
                "the update run {name} failed for good: {}",
                stated.message.rsplit("client error: ").next().unwrap_or("")
            );
            return Some(Issue::new(
                State::Failed,
                cause,
                changed(stated),
                format!("Remove the cause. A failed run never resumes. {new_run}"),
            ));
        }
        if let Some(succeeded) = find(conditions, "Succeeded").filter(|stated| stated.status == ConditionStatus::True) {
            let is_unnamed = |master: &&std::sync::Arc<workgen_core::SnapshotMeta>| {
                Some(master.key.name()) != self.goal().as_deref() && master.created > created(&run.metadata)
            };
            return match latest.filter(is_unnamed) {
                Some(master) => Some(Issue::new(
                    State::Waiting,
                    format!("{} is newer than the last update run, {name}", master.key),
                    master.created,
                    new_run,
                )),
                None => (behind > 0).then(|| {
                    Issue::new(
                        State::Waiting,
                        format!("the update run {name} has ended, and left out {}", count(behind, "cluster")),
                        changed(succeeded),
                        new_run,
                    )
                }),
            };
        }
        let progressing = find(conditions, "Progressing");
        let since = progressing.and_then(changed).or(created(&run.metadata));
        let at = stage.map(|stage| format!(" stage {}", stage.stage_name)).unwrap_or_else(|| " its end".into());
        if ["Initialize", "Stop"].contains(&run.spec.state.as_str()) {
            let cause = format!(
                "the update run {name} {} at{at}",
                if run.spec.state == "Stop" { "is stopped" } else { "has not been started, and is" }
            );
            let start = format!(
                r#"kubectl patch {kind}stagedupdateruns.v1beta1.placement.kubernetes-fleet.io {name}{scope} --type=merge -p '{{"spec":{{"state":"Run"}}}}'"#
            );
            return Some(Issue::new(State::Waiting, cause, since, start));
        }
        if let Some((when, task)) = stage.and_then(|stage| self.pending_approval(stage)) {
            let request = &task.approval_request_name;
            let cause = format!("the update run {name} waits for the approval {request}, {when}{at}");
            let approve = format!(
                "kubectl fleet approve {kind}approvalrequest --hub-cluster-context {} --name {request}{scope}",
                self.context
            );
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
