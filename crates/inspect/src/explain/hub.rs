//! What is wrong with the hub itself. It comes before any placement's own issues, which it would explain.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use workgen_api::keys;
use workgen_core::{ResolvedMode, Settings};

use crate::{
    explain::{
        issue::{Issue, State},
        members::{heartbeat, period},
    },
    facts::Facts,
    kubefleet::agent::AgentFlags,
};

/// What the commands learn from outside KubeFleet's kinds. A dump carries it in its header.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HubFacts {
    /// Those of the controller, if there is one.
    pub settings: Option<Settings>,
    /// The envelope override mode that the hub tells, if it has answered.
    pub envelope_mode: Option<ResolvedMode>,
    /// A fence stands, and no generator leads.
    pub is_leaderless: bool,
    pub last_led: Option<Timestamp>,
    pub agent_flags: Option<AgentFlags>,
}

/// A hub agent that runs copies a heartbeat well within this many seconds.
const COPIED_WITHIN: i64 = 15;

impl Facts {
    /// The issues that hold up every placement.
    pub(crate) fn outages(&self) -> Vec<Issue> {
        let check = format!("Check its pod and its log: {}", self.access.kubectl("get pods -n fleet-system"));
        let agent = self.agent_outage().map(|(cause, since)| Issue::new(State::Degraded, cause, since, check));
        let generator = self.hub.is_leaderless.then(|| {
            Issue::new(
                State::Degraded,
                "a fence keeps KubeFleet's generator out, and no fleet-workgen leads, so no Work or status is written",
                self.hub.last_led,
                "Check the pods and the log of fleet-workgen. To lift the fence, see docs/adopting.md.",
            )
        });
        agent.into_iter().chain(generator).collect()
    }

    /// Puts the outages before a placement's own issues. One ends as soon as its pod is back, so none is lasting.
    pub(crate) fn after_outages(&self, own: Vec<Issue>) -> Vec<Issue> {
        let state = match own.first().map(|issue| issue.state) {
            Some(State::RollingOut) => State::Stuck,
            worst => worst.unwrap_or(State::Degraded),
        };
        self.outages().into_iter().map(|outage| Issue { state, ..outage }).chain(own).collect()
    }

    /// All that is wrong with the hub.
    pub fn hub_issues(&self) -> Vec<Issue> {
        let mut issues = self.outages();
        if self.agent_outage().is_none() {
            issues.extend(self.members.keys().filter_map(|cluster| self.overdue_leave(cluster)));
        }
        issues
    }

    pub(crate) fn agent_outage(&self) -> Option<(&'static str, Option<Timestamp>)> {
        let staying = || self.members.iter().filter(|(cluster, _)| !self.is_leaving(cluster));
        let last_copy = staying().filter_map(|(_, member)| heartbeat(member)).max()?;
        if self.seconds_since(last_copy) <= COPIED_WITHIN {
            return None;
        }
        let has_uncopied_heartbeat = staying().any(|(cluster, member)| {
            let sent = self.sent_heartbeats.get(cluster).zip(heartbeat(member));
            sent.is_some_and(|(sent, copied)| {
                let missed_one = 2 * sent.duration_since(copied).as_secs() > 3 * period(member);
                *sent > last_copy && (missed_one || self.seconds_since(*sent) > COPIED_WITHIN)
            })
        });
        if has_uncopied_heartbeat {
            let cause =
                "KubeFleet's hub agent is down: it copies no heartbeats, and so makes no revision and moves no rollout";
            return Some((cause, Some(last_copy)));
        }
        let all_are_silent =
            staying().count() > 1 && staying().all(|(_, member)| self.is_silent(member, heartbeat(member)));
        (all_are_silent && self.sent_heartbeats.is_empty())
            .then_some(("every member is silent, so KubeFleet's hub agent is probably down", Some(last_copy)))
    }

    fn overdue_leave(&self, cluster: &str) -> Option<Issue> {
        let member = self.members.get(cluster)?;
        let deleted = member.metadata.deletion_timestamp.as_ref()?.parse().ok()?;
        let next = format!(
            "Its member agent must confirm that it has left, or KubeFleet must give up on it. Then its Works must go: \
             {}",
            self.access.kubectl(&format!("get works -n {}", keys::member_namespace(cluster)))
        );
        let is_overdue = self.seconds_since(deleted) > (3 * period(member)).max(60);
        is_overdue.then(|| Issue::new(State::Degraded, format!("{cluster} can't leave the fleet"), Some(deleted), next))
    }
}
