//! Where the scheduler has put a placement, and where not.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use workgen_api::rollout::{Member, SchedulingDecision};
use workgen_api::{Condition, ConditionStatus, Labels, PlacementPolicy, PlacementType};
use workgen_core::selector;

use super::members::trouble;
use crate::explain::cause::{Cause, Refusals};
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::Advice;
use crate::facts::{cluster::NotPicked, placement::PlacementFacts};
use crate::kubefleet::conditions::{affirmed, changed, created, find};
use crate::kubefleet::scheduling::{Affinity, affinity, required_terms};

pub fn has_invalid_selectors(placement: &PlacementFacts) -> bool {
    placement
        .stated("Scheduled")
        .is_some_and(|stated| stated.reason == "InvalidResourceSelectors")
}

/// How far the bindings are from what the policy calls for.
#[derive(Default)]
pub struct Backlog {
    pub to_bind: usize,
    pub to_give_up: usize,
}

pub fn backlog(placement: &PlacementFacts) -> Backlog {
    let is_unmet = placement
        .stated("Scheduled")
        .is_some_and(|stated| stated.status == ConditionStatus::False);
    let policy = match placement.object() {
        Some(object) if !is_unmet => &object.spec.policy,
        _ => return Backlog::default(),
    };
    let scheduled = placement
        .clusters
        .iter()
        .filter(|status| !status.unscheduled);
    let bound: BTreeSet<_> = scheduled.map(|status| &status.cluster).collect();
    match policy.placement_type {
        PlacementType::PickN => {
            let wanted = policy.number_of_clusters.unwrap_or(bound.len());
            Backlog {
                to_bind: wanted.saturating_sub(bound.len()),
                to_give_up: bound.len().saturating_sub(wanted),
            }
        }
        PlacementType::PickFixed => {
            let named: BTreeSet<_> = policy.cluster_names.iter().collect();
            Backlog {
                to_bind: named.difference(&bound).count(),
                to_give_up: bound.difference(&named).count(),
            }
        }
        PlacementType::PickAll => {
            let unbound = placement
                .facts
                .members
                .values()
                .filter(|member| !bound.contains(&member.metadata.name));
            Backlog {
                to_bind: unbound
                    .filter(|member| is_sure_pick(placement, policy, member))
                    .count(),
                to_give_up: 0,
            }
        }
    }
}

/// Whether PickAll takes the cluster, by rules that need no scheduler. A ResourcePlacement also needs its namespace.
fn is_sure_pick(placement: &PlacementFacts, policy: &PlacementPolicy, member: &Member) -> bool {
    !placement.key.is_namespaced()
        && member.spec.taints.is_empty()
        && affirmed(&member.status.conditions, "Joined").is_some()
        && trouble(placement.facts, &member.metadata.name).is_none()
        && affinity(policy, &member.metadata.labels) == Ok(Affinity::Met)
}

fn decisions<'a>(placement: &PlacementFacts<'a>) -> &'a [SchedulingDecision] {
    placement
        .facts
        .policies
        .get(&placement.key)
        .map_or(&[], |policy| &policy.status.target_clusters)
}

fn of_policy_snapshot<'a>(placement: &PlacementFacts<'a>) -> Option<&'a Condition> {
    find(
        &placement
            .facts
            .policies
            .get(&placement.key)?
            .status
            .conditions,
        "Scheduled",
    )
}

pub fn unmet(placement: &PlacementFacts) -> Vec<Issue> {
    let scheduled = match placement.object() {
        Some(_) => placement.stated("Scheduled"),
        None => of_policy_snapshot(placement),
    };
    let issue = match scheduled {
        Some(stated) if stated.status == ConditionStatus::False => Some(refused(placement, stated)),
        Some(stated) if stated.status == ConditionStatus::True => fulfilled(placement, stated),
        _ if placement.object().is_some() => Some(not_seen_yet(placement, Cause::NotScheduledYet)),
        _ => without_bindings(placement),
    };
    Vec::from_iter(issue)
}

fn refused(placement: &PlacementFacts, stated: &Condition) -> Issue {
    let message = stated.message.clone();
    if let Some(object) = placement.object()
        && has_invalid_selectors(placement)
    {
        let cause = Cause::InvalidSelectors {
            selectors: object.spec.resource_selectors.clone(),
            message,
        };
        return Issue::new(
            State::Failed,
            cause,
            changed(stated),
            Advice::FixInvalidSelectors,
        );
    }
    let cause = Cause::PolicyUnmet {
        target: placement.target(),
        message,
        refusals: refusals(placement),
    };
    Issue::new(
        State::Degraded,
        cause,
        changed(stated),
        Advice::ChangePolicy,
    )
}

