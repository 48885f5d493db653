//! What the members' own objects say. A Work keeps its last conditions when its member stops, so green says nothing of that.

use jiff::Timestamp;
use workgen_api::{Condition, ConditionStatus};

use super::{
    issue::{Issue, State, changed, find},
    surroundings::Surroundings,
};
use crate::text::age;

const DEFAULT_PERIOD_SECONDS: i64 = 60;
const SILENT_AFTER_PERIODS: i64 = 3;

fn denied<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    find(conditions, type_).filter(|condition| condition.status == ConditionStatus::False)
}

impl Surroundings {
    pub(super) fn is_leaving(&self, cluster: &str) -> bool {
        self.members.get(cluster).is_some_and(|member| member.metadata.deletion_timestamp.is_some())
    }

    pub(super) fn member_issue(&self, cluster: &str) -> Option<Issue> {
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
        let agent = member.status.agent_status.iter().find(|agent| agent.type_ == "MemberAgent");
        let heartbeat = agent.and_then(|agent| agent.last_received_heartbeat.as_ref()?.parse::<Timestamp>().ok());
        let patience =
            SILENT_AFTER_PERIODS.saturating_mul(member.spec.heartbeat_period_seconds.unwrap_or(DEFAULT_PERIOD_SECONDS));
        if let Some(last) = heartbeat.filter(|last| self.now.duration_since(*last).as_secs() > patience) {
            return issue(
                format!(
                    "is silent: its member agent has sent no heartbeat for {}, so its reports may be old",
                    age(last, self.now)
                ),
                Some(last),
                &check,
            );
        }
        let unwell = denied(&member.status.conditions, "Joined").or_else(|| denied(&agent?.conditions, "Healthy"))?;
        issue(
            format!("reports {}=False ({}) {}", unwell.type_, unwell.reason, unwell.message).trim_end().into(),
            changed(unwell),
            &check,
        )
    }
}
