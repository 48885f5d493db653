//! What the members' own objects say. A Work keeps its last conditions when its member stops, so green says nothing of that.

use workgen_api::rollout::Member;

use super::hub::agent_outage;
use crate::explain::cause::Cause;
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::Advice;
use crate::facts::{Facts, placement::PlacementFacts};
use crate::kubefleet::conditions::{changed, deleted, denied};
use crate::kubefleet::heartbeats;

pub fn unwell(placement: &PlacementFacts) -> Vec<Issue> {
    placement
        .clusters
        .iter()
        .filter_map(|status| trouble(placement.facts, &status.cluster))
        .collect()
}

pub fn trouble(facts: &Facts, cluster: &str) -> Option<Issue> {
    let member = facts.members.get(cluster)?;
    let name = || cluster.to_owned();
    let issue = |cause, since, advice: Advice| {
        Some(Issue::new(State::Degraded, cause, since, advice).on(cluster))
    };
    if facts.is_leaving(cluster) {
        return issue(
            Cause::MemberLeaving { cluster: name() },
            deleted(&member.metadata),
            Advice::CheckLeavingMember,
        );
    }
    let check = Advice::CheckMemberAgent { cluster: name() };
    if let Some(last) = silent_since(facts, member) {
        return issue(
            Cause::MemberSilent {
                cluster: name(),
                seconds: facts.seconds_since(last),
            },
            Some(last),
            check,
        );
    }
    let unhealthy = || denied(&heartbeats::agent(member)?.conditions, "Healthy");
    let condition = denied(&member.status.conditions, "Joined").or_else(unhealthy)?;
    issue(
        Cause::MemberUnwell {
            cluster: name(),
            condition: condition.clone(),
        },
        changed(condition),
        check,
    )
}

fn silent_since(facts: &Facts, member: &Member) -> Option<jiff::Timestamp> {
    let sent = facts.sent_heartbeats.get(&member.metadata.name).copied();
    let last = heartbeats::last(member).max(sent)?;
    // While the hub agent is down, only the member's own record tells whether it is silent.
    let is_silent = heartbeats::is_overdue(member, last, facts.now)
        && (sent.is_some() || agent_outage(facts).is_none());
    is_silent.then_some(last)
}
