//! How far a binding has come, and why no further.

use serde::Serialize;
use workgen_api::{BindingState, Condition, ConditionStatus, ConditionType, Reason};
use workgen_core::audit::Assessment;
use workgen_core::{Binding, Decision, Key, Outcome, Plan, Tally, Work, WriteCause, tally};

use super::problems::{Problem, ProblemKind};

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
    pub fn is_failure(self) -> bool {
        self <= Self::DiffFailed
    }

    pub fn is_done(self) -> bool {
        self >= Self::Compared
    }

    fn of_failure(reason: Option<Reason>) -> Self {
        if reason == Some(Reason::OverriddenFailed) {
            Self::OverrideFailed
        } else {
            Self::SyncFailed
        }
    }
}

/// Why a binding is at its stage.
#[derive(Clone, Debug)]
pub enum Detail {
    None,
    /// What the controller says in the binding's status, or would.
    Message(String),
    Object(Box<Problem>),
    MemberFails {
        type_: ConditionType,
        work: String,
    },
    MemberIsSilent {
        type_: ConditionType,
        work: String,
    },
    StatusLags,
    StatusMissing,
    WorkOutstanding(Key),
    Gated {
        generation: i64,
    },
    /// With what the rollout controller says of that.
    Unbound(String),
    NotReached,
    BeingDeleted,
    ClusterLeft,
    ClusterMissing(String),
    NotPicked(NotPicked),
}

/// Why a cluster has no binding. An affinity comes as what it wants of the cluster's labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotPicked {
    BindingMissing,
    PassedOver {
        reason: String,
        affinity: Option<String>,
    },
    Affinity(String),
    NotNamed,
    EnoughClusters,
    NoReason,
}

pub(super) fn last_condition(binding: &Binding) -> Option<&Condition> {
    ConditionType::OURS
        .into_iter()
        .rev()
        .find_map(|type_| binding.current(type_))
}

/// By the binding's own status.
pub(super) fn as_stated(binding: &Binding, problems: &[Problem]) -> (Stage, Detail) {
    use Reason::*;
    if binding.is_deleting() {
        return (Stage::Deleting, Detail::BeingDeleted);
    }
    let Some(last) = last_condition(binding) else {
        let is_started = binding.current(ConditionType::RolloutStarted).is_some();
        if is_started && binding.spec.state != BindingState::Scheduled {
            return (Stage::Syncing, Detail::StatusMissing);
        }
        return (Stage::NotStarted, Detail::NotReached);
    };
    let message = Detail::Message(last.message.clone());
    let failure = problems
        .first()
        .filter(|problem| problem.kind == ProblemKind::Failure);
    match (
        Reason::parse(&last.reason),
        failure.map(|problem| Detail::Object(problem.clone().into())),
    ) {
        (Some(AllWorkAreAvailable | NotAllWorkAreAvailabilityTrackable), _) => {
            (Stage::Available, Detail::None)
        }
        (Some(AllWorkHaveDiffReported), _) => (Stage::Compared, Detail::None),
        (Some(NotAllWorkHaveBeenApplied), Some(failure)) => (Stage::ApplyFailed, failure),
        (Some(NotAllWorkAreAvailable), Some(failure)) => (Stage::NotAvailable, failure),
        (reason @ Some(OverriddenFailed | SyncWorkFailed), _) => {
            (Stage::of_failure(reason), message)
        }
        (Some(WorkNotSynchronizedYet), _) => (Stage::Syncing, message),
        _ if binding.reports_diff() => (Stage::Comparing, message),
        _ => (Stage::Applying, message),
    }
}

/// By the core's own reading of the binding's snapshots and Works.
pub(super) fn first_hand(
    binding: &Binding,
    assessment: &Assessment,
    live: &[&Work],
    problems: &[Problem],
) -> (Stage, Detail) {
    if let Some(found) = before_the_member(binding, assessment) {
        return found;
    }
    let (stage, detail) = on_the_member(live, problems, binding.reports_diff());
    // The rollout controller reads the binding, and not the Works.
    if stage.is_done()
        && last_condition(binding).is_some_and(|last| last.status != ConditionStatus::True)
    {
        return (Stage::Syncing, Detail::StatusLags);
    }
    (stage, detail)
}

