//! A member agent sends heartbeats to its InternalMemberCluster, and the hub agent copies them to the MemberCluster.

use jiff::Timestamp;
use workgen_api::rollout::{AgentStatus, Member};

const DEFAULT_PERIOD_SECONDS: i64 = 60;
const SILENT_AFTER_PERIODS: i64 = 3;

pub fn agent(member: &Member) -> Option<&AgentStatus> {
    member
        .status
        .agent_status
        .iter()
        .find(|agent| agent.type_ == "MemberAgent")
}

pub fn last(member: &Member) -> Option<Timestamp> {
    agent(member)?
        .last_received_heartbeat
        .as_ref()?
        .parse()
        .ok()
}

pub fn period_seconds(member: &Member) -> i64 {
    member
        .spec
        .heartbeat_period_seconds
        .unwrap_or(DEFAULT_PERIOD_SECONDS)
        .clamp(1, 86_400)
}

pub fn is_overdue(member: &Member, heard: Timestamp, now: Timestamp) -> bool {
    now.duration_since(heard).as_secs() > SILENT_AFTER_PERIODS * period_seconds(member)
}
