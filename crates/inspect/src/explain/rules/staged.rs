//! A rollout under the External strategy, which only a staged update run moves.

use jiff::Timestamp;
use workgen_api::{ConditionStatus, Family, rollout::UpdateRun};
use workgen_core::Key;

use super::rollout::count_behind;
use crate::explain::cause::{Cause, RunPosition};
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::{Advice, HubCommand, LeadTime, Remedy};
use crate::facts::placement::PlacementFacts;
use crate::kubefleet::conditions::{changed, created, find};
use crate::kubefleet::runs;

/// What must come first, if a run that started now would ship older objects than the hub holds.
fn lead_time(placement: &PlacementFacts) -> Option<LeadTime> {
    let latest = placement
        .masters
        .last()
        .filter(|_| placement.is_latest_outdated)?;
    let age = |time: Option<Timestamp>| Some(placement.facts.seconds_since(time?));
    let since_made = age(latest.created).unwrap_or(0);
    let seconds = placement
        .facts
        .hub
        .agent()
        .puts_revision_off_for(since_made, age(latest.change_detected));
    // The hub's times have whole seconds.
    (seconds > 0).then_some(LeadTime {
        needs_trial_run: latest.change_detected.is_none(),
        seconds: seconds + 1,
    })
}

/// An issue that it takes a new run to end.
pub fn needing_a_run(placement: &PlacementFacts, cause: Cause, since: Option<Timestamp>) -> Issue {
    let key = placement.key.clone();
    let remedy: Remedy = match placement.runs().current() {
        Some(last) => {
            let strategy = last.spec.staged_rollout_strategy_name.clone();
            HubCommand::CreateRun {
                placement: key,
                strategy,
                lead_time: lead_time(placement),
            }
            .into()
        }
        None => Advice::CreateFirstRun { placement: key }.into(),
    };
    Issue::new(State::Waiting, cause, since, remedy).lasting(true)
}

pub fn held_up(placement: &PlacementFacts) -> Vec<Issue> {
    let issue = match placement.runs().current() {
        _ if !placement.is_external() => None,
        None => without_a_run(placement),
        Some(run) if runs::is_live(run) => Some(under_way(placement, run)),
        Some(run) => failed(run).or_else(|| left_out(placement, run)),
    };
    Vec::from_iter(issue)
}

fn without_a_run(placement: &PlacementFacts) -> Option<Issue> {
    let clusters = count_behind(placement);
    if clusters == 0 || placement.runs().misfired().is_some() {
        return None;
    }
    let since = placement
        .last_revised()
        .or_else(|| created(&placement.object()?.metadata));
    let were_runs_read = placement.facts.gaps.has_read(Family::UpdateRun);
    Some(needing_a_run(
        placement,
        Cause::NoRun {
            clusters,
            were_runs_read,
        },
        since,
    ))
}

fn failed(run: &UpdateRun) -> Option<Issue> {
    let stated = runs::failure(run)?;
    let cause = Cause::RunFailed {
        run: run.metadata.name.clone(),
        message: stated.message.clone(),
    };
    Some(Issue::new(
        State::Failed,
        cause,
        changed(stated),
        Advice::ReplaceFailedRun,
    ))
}

fn left_out(placement: &PlacementFacts, run: &UpdateRun) -> Option<Issue> {
    let clusters = count_behind(placement);
    let cause = Cause::RunLeftOut {
        run: run.metadata.name.clone(),
        clusters,
    };
    (clusters > 0).then(|| needing_a_run(placement, cause, runs::success(run).and_then(changed)))
}

fn under_way(placement: &PlacementFacts, run: &UpdateRun) -> Issue {
    let facts = placement.facts;
    let stage = runs::current_stage(run).map(|stage| stage.stage_name.clone());
    let at = RunPosition {
        run: run.metadata.name.clone(),
        stage,
    };
    let progressing = find(&run.status.conditions, "Progressing");
    let since = progressing.and_then(changed).or(created(&run.metadata));
    if runs::is_halted(run) {
        let cause = if runs::is_stopped(run) {
            Cause::RunStopped(at)
        } else {
            Cause::RunNotStarted(at)
        };
        return Issue::new(
            State::Waiting,
            cause,
            since,
            HubCommand::StartRun(Key::of(&run.metadata)),
        );
    }
    if let Some(pending) = runs::pending_approval(run, &facts.approvals) {
        let request = Key::new(
            placement.key.namespace(),
            &pending.task.approval_request_name,
        );
        let cause = Cause::AwaitsApproval {
            at,
            request: request.name().into(),
            is_before_stage: pending.is_before_stage,
            was_ignored: pending.ignored.is_some(),
        };
        let approve = match pending.ignored {
            Some(found) => HubCommand::ApproveAgain {
                request,
                generation: found.metadata.generation,
                now: facts.now,
            },
            None => HubCommand::Approve {
                request,
                is_v0_3: facts.hub.agent().is_v0_3,
            },
        };
        return Issue::new(
            State::Waiting,
            cause,
            pending.task.conditions.first().and_then(changed),
            approve,
        );
    }
    let paused = progressing.filter(|stated| stated.status == ConditionStatus::False);
    let cause = Cause::RunUnderWay {
        at,
        pause: paused.map(|stated| stated.message.clone()),
    };
    Issue::new(State::RollingOut, cause, since, Advice::AwaitRun)
}

/// A run that never started matters while what it was for has not been done by another.
pub fn misfire(placement: &PlacementFacts, other_issues: &[Issue]) -> Option<Issue> {
    let misfired = placement.runs().misfired()?;
    let failure = failed(misfired)?;
    let index = &misfired.spec.resource_snapshot_index;
    let is_all_current = other_issues
        .iter()
        .all(|issue| issue.state >= State::Degraded);
    match placement.runs().current() {
        Some(run) if runs::is_live(run) => Some(Issue {
            state: State::Degraded,
            lasting: false,
            ..failure
        }),
        Some(run)
            if is_all_current
                && (index.is_empty() || *index == run.status.resource_snapshot_index_used) =>
        {
            None
        }
        _ => Some(failure),
    }
}
