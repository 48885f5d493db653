//! A binding's status, from where its Works stand and what the member says of them.

pub(crate) mod failure;
mod lists;
pub(crate) mod notice;

use std::sync::Arc;

use jiff::Timestamp;
use workgen_api::{
    BindingStatus, Condition, ConditionStatus, ConditionType, MAX_MESSAGE_BYTES, Reason,
};

use self::lists::Lists;
use crate::{Binding, Key, Outcome, Work, hand_over::without_departures};

/// The Works that this process created, or whose generation it raised, for the binding's present UID and generation.
pub type Progress = [Key];

/// The whole status to store. It equals the stored one when nothing has changed.
pub fn summarize(
    binding: &Binding,
    outcome: &Outcome,
    works: &[Arc<Work>],
    progress: &Progress,
    now: Timestamp,
) -> BindingStatus {
    let works = without_departures(works);
    let mut live: Vec<&Work> = works
        .iter()
        .map(Arc::as_ref)
        .filter(|work| work.is_live_on(&binding.spec.target_cluster))
        .collect();
    live.sort_by_key(|work| &work.key);

    let mut verdicts = sync_verdicts(binding, outcome);
    let lists = match outcome {
        Outcome::InLine => member_verdicts(binding, &live, progress, &mut verdicts),
        _ => Lists::NONE,
    };

    let stored = binding.status();
    let is_ours = |condition: &Condition| {
        ConditionType::OURS
            .iter()
            .any(|type_| type_.as_str() == condition.type_)
    };
    let others = stored
        .conditions
        .iter()
        .filter(|condition| !is_ours(condition))
        .cloned();
    let ours = verdicts
        .into_iter()
        .map(|(reason, message)| condition(binding, reason, message, now));
    let mut status = BindingStatus {
        conditions: others.chain(ours).collect(),
        rest: stored.rest.clone(),
        ..Default::default()
    };
    lists.fill(&mut status, &live);
    status
}

/// With and without an override. They are also how a status is known to be ours.
pub(crate) const OVERRIDDEN_MESSAGES: [&str; 2] = ["The overrides apply", "No override is listed"];

type Verdicts = Vec<(Reason, String)>;

fn sync_verdicts(binding: &Binding, outcome: &Outcome) -> Verdicts {
    let overridden = match binding.override_snapshots().next() {
        Some(_) => (Reason::OverriddenSucceeded, OVERRIDDEN_MESSAGES[0].into()),
        None => (Reason::NoOverrideSpecified, OVERRIDDEN_MESSAGES[1].into()),
    };
    match outcome {
        Outcome::Failed(failure) if failure.kind.reason() == Reason::OverriddenFailed => {
            vec![(Reason::OverriddenFailed, failure.message.clone())]
        }
        Outcome::Failed(failure) => vec![
            overridden,
            (Reason::SyncWorkFailed, failure.message.clone()),
        ],
        Outcome::Waiting(message) => vec![
            overridden,
            (Reason::WorkNotSynchronizedYet, message.clone()),
        ],
        Outcome::InLine => vec![
            overridden,
            (Reason::AllWorkSynced, "All Works are in line".into()),
        ],
    }
}

/// What the member says of one condition on all of a binding's Works. Each variant has the first such Work.
pub enum Tally<'a> {
    NoWork,
    Incomplete(&'a Work),
    /// It has reported on all.
    Failed(&'a Work),
    Passed,
}

pub fn tally<'a>(works: &[&'a Work], type_: ConditionType) -> Tally<'a> {
    let first = |verdict| {
        works
            .iter()
            .find(|work| work.report.verdict(type_) == verdict)
    };
    match (first(None), first(Some(false))) {
        _ if works.is_empty() => Tally::NoWork,
        (Some(work), _) => Tally::Incomplete(work),
        (None, Some(work)) => Tally::Failed(work),
        (None, None) => Tally::Passed,
    }
}

/// Why a condition is not True.
struct Shortfall {
    message: String,
    has_failed: bool,
}

