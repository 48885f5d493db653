use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{ApplyStrategy, Condition, Metadata, Rest};

pub const MAX_LISTED_PLACEMENTS: usize = 100;

/// A binding of either kind. The spec stays text: any respelling would raise the generation and close the gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BindingObject {
    pub api_version: String,
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Box<RawValue>,
    #[serde(default)]
    pub status: BindingStatus,
    #[serde(flatten)]
    pub rest: Rest,
}

/// What one member cluster should get of one placement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BindingSpec {
    /// Scheduled, Bound or Unscheduled. Only the last two are served.
    #[schemars(with = "String")]
    pub state: BindingState,
    /// The MemberCluster's name.
    pub target_cluster: String,
    /// The master snapshot of the revision to place.
    #[serde(default)]
    pub resource_snapshot_name: String,
    /// Cluster-scoped override snapshots, in the order in which they apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_resource_override_snapshots: Vec<String>,
    /// Namespaced override snapshots, which apply after the cluster-scoped ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_override_snapshots: Vec<NamespacedName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply_strategy: Option<ApplyStrategy>,
    /// The scheduler's; the generator ignores it.
    #[serde(skip_deserializing)]
    pub scheduling_policy_snapshot_name: String,
    #[serde(skip_deserializing)]
    pub cluster_decision: ClusterDecision,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindingState {
    Bound,
    Unscheduled,
    #[default]
    #[serde(other)]
    Scheduled,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NamespacedName {
    pub name: String,
    pub namespace: String,
}

/// Why the scheduler picked the cluster. The generator ignores it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterDecision {
    cluster_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster_score: Option<ClusterScore>,
    reason: String,
    selected: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ClusterScore {
    #[serde(skip_serializing_if = "Option::is_none")]
    affinity_score: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority_score: Option<i32>,
}

/// How far the placement has come on the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BindingStatus {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Objects that were not applied, or are not available.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub failed_placements: Vec<FailedPlacement>,
    /// Objects that were changed on the member after they were applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub drifted_placements: Vec<DriftedPlacement>,
    /// Objects that differ from the hub's and were not applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub diffed_placements: Vec<DiffedPlacement>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub rest: Rest,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceId {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    pub version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<EnvelopeId>,
}

/// The envelope that an object came in.
#[derive(
    Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct EnvelopeId {
    #[serde(rename = "type", default)]
    #[schemars(skip_serializing_if = "never", extend("default" = "ConfigMap"))]
    pub kind: EnvelopeKind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
}

/// Makes a field optional in the schema, though we always write it.
fn never<T>(_: &T) -> bool {
    false
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum EnvelopeKind {
    // Only on Works that old KubeFleet releases wrote.
    #[default]
    ConfigMap,
    ClusterResourceEnvelope,
    ResourceEnvelope,
}

impl EnvelopeKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::ClusterResourceEnvelope => "ClusterResourceEnvelope",
            Self::ResourceEnvelope => "ResourceEnvelope",
        }
    }

    pub fn parse(text: &str) -> Option<Self> {
        [
            Self::ConfigMap,
            Self::ClusterResourceEnvelope,
            Self::ResourceEnvelope,
        ]
        .into_iter()
        .find(|k| k.as_str() == text)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailedPlacement {
    #[serde(flatten)]
    pub id: ResourceId,
    pub condition: Condition,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftedPlacement {
    #[serde(flatten)]
    pub id: ResourceId,
    #[schemars(extend("format" = "date-time"))]
    pub observation_time: String,
    #[schemars(extend("format" = "date-time"))]
    pub first_drifted_observed_time: String,
    pub target_cluster_observed_generation: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed_drifts: Vec<FieldDifference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffedPlacement {
    #[serde(flatten)]
    pub id: ResourceId,
    #[schemars(extend("format" = "date-time"))]
    pub observation_time: String,
    #[schemars(extend("format" = "date-time"))]
    pub first_diffed_observed_time: String,
    /// Absent when the member lacks the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_cluster_observed_generation: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed_diffs: Vec<FieldDifference>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FieldDifference {
    pub path: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value_in_hub: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value_in_member: String,
}
