//! What is wrong on single clusters, green ones included.

use super::members::trouble;
use crate::explain::cause::Cause;
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::{Advice, HubCommand, Remedy};
use crate::facts::cluster::{ClusterStatus, Detail, Stage};
use crate::facts::placement::PlacementFacts;

/// How well a cluster explains why a rollout is unfinished. The least is the best, and earlier fields weigh more.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Telling {
    has_not_failed: bool,
    /// One that the rollout has reached explains more than one that it holds back.
    is_held_back: bool,
    stage: Stage,
    is_behind: bool,
    /// Of clusters in the same trouble, one that still reports shows that silence is not the cause.
    is_member_in_trouble: bool,
    since: Option<jiff::Timestamp>,
}

/// The cluster that is furthest behind.
pub fn blocker<'a>(placement: &'a PlacementFacts) -> Option<&'a ClusterStatus> {
    placement
        .staying()
        .filter(|status| !status.stage.is_done())
        .min_by_key(|status| Telling {
            has_not_failed: !status.stage.is_failure(),
            is_held_back: status.held_back,
            stage: status.stage,
            is_behind: status.is_behind,
            is_member_in_trouble: trouble(placement.facts, &status.cluster).is_some(),
            since: status.since,
        })
}

/// The issue of a cluster that is not done, with the cause left to the caller.
pub fn unfinished(status: &ClusterStatus, cause: Cause) -> Issue {
    let fault = match &status.detail {
        Detail::Object(problem) => problem.fault.as_ref(),
        _ => None,
    };
    let remedy = match fault {
        Some((object, fault)) => Remedy::for_member(&status.cluster, object, fault),
        None => Advice::ForStage(status.stage).into(),
    };
    let state = if status.stage.is_failure() {
        State::Failed
    } else {
        State::RollingOut
    };
    // A failed binding is updated whatever the strategy, so the fix may be on its way.
    let is_lasting = status.is_lasting && !status.awaits_change();
    Issue::new(state, cause, status.since, remedy)
        .on(&status.cluster)
        .lasting(is_lasting)
}

pub fn furthest_behind(placement: &PlacementFacts) -> Vec<Issue> {
    let Some(status) = blocker(placement) else {
        return Vec::new();
    };
    // A cluster that a run has not started on is explained by the run, and a held one by its hold.
    if status.stage == Stage::NotStarted && placement.is_external() || status.waits_for_hold {
        return Vec::new();
    }
    let cause = Cause::AtStage {
        cluster: status.cluster.clone(),
        stage: status.stage,
        detail: status.detail.clone(),
        alike: placement
            .staying()
            .filter(|other| other.stage == status.stage)
            .count()
            - 1,
    };
    let mut issue = unfinished(status, cause);
    if status.stage >= Stage::ApplyFailed
        && let Some(member) = trouble(placement.facts, &status.cluster)
    {
        issue.cause = Cause::OnTroubledMember {
            member: member.cause.into(),
            binding: issue.cause.into(),
        };
        issue.remedy = member.remedy;
    }
    vec![issue]
}

pub fn holds(placement: &PlacementFacts) -> Vec<Issue> {
    let issue = |status: &ClusterStatus| {
        let reason = status.hold.clone().filter(|_| status.waits_for_hold)?;
        let revision = (status.stage != Stage::Deleting).then(|| status.revision.clone());
        let cause = Cause::Held {
            cluster: status.cluster.clone(),
            reason,
            revision,
        };
        let lift = HubCommand::LiftHold {
            cluster: status.cluster.clone(),
        };
        Some(
            Issue::new(State::Waiting, cause, status.since, lift)
                .on(&status.cluster)
                .lasting(true),
        )
    };
    placement.clusters.iter().filter_map(issue).collect()
}

pub fn coming_failures(placement: &PlacementFacts) -> Vec<Issue> {
    let present = blocker(placement).map(|status| &status.detail);
    let mut issues = Vec::new();
    for (failure, coming) in &placement.coming_failures {
        if matches!(present, Some(Detail::Message(message)) if message == failure) {
            continue;
        }
        let cause = Cause::NextRolloutFails {
            clusters: coming.clusters.clone(),
            failure: failure.clone(),
        };
        let issue = Issue::new(State::Degraded, cause, coming.since, Advice::FixOverride);
        issues.push(Issue {
            clusters: coming.clusters.clone(),
            ..issue.lasting(!placement.has_changes())
        });
    }
    issues
}

/// A member runs a Work's objects until it has let the Work go.
pub fn uncleared(placement: &PlacementFacts) -> Vec<Issue> {
    let issue = |cluster: &String| {
        let mut cause = Cause::StillRuns {
            cluster: cluster.clone(),
        };
        if let Some(member) = trouble(placement.facts, cluster) {
            cause = Cause::OnTroubledMember {
                member: member.cause.into(),
                binding: cause.into(),
            };
        }
        Issue::new(
            State::RollingOut,
            cause,
            None,
            Advice::CheckMemberAgent {
                cluster: cluster.clone(),
            },
        )
        .on(cluster)
    };
    placement.uncleared.iter().map(issue).collect()
}

pub fn mismatches(placement: &PlacementFacts) -> Vec<Issue> {
    let mut issues = Vec::new();
    for status in &placement.clusters {
        for finding in &status.mismatches {
            let remedy: Remedy = match &finding.work {
                Some(work) => HubCommand::Repair {
                    work: work.clone(),
                    placement: placement.key.clone(),
                }
                .into(),
                None => Advice::RemoveNamedCause.into(),
            };
            let cause = Cause::Mismatch {
                cluster: status.cluster.clone(),
                detail: finding.detail.clone(),
            };
            let issue = Issue::new(State::Degraded, cause, status.since, remedy);
            issues.push(issue.on(&status.cluster).lasting(!status.awaits_change()));
        }
    }
    issues
}

pub fn wrong_modes(placement: &PlacementFacts) -> Vec<Issue> {
    let mut issues = Vec::new();
    for status in &placement.clusters {
        for finding in &status.wrong_modes {
            let cause = Cause::Finding(finding.detail.clone());
            let issue = Issue::new(State::Degraded, cause, status.since, Advice::UnpinMode);
            issues.push(issue.on(&status.cluster).lasting(true));
        }
    }
    issues
}

pub fn stopped_hand_overs(placement: &PlacementFacts) -> Vec<Issue> {
    let issue = |status: &ClusterStatus| {
        let hand_over = status.hand_over.as_ref()?;
        let advice = Advice::OfController(hand_over.next.clone()?);
        let cause = Cause::HandOverStopped {
            cluster: status.cluster.clone(),
            detail: hand_over.detail.clone(),
        };
        Some(
            Issue::new(State::Degraded, cause, None, advice)
                .on(&status.cluster)
                .lasting(!hand_over.is_retried),
        )
    };
    placement.clusters.iter().filter_map(issue).collect()
}