/// `None` once the Works are in line.
fn before_the_member(binding: &Binding, assessment: &Assessment) -> Option<(Stage, Detail)> {
    Some(match assessment.decision.as_ref()? {
        _ if binding.is_deleting() => (Stage::Deleting, Detail::BeingDeleted),
        Decision::Ignore => {
            let rollout = binding.current(ConditionType::RolloutStarted);
            (
                Stage::NotStarted,
                Detail::Unbound(
                    rollout
                        .map(|stated| stated.message.clone())
                        .unwrap_or_default(),
                ),
            )
        }
        Decision::ClusterMissing(_) if binding.spec.state == BindingState::Unscheduled => {
            (Stage::Deleting, Detail::ClusterLeft)
        }
        Decision::ClusterMissing(_) => (
            Stage::NoCluster,
            Detail::ClusterMissing(binding.spec.target_cluster.clone()),
        ),
        Decision::Serve(plan) => return by_plan(binding, plan),
        _ => (
            Stage::NotStarted,
            Detail::Gated {
                generation: binding.generation(),
            },
        ),
    })
}

fn by_plan(binding: &Binding, plan: &Plan) -> Option<(Stage, Detail)> {
    let message =
        |text: &str| Detail::Message(format!("{text}{}", plan.flag_hint().unwrap_or_default()));
    if let Some(progress) = &plan.hand_over
        && plan.holds_status()
    {
        return Some((Stage::Applying, message(&progress.to_string())));
    }
    match &plan.outcome {
        Some(Outcome::Failed(failure)) => {
            return Some((
                Stage::of_failure(Some(failure.kind.reason())),
                message(&failure.message),
            ));
        }
        Some(Outcome::Waiting(why)) => return Some((Stage::Syncing, message(why))),
        Some(Outcome::InLine) | None => {}
    }
    // Only the generator knows what the server refused.
    let stated = [ConditionType::Overridden, ConditionType::WorkSynchronized]
        .map(|type_| binding.current(type_));
    if let Some(failed) = stated
        .into_iter()
        .flatten()
        .find(|stated| stated.status == ConditionStatus::False)
    {
        return Some((
            Stage::of_failure(Reason::parse(&failed.reason)),
            message(&failed.message),
        ));
    }
    let writes = plan
        .writes
        .iter()
        .filter(|write| write.cause != WriteCause::Marks);
    let outstanding = writes
        .map(|write| &write.key)
        .chain(plan.deletes.iter().map(|work| &work.key))
        .next()?;
    Some((Stage::Syncing, Detail::WorkOutstanding(outstanding.clone())))
}

fn on_the_member(works: &[&Work], problems: &[Problem], reports_diff: bool) -> (Stage, Detail) {
    let check = |type_: ConditionType, failed, waiting| match tally(works, type_) {
        Tally::Passed => None,
        Tally::NoWork => Some((Stage::Syncing, Detail::StatusMissing)),
        Tally::Incomplete(work) => Some((
            waiting,
            Detail::MemberIsSilent {
                type_,
                work: work.name().into(),
            },
        )),
        Tally::Failed(work) => {
            let is_it = |problem: &&Problem| {
                problem.kind == ProblemKind::Failure && problem.condition == type_.as_str()
            };
            Some(match problems.iter().find(is_it) {
                Some(problem) => (failed, Detail::Object(problem.clone().into())),
                None => (
                    failed,
                    Detail::MemberFails {
                        type_,
                        work: work.name().into(),
                    },
                ),
            })
        }
    };
    if reports_diff {
        let compared = (Stage::Compared, Detail::None);
        return check(
            ConditionType::DiffReported,
            Stage::DiffFailed,
            Stage::Comparing,
        )
        .unwrap_or(compared);
    }
    check(ConditionType::Applied, Stage::ApplyFailed, Stage::Applying)
        .or_else(|| {
            check(
                ConditionType::Available,
                Stage::NotAvailable,
                Stage::Applying,
            )
        })
        .unwrap_or((Stage::Available, Detail::None))
}
