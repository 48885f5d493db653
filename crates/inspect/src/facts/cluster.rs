//! Where one binding stands, by the core's own reading of its snapshots and Works.

use jiff::Timestamp;
use serde::Serialize;
use workgen_api::{BindingState, BindingStatus, Condition, ConditionStatus, ConditionType, Reason};
use workgen_core::{
    Binding, Decision, Key, Outcome, Plan, ReportedProblems, Work, WriteCause,
    audit::{Assessment, Finding, FindingKind},
};

use crate::{
    displaced::HandOverReport,
    explain::issue::{changed, created},
    facts::problems::{Problem, ProblemKind},
    secrets::Secrets,
};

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
    NotScheduled,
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
            Self::NotScheduled => (
                "not scheduled",
                "If it should be there, change the placement's policy, or the cluster's labels or taints.",
            ),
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
    /// Since when it has been at this stage.
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hand_over: Option<HandOverReport>,
    #[serde(skip)]
    pub held_since: Option<Timestamp>,
    /// Its failure will not pass by itself.
    #[serde(skip)]
    pub is_lasting: bool,
    /// The rollout has another revision, or other overrides, in store for it.
    #[serde(skip)]
    pub is_behind: bool,
    /// The hub holds something newer for it, whether or not the rollout knows.
    #[serde(skip)]
    pub is_outdated: bool,
    #[serde(skip)]
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub mismatches: Vec<Finding>,
    #[serde(skip)]
    pub wrong_modes: Vec<Finding>,
}

impl ClusterStatus {
    /// Without `is_first_hand`, the Works or their inputs could not be read, and the binding's own status counts.
    pub fn new(key: &Key, assessment: &Assessment, is_first_hand: bool, secrets: Secrets) -> Self {
        let binding = assessment.binding.as_ref();
        let spec = binding.map(|binding| binding.spec.clone()).unwrap_or_default();
        let live: Vec<&Work> =
            assessment.works.iter().map(AsRef::as_ref).filter(|work| work.is_live_on(&spec.target_cluster)).collect();
        let reports_diff = binding.is_some_and(Binding::reports_diff);
        let mut problems: Vec<_> = match binding.filter(|_| !is_first_hand) {
            Some(binding) => stated_problems(binding, secrets),
            None => live.iter().flat_map(|work| Problem::of_work(work, reports_diff, secrets)).collect(),
        };
        problems.sort_by(|a, b| (a.kind, &a.condition).cmp(&(b.kind, &b.condition)));

        let findings = if is_first_hand || binding.is_none() { &assessment.findings[..] } else { &[] };
        let undecodable = findings.iter().find(|finding| finding.kind == FindingKind::Undecodable);
        let (stage, mut cause) = match (binding, undecodable) {
            (Some(binding), None) if !is_first_hand => as_stated(binding, &problems),
            (Some(binding), None) => before_the_member(binding, assessment).unwrap_or_else(|| {
                let (stage, cause) = on_the_member(&live, &problems, reports_diff);
                // The rollout controller reads the binding, and not the Works.
                let lags =
                    stage.is_done() && last_condition(binding).is_some_and(|last| last.status != ConditionStatus::True);
                if lags {
                    (Stage::Syncing, "the generator has yet to pass the member's report on to the binding".into())
                } else {
                    (stage, cause)
                }
            }),
            (_, finding) => (Stage::Undecodable, finding.map(|finding| finding.detail.clone()).unwrap_or_default()),
        };
        cause.extend(assessment.plan().and_then(Plan::flag_hint).filter(|_| !stage.is_done()));
        let conditions = binding.iter().flat_map(|binding| &binding.status().conditions);
        let last_change =
            conditions.filter_map(changed).max().or(binding.and_then(|binding| created(&binding.object.metadata)));
        let of_object =
            problems.first().filter(|problem| problem.kind == ProblemKind::Failure && cause == problem.describe());
        let deleted = binding.and_then(|binding| binding.object.metadata.deletion_timestamp.as_ref()?.parse().ok());
        // Until the generator has reported on this generation, the times of the conditions are those of an earlier one.
        let is_unreported = stage == Stage::Syncing && binding.is_some_and(|binding| last_condition(binding).is_none());
        let last_change = last_change.filter(|_| !is_unreported);
        let since = deleted.or(of_object.and_then(|problem| problem.since)).or(last_change);
        let is_lasting = match stage {
            Stage::ApplyFailed => NEEDS_A_PERSON.iter().any(|reason| cause.contains(reason)),
            Stage::SyncFailed => {
                matches!(assessment.plan(), Some(Plan { outcome: Some(Outcome::Failed(_)), .. }))
                    || !is_first_hand && !cause.contains("can't write")
            }
            stage => stage <= Stage::OverrideFailed,
        };
        if stage <= Stage::SyncFailed {
            problems.insert(0, Problem::of_binding(&cause, since));
        }
        let of_kind = |kind| findings.iter().filter(|finding| finding.kind == kind).cloned().collect::<Vec<_>>();
        let mismatches = of_kind(FindingKind::Mismatched);
        let as_problem = |finding: &Finding| Problem {
            kind: ProblemKind::Mismatch,
            ..Problem::of_binding(&finding.detail, last_change)
        };
        problems.extend(mismatches.iter().map(as_problem));
        let rollout = binding.and_then(|binding| binding.current(ConditionType::RolloutStarted));
        let held_back = rollout.filter(|started| started.status == ConditionStatus::False);
        Self {
            cluster: if spec.target_cluster.is_empty() { format!("(binding {key})") } else { spec.target_cluster },
            key: key.clone(),
            binding: key.to_string(),
            stage,
            revision: spec.resource_snapshot_name,
            held_back: held_back.is_some(),
            unscheduled: spec.state == BindingState::Unscheduled,
            cause,
            since,
            hand_over: HandOverReport::of(assessment).filter(|_| is_first_hand),
            held_since: held_back.and_then(changed),
            is_lasting,
            is_behind: false,
            is_outdated: false,
            problems,
            mismatches,
            wrong_modes: of_kind(FindingKind::Override),
        }
    }

