//! What KubeFleet's scheduler, staged update controller and member agents report, as far as `explain` reads it.

use serde::Deserialize;

use crate::{ApplyStrategy, Condition, Metadata, NamespacedName};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec, Status> {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

macro_rules! lenient {
    ($($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })*) => {
        $($(#[$doc])*
        #[derive(Debug, Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        pub struct $name { $($(#[$attribute])* pub $field: $type),* })*
    };
}

lenient! {
    Unread {}
    Conditions { conditions: Vec<Condition> }
    SchedulingStatus { conditions: Vec<Condition>, target_clusters: Vec<SchedulingDecision> }
    SchedulingDecision { cluster_name: String, selected: bool, reason: String }
    RunSpec { placement_name: String, resource_snapshot_index: String, staged_rollout_strategy_name: String, state: String }
    RunStatus {
        conditions: Vec<Condition>,
        resource_snapshot_index_used: String,
        applied_strategy: Option<ApplyStrategy>,
        stages_status: Vec<StageStatus>,
    }
    StageStatus {
        stage_name: String,
        conditions: Vec<Condition>,
        clusters: Vec<StageCluster>,
        before_stage_task_status: Vec<StageTask>,
        after_stage_task_status: Vec<StageTask>,
    }
    StageCluster {
        cluster_name: String,
        cluster_resource_override_snapshots: Vec<String>,
        resource_override_snapshots: Vec<NamespacedName>,
    }
    /// A timed wait, or an approval.
    StageTask { approval_request_name: String, conditions: Vec<Condition> }
    MemberSpec { heartbeat_period_seconds: Option<i64>, taints: Vec<Unread> }
    MemberStatus { conditions: Vec<Condition>, agent_status: Vec<AgentStatus> }
    AgentStatus { #[serde(rename = "type")] type_: String, conditions: Vec<Condition>, last_received_heartbeat: Option<String> }
}

pub type Placement = Object<crate::PlacementSpec, Conditions>;
pub type PolicySnapshot = Object<Unread, SchedulingStatus>;
pub type UpdateRun = Object<RunSpec, RunStatus>;
pub type ApprovalRequest = Object<Unread, Conditions>;
pub type Member = Object<MemberSpec, MemberStatus>;