fn shortfall(works: &[&Work], type_: ConditionType) -> Option<Shortfall> {
    let name = type_.as_str();
    let tally = tally(works, type_);
    let message = match tally {
        Tally::NoWork => "There is no Work to report on".into(),
        Tally::Incomplete(work) => format!(
            "Waiting for the member to report {name} on Work {}",
            work.name()
        ),
        Tally::Failed(work) => format!(
            "Work {} failed: the member reports {name}=False",
            work.name()
        ),
        Tally::Passed => return None,
    };
    Some(Shortfall {
        message,
        has_failed: matches!(tally, Tally::Failed(_)),
    })
}

fn member_verdicts(
    binding: &Binding,
    works: &[&Work],
    progress: &Progress,
    verdicts: &mut Verdicts,
) -> Lists {
    use Reason::*;
    let (first, in_progress) = if binding.reports_diff() {
        (ConditionType::DiffReported, DiffReportInProgress)
    } else {
        (ConditionType::Applied, ApplyInProgress)
    };
    let (reason, message, lists) = match (binding.reports_diff(), shortfall(works, first)) {
        _ if is_in_progress(binding, works, progress, in_progress) => (
            in_progress,
            "The Works are written; waiting for the member".into(),
            Lists::NONE,
        ),
        (true, Some(why)) => (NotAllWorkHaveDiffReported, why.message, Lists::NONE),
        (true, None) => (
            AllWorkHaveDiffReported,
            "All Works are compared".into(),
            Lists {
                diffed: true,
                ..Lists::NONE
            },
        ),
        (
            false,
            Some(Shortfall {
                message,
                has_failed,
            }),
        ) => (
            NotAllWorkHaveBeenApplied,
            message,
            Lists {
                failed: has_failed,
                diffed: has_failed,
                drifted: has_failed,
            },
        ),
        (false, None) => {
            verdicts.push((AllWorkHaveBeenApplied, "All Works are applied".into()));
            availability(works)
        }
    };
    verdicts.push((reason, message));
    lists
}

fn availability(works: &[&Work]) -> (Reason, String, Lists) {
    let drifts = Lists {
        drifted: true,
        ..Lists::NONE
    };
    match (
        shortfall(works, ConditionType::Available),
        works.iter().find(|work| work.report.untrackable),
    ) {
        (Some(why), _) => (
            Reason::NotAllWorkAreAvailable,
            why.message,
            Lists {
                failed: why.has_failed,
                ..drifts
            },
        ),
        (None, Some(work)) => {
            let message = format!(
                "The member can't track the availability of all in Work {}",
                work.name()
            );
            (Reason::NotAllWorkAreAvailabilityTrackable, message, drifts)
        }
        (None, None) => (
            Reason::AllWorkAreAvailable,
            "All Works are available".into(),
            drifts,
        ),
    }
}

fn is_in_progress(binding: &Binding, works: &[&Work], progress: &Progress, reason: Reason) -> bool {
    let (type_, _) = reason.meaning();
    let unanswered = |work: &&Work| work.report.verdict(type_).is_none();
    let mut written = works
        .iter()
        .copied()
        .filter(|work| progress.contains(&work.key))
        .peekable();
    if written.peek().is_some() {
        return written.all(|work| unanswered(&work));
    }
    // Another process published it, and only that one knew for which Works.
    binding
        .current(type_)
        .is_some_and(|stored| stored.reason == reason.as_str())
        && works.iter().all(unanswered)
}

fn condition(binding: &Binding, reason: Reason, mut message: String, now: Timestamp) -> Condition {
    let (type_, status): (_, ConditionStatus) = reason.meaning();
    let unchanged = binding
        .current(type_)
        .filter(|stored| stored.status == status);
    lists::shorten(&mut message, MAX_MESSAGE_BYTES);
    Condition {
        type_: type_.as_str().into(),
        status,
        reason: reason.as_str().into(),
        message,
        observed_generation: Some(binding.generation()),
        last_transition_time: unchanged.map_or_else(
            || format!("{now:.0}"),
            |stored| stored.last_transition_time.clone(),
        ),
        rest: Default::default(),
    }
}