    /// For a cluster without a binding.
    pub(crate) fn unbound(cluster: &str, cause: String, since: Option<Timestamp>) -> Self {
        let nothing = Self::new(&Key::new("", ""), &Assessment::default(), true, Secrets { shown: false });
        Self { cluster: cluster.into(), stage: Stage::NotScheduled, cause, since, problems: Vec::new(), ..nothing }
    }

    pub fn is_done(&self) -> bool {
        self.stage.is_done() && !self.held_back && !self.unscheduled && !self.awaits_change()
    }

    pub(crate) fn awaits_change(&self) -> bool {
        self.is_behind || self.is_outdated
    }
}

/// The reasons for which a member will not apply an object however often it tries.
const NEEDS_A_PERSON: [&str; 4] = ["(NotTakenOver)", "(FailedToTakeOver)", "(FoundDrifts)", "(Duplicated)"];

fn last_condition(binding: &Binding) -> Option<&Condition> {
    ConditionType::OURS.into_iter().rev().find_map(|type_| binding.current(type_))
}

fn stated_problems(binding: &Binding, secrets: Secrets) -> Vec<Problem> {
    let BindingStatus { failed_placements: failed, drifted_placements: drifted, diffed_placements: diffed, .. } =
        binding.status().clone();
    let stated = ReportedProblems { failed, drifted, diffed, ..Default::default() };
    if last_condition(binding).is_some() {
        Problem::all_of(&binding.spec.target_cluster, &stated, false, secrets)
    } else {
        Vec::new()
    }
}

fn as_stated(binding: &Binding, problems: &[Problem]) -> (Stage, String) {
    use Reason::*;
    let Some(last) = last_condition(binding).filter(|_| !binding.is_deleting()) else {
        return match binding.current(ConditionType::RolloutStarted) {
            _ if binding.is_deleting() => (Stage::Deleting, "the binding is being deleted".into()),
            Some(_) if binding.spec.state != BindingState::Scheduled => {
                (Stage::Syncing, "the generator has not reported on it".into())
            }
            _ => (Stage::NotStarted, "the rollout has not come to it".into()),
        };
    };
    let failure = problems.first().filter(|problem| problem.kind == ProblemKind::Failure);
    let stage = match (Reason::parse(&last.reason), failure) {
        (Some(AllWorkAreAvailable | NotAllWorkAreAvailabilityTrackable), _) => {
            return (Stage::Available, String::new());
        }
        (Some(AllWorkHaveDiffReported), _) => return (Stage::Compared, String::new()),
        (Some(NotAllWorkHaveBeenApplied), Some(failure)) => return (Stage::ApplyFailed, failure.describe()),
        (Some(NotAllWorkAreAvailable), Some(failure)) => return (Stage::NotAvailable, failure.describe()),
        (Some(OverriddenFailed), _) => Stage::OverrideFailed,
        (Some(SyncWorkFailed), _) => Stage::SyncFailed,
        (Some(WorkNotSynchronizedYet), _) => Stage::Syncing,
        _ if binding.reports_diff() => Stage::Comparing,
        _ => Stage::Applying,
    };
    (stage, last.message.clone())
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
        Decision::ClusterMissing(_) if binding.spec.state == BindingState::Unscheduled => {
            (Stage::Deleting, "the cluster has left the fleet".into())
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
    let writes = plan.writes.iter().filter(|write| write.cause != WriteCause::Marks);
    let pending = writes.map(|write| &write.key).chain(plan.deletes.iter().map(|work| &work.key)).next();
    if let Some(progress) = plan.hand_over.as_ref().filter(|_| plan.holds_status()) {
        return Some((Stage::Applying, progress.to_string()));
    }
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
