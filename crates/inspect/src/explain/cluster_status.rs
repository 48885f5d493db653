//! Where one binding stands, by the core's own reading of its snapshots and Works.

use serde::Serialize;
use workgen_api::{BindingState, ConditionStatus, ConditionType, Reason};
use workgen_core::{
    Binding, Decision, Key, Outcome, Plan, Work,
    audit::{Assessment, FindingKind},
};

use super::problems::{Problem, ProblemKind};
use crate::secrets::Secrets;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Stage {
    Undecodable,
    NoCluster,
    OverrideFailed,
    SyncFailed,
    ApplyFailed,
    DiffFailed,
    NotAvailable,
    Syncing,
    Applying,
    Comparing,
    NotStarted,
    Deleting,
    Compared,
    Available,
}

impl Stage {
    /// Its name, and what to do about it.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Undecodable => {
                ("undecodable", "Fix the object that the cause names. Until then this binding is left as it is.")
            }
            Self::NoCluster => {
                ("cluster missing", "Restore the MemberCluster, or delete the binding to remove its Works.")
            }
            Self::OverrideFailed => (
                "override failed",
                "Fix the override, snapshot or cluster label that the cause names; `preview` tries a fix offline.",
            ),
            Self::SyncFailed => ("sync failed", "Remove the cause. The Works keep what they had until then."),
            Self::ApplyFailed => (
                "apply failed",
                "Fix the object on the member or in the placement, or choose an apply strategy that allows for it.",
            ),
            Self::DiffFailed => ("diff failed", "See the member agent's log for why it can't compare the object."),
            Self::NotAvailable => (
                "not available",
                "Look at the object on the member. If it will never be ready, roll out a corrected revision.",
            ),
            Self::Syncing => {
                ("writing Works", "If this lasts, check that a work generator is running, and read its log.")
            }
            Self::Applying => {
                ("applying", "If this lasts, check that the member agent is running and reaches the hub.")
            }
            Self::Comparing => {
                ("comparing", "If this lasts, check that the member agent is running and reaches the hub.")
            }
            Self::NotStarted => (
                "not started",
                "If this lasts, check the rollout controller, or the staged update run and its approvals.",
            ),
            Self::Deleting => ("deleting", "If this lasts, look at the binding's finalizers."),
            Self::Compared => (
                "compared",
                "Nothing is applied under ReportDiff. Review the diffs, then switch the strategy to apply.",
            ),
            Self::Available => ("available", "Nothing."),
        }
    }

    pub fn is_failure(self) -> bool {
        self <= Self::DiffFailed
    }

    pub fn is_done(self) -> bool {
        self >= Self::Compared
    }
}

impl From<Stage> for &str {
    fn from(stage: Stage) -> Self {
        stage.words().0
    }
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    pub cluster: String,
    #[serde(skip)]
    pub key: Key,
    pub binding: String,
    pub stage: Stage,
    /// The snapshot that the binding names.
    pub revision: String,
    /// The rollout controller has something newer for it, and holds that back.
    pub held_back: bool,
    /// The scheduler no longer wants it.
    pub unscheduled: bool,
    /// Why it is at this stage. Empty when all is well.
    pub cause: String,
    #[serde(skip)]
    pub problems: Vec<Problem>,
}

impl ClusterStatus {
    pub fn new(key: &Key, assessment: &Assessment, secrets: Secrets) -> Self {
        let binding = assessment.binding.as_ref();
        let spec = binding.map(|binding| binding.spec.clone()).unwrap_or_default();
        let live: Vec<&Work> =
            assessment.works.iter().map(AsRef::as_ref).filter(|work| work.is_live_on(&spec.target_cluster)).collect();
        let reports_diff = binding.is_some_and(Binding::reports_diff);
        let mut problems: Vec<_> = live.iter().flat_map(|work| Problem::of_work(work, reports_diff, secrets)).collect();
        problems.sort_by(|a, b| (a.kind, &a.condition).cmp(&(b.kind, &b.condition)));

        let undecodable = assessment.findings.iter().find(|finding| finding.kind == FindingKind::Undecodable);
        let (stage, cause) = match (binding, undecodable) {
            (Some(binding), None) => {
                before_the_member(binding, assessment).unwrap_or_else(|| on_the_member(&live, &problems, reports_diff))
            }
            (_, finding) => (Stage::Undecodable, finding.map(|finding| finding.detail.clone()).unwrap_or_default()),
        };
        let cause =
            cause + &assessment.plan().and_then(Plan::flag_hint).filter(|_| !stage.is_done()).unwrap_or_default();
        if stage <= Stage::SyncFailed {
            problems.insert(0, Problem::of_binding(&cause));
        }
        let mismatches = assessment.findings.iter().filter(|finding| finding.kind == FindingKind::Mismatched);
        problems.extend(
            mismatches.map(|finding| Problem { kind: ProblemKind::Mismatch, ..Problem::of_binding(&finding.detail) }),
        );
        let rollout = binding.and_then(|binding| binding.current(ConditionType::RolloutStarted));
        Self {
            cluster: if spec.target_cluster.is_empty() { format!("(binding {key})") } else { spec.target_cluster },
            key: key.clone(),
            binding: key.to_string(),
            stage,
            revision: spec.resource_snapshot_name,
            held_back: rollout.is_some_and(|started| started.status == ConditionStatus::False),
            unscheduled: spec.state == BindingState::Unscheduled,
            cause,
            problems,
        }
    }

