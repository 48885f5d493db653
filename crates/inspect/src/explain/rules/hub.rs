//! What is wrong with the hub itself. It comes before any placement's own issues, which it would explain.

use jiff::Timestamp;
use workgen_api::rollout::Member;

use crate::explain::cause::Cause;
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::{Advice, HubCommand};
use crate::facts::Facts;
use crate::kubefleet::{conditions::deleted, heartbeats};

/// A hub agent that runs copies a heartbeat well within this many seconds.
const COPIED_WITHIN: i64 = 15;

/// All that is wrong with the hub.
pub fn issues(facts: &Facts) -> Vec<Issue> {
    let mut issues = outages(facts);
    if agent_outage(facts).is_none() {
        issues.extend(
            facts
                .members
                .values()
                .filter_map(|member| overdue_leave(facts, member)),
        );
    }
    issues
}

/// Puts the outages before a placement's own issues. One ends as soon as its pod is back, so none is lasting.
pub fn after_outages(facts: &Facts, own: Vec<Issue>) -> Vec<Issue> {
    let state = match own.first().map(|issue| issue.state) {
        Some(State::RollingOut) => State::Stuck,
        worst => worst.unwrap_or(State::Degraded),
    };
    outages(facts)
        .into_iter()
        .map(|outage| Issue { state, ..outage })
        .chain(own)
        .collect()
}

/// The issues that hold up every placement.
fn outages(facts: &Facts) -> Vec<Issue> {
    let mut outages = Vec::from_iter(agent_outage(facts));
    if facts.hub.is_leaderless {
        outages.push(Issue::new(
            State::Degraded,
            Cause::NoLeader,
            facts.hub.last_led,
            Advice::CheckController,
        ));
    }
    outages
}

pub fn agent_outage(facts: &Facts) -> Option<Issue> {
    let staying = || {
        facts
            .members
            .values()
            .filter(|member| member.metadata.deletion_timestamp.is_none())
    };
    let last_copy = staying().filter_map(heartbeats::last).max()?;
    if facts.seconds_since(last_copy) <= COPIED_WITHIN {
        return None;
    }
    let is_silent = |member| {
        heartbeats::last(member).is_some_and(|last| heartbeats::is_overdue(member, last, facts.now))
    };
    let cause = if staying().any(|member| has_uncopied_heartbeat(facts, member, last_copy)) {
        Cause::AgentDown
    } else if facts.sent_heartbeats.is_empty() && staying().count() > 1 && staying().all(is_silent)
    {
        Cause::AllMembersSilent
    } else {
        return None;
    };
    Some(Issue::new(
        State::Degraded,
        cause,
        Some(last_copy),
        HubCommand::ListAgentPods,
    ))
}

fn has_uncopied_heartbeat(facts: &Facts, member: &Member, last_copy: Timestamp) -> bool {
    let Some((&sent, copied)) = facts
        .sent_heartbeats
        .get(&member.metadata.name)
        .zip(heartbeats::last(member))
    else {
        return false;
    };
    let missed_one =
        2 * sent.duration_since(copied).as_secs() > 3 * heartbeats::period_seconds(member);
    sent > last_copy && (missed_one || facts.seconds_since(sent) > COPIED_WITHIN)
}

fn overdue_leave(facts: &Facts, member: &Member) -> Option<Issue> {
    let since = deleted(&member.metadata)?;
    if facts.seconds_since(since) <= (3 * heartbeats::period_seconds(member)).max(60) {
        return None;
    }
    let cluster = member.metadata.name.clone();
    let cause = Cause::CannotLeave {
        cluster: cluster.clone(),
    };
    Some(Issue::new(
        State::Degraded,
        cause,
        Some(since),
        HubCommand::ListWorksOfLeaving { cluster },
    ))
}