/// KubeFleet calls the policy met, which it also does before the bindings are there, and when no cluster fits.
fn fulfilled(placement: &PlacementFacts, stated: &Condition) -> Option<Issue> {
    let soon = |cause| {
        Some(Issue::new(
            State::RollingOut,
            cause,
            None,
            Advice::CheckHubAgent,
        ))
    };
    match backlog(placement) {
        Backlog {
            to_bind: clusters @ 1..,
            ..
        } => soon(Cause::ClustersToBind(clusters)),
        Backlog {
            to_give_up: clusters @ 1..,
            ..
        } => soon(Cause::ClustersToGiveUp(clusters)),
        _ if placement.target() == Some(0) => None,
        _ if placement.clusters.is_empty()
            && decisions(placement)
                .iter()
                .all(|decision| !decision.selected) =>
        {
            let cause = Cause::NoClusterFits(refusals(placement));
            Some(Issue::new(
                State::Degraded,
                cause,
                changed(stated),
                Advice::ChangePolicy,
            ))
        }
        _ => without_bindings(placement),
    }
}

fn without_bindings(placement: &PlacementFacts) -> Option<Issue> {
    match placement.object() {
        _ if !placement.clusters.is_empty() => None,
        Some(_) => Some(not_seen_yet(placement, Cause::NoBindingYet)),
        None => Some(Issue::new(
            State::Degraded,
            Cause::NoBinding,
            placement.last_revised(),
            Advice::ChangePolicy,
        )),
    }
}

fn not_seen_yet(placement: &PlacementFacts, cause: Cause) -> Issue {
    let unedited = placement
        .object()
        .filter(|object| object.metadata.generation <= 1);
    let since = placement
        .spec_changed()
        .or_else(|| created(&unedited?.metadata));
    Issue::new(State::RollingOut, cause, since, Advice::CheckHubAgent)
}

fn refusals(placement: &PlacementFacts) -> Refusals {
    let mut reasons = BTreeMap::<_, Vec<_>>::new();
    for decision in decisions(placement)
        .iter()
        .filter(|decision| !decision.selected)
    {
        reasons
            .entry(decision.reason.clone())
            .or_default()
            .push(decision.cluster_name.clone());
    }
    Refusals {
        affinity: unmet_affinity(placement, &Labels::new()),
        reasons: Vec::from_iter(reasons),
    }
}

/// What each term wants of these labels. `None` if one of them is met.
fn unmet_affinity(placement: &PlacementFacts, labels: &Labels) -> Option<String> {
    let mut wants = Vec::new();
    for term in required_terms(&placement.object()?.spec.policy) {
        wants.push(
            selector::unmet(term.label_selector.as_ref()?, labels)
                .ok()??
                .replacen("it ", "", 1),
        );
    }
    (!wants.is_empty()).then(|| wants.join(", or "))
}

/// For a cluster without a binding, with since when.
pub fn why_not_on(placement: &PlacementFacts, cluster: &str) -> (NotPicked, Option<Timestamp>) {
    let decision = decisions(placement)
        .iter()
        .find(|decision| decision.cluster_name == cluster);
    let member = placement.facts.members.get(cluster);
    let affinity = member.and_then(|member| unmet_affinity(placement, &member.metadata.labels));
    let policy = placement.object().map(|object| &object.spec.policy);
    let why = match (decision, affinity, policy) {
        (Some(decision), ..) if decision.selected => NotPicked::BindingMissing,
        (Some(decision), affinity, _) => NotPicked::PassedOver {
            reason: decision.reason.clone(),
            affinity,
        },
        (None, Some(affinity), _) => NotPicked::Affinity(affinity),
        (None, None, Some(policy))
            if policy.placement_type == PlacementType::PickFixed
                && !policy.cluster_names.iter().any(|name| name == cluster) =>
        {
            NotPicked::NotNamed
        }
        _ if placement
            .target()
            .is_some_and(|target| target <= placement.clusters.len()) =>
        {
            NotPicked::EnoughClusters
        }
        _ => NotPicked::NoReason,
    };
    (why, of_policy_snapshot(placement).and_then(changed))
}