    pub fn is_done(&self) -> bool {
        self.stage.is_done() && !self.held_back && !self.unscheduled
    }
}

/// `None` once the Works are in line.
fn before_the_member(binding: &Binding, assessment: &Assessment) -> Option<(Stage, String)> {
    let rollout_says = binding.current(ConditionType::RolloutStarted).map_or("", |started| &started.message);
    Some(match assessment.decision.as_ref()? {
        _ if binding.object.metadata.deletion_timestamp.is_some() => {
            (Stage::Deleting, "the binding is being deleted".into())
        }
        Decision::Ignore => {
            (Stage::NotStarted, format!("scheduled, but not bound yet. {rollout_says}").trim_end().into())
        }
        Decision::ClusterMissing(_) => {
            (Stage::NoCluster, format!("MemberCluster {:?} does not exist", binding.spec.target_cluster))
        }
        Decision::Serve(plan) => return by_plan(binding, plan),
        _ => (Stage::NotStarted, format!("RolloutStarted is not set for generation {} yet", binding.generation())),
    })
}

fn by_plan(binding: &Binding, plan: &Plan) -> Option<(Stage, String)> {
    let stage_of = |reason| if reason == Reason::OverriddenFailed { Stage::OverrideFailed } else { Stage::SyncFailed };
    // Only the generator knows what the server refused.
    let mut stated = [ConditionType::Overridden, ConditionType::WorkSynchronized]
        .into_iter()
        .filter_map(|type_| binding.current(type_));
    let stated = stated.find(|condition| condition.status == ConditionStatus::False);
    let pending = plan.writes.iter().map(|write| &write.key).chain(plan.deletes.iter().map(|work| &work.key)).next();
    match (&plan.outcome, pending, stated) {
        (Some(Outcome::Failed(failure)), ..) => Some((stage_of(failure.kind.reason()), failure.message.clone())),
        (Some(Outcome::Waiting(why)), ..) => Some((Stage::Syncing, why.clone())),
        (_, _, Some(stated)) => {
            Some((stage_of(Reason::parse(&stated.reason).unwrap_or(Reason::SyncWorkFailed)), stated.message.clone()))
        }
        (_, Some(work), None) => Some((Stage::Syncing, format!("the generator has yet to bring Work {work} in line"))),
        (_, None, None) => None,
    }
}

fn on_the_member(works: &[&Work], problems: &[Problem], reports_diff: bool) -> (Stage, String) {
    let steps: &[_] = if reports_diff {
        &[(ConditionType::DiffReported, Stage::DiffFailed, Stage::Comparing)]
    } else {
        &[
            (ConditionType::Applied, Stage::ApplyFailed, Stage::Applying),
            (ConditionType::Available, Stage::NotAvailable, Stage::Applying),
        ]
    };
    for &(type_, failed, waiting) in steps {
        let first = |verdict| works.iter().find(|work| work.report.verdict(type_) == verdict).map(|work| work.name());
        let type_ = type_.as_str();
        if let Some(work) = first(Some(false)) {
            let problem =
                problems.iter().find(|problem| problem.kind == ProblemKind::Failure && problem.condition == type_);
            return (
                failed,
                problem.map_or_else(|| format!("the member reports {type_}=False on Work {work}"), Problem::describe),
            );
        }
        if let Some(work) = first(None) {
            return (waiting, format!("the member has not reported {type_} on Work {work}"));
        }
    }
    (if reports_diff { Stage::Compared } else { Stage::Available }, String::new())
}
