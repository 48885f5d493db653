//! What the members' own objects say. A Work keeps its last conditions when its member stops, so green says nothing of that.

use jiff::Timestamp;
use workgen_api::{
    Condition, ConditionStatus,
    rollout::{AgentStatus, Member},
};

use crate::{
    explain::issue::{Issue, State, changed, find},
    facts::Facts,
    words::text::age,
};

const DEFAULT_PERIOD_SECONDS: i64 = 60;
const SILENT_AFTER_PERIODS: i64 = 3;

fn denied<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    find(conditions, type_).filter(|condition| condition.status == ConditionStatus::False)
}

fn agent(member: &Member) -> Option<&AgentStatus> {
    member.status.agent_status.iter().find(|agent| agent.type_ == "MemberAgent")
}

pub(crate) fn heartbeat(member: &Member) -> Option<Timestamp> {
    agent(member)?.last_received_heartbeat.as_ref()?.parse().ok()
}

/// In seconds.
pub(crate) fn period(member: &Member) -> i64 {
    member.spec.heartbeat_period_seconds.unwrap_or(DEFAULT_PERIOD_SECONDS).clamp(1, 86_400)
}

impl Facts {
    pub(crate) fn is_silent(&self, member: &Member, heard: Option<Timestamp>) -> bool {
        heard.is_some_and(|last| self.seconds_since(last) > SILENT_AFTER_PERIODS * period(member))
    }

    fn is_agent_down(&self) -> bool {
        *self.is_agent_down.get_or_init(|| self.agent_outage().is_some())
    }

    /// Whether the scheduler would consider it at all.
    pub(crate) fn is_schedulable(&self, cluster: &str) -> bool {
        let joined = self.members.get(cluster).and_then(|member| find(&member.status.conditions, "Joined"));
        joined.is_some_and(|joined| joined.status == ConditionStatus::True) && self.member_issue(cluster).is_none()
    }

    pub(crate) fn is_leaving(&self, cluster: &str) -> bool {
        self.members.get(cluster).is_some_and(|member| member.metadata.deletion_timestamp.is_some())
    }

    pub(crate) fn member_issue(&self, cluster: &str) -> Option<Issue> {
        let member = self.members.get(cluster)?;
        let issue = |what: String, since, next: &str| {
            Some(Issue::new(State::Degraded, format!("{cluster} {what}"), since, next).on(cluster))
        };
        let check = format!("Check that the member agent on {cluster} runs, and reaches the hub.");
        if let Some(deleted) = &member.metadata.deletion_timestamp {
            return issue(
                "is leaving the fleet".into(),
                deleted.parse().ok(),
                "If this lasts, check its member agent, which must confirm that it has left.",
            );
        }
        // While the hub agent is down, only the member's own record tells whether it is silent.
        let sent = self.sent_heartbeats.get(cluster).copied();
        let heard = heartbeat(member).max(sent).filter(|_| sent.is_some() || !self.is_agent_down());
        if let Some(last) = heard.filter(|_| self.is_silent(member, heard)) {
            return issue(
                format!(
                    "is silent: its member agent has sent no heartbeat for {}, so its reports may be old",
                    age(last, self.now)
                ),
                Some(last),
                &check,
            );
        }
        let unwell =
            denied(&member.status.conditions, "Joined").or_else(|| denied(&agent(member)?.conditions, "Healthy"))?;
        issue(
            format!("reports {}=False ({}) {}", unwell.type_, unwell.reason, unwell.message).trim_end().into(),
            changed(unwell),
            &check,
        )
    }
}
