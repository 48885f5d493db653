use serde::{Deserialize, de::IgnoredAny};

use crate::{ApplyStrategy, ClusterSelector, ResourceSelector};

/// What the commands need of a ClusterResourcePlacement or ResourcePlacement.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlacementSpec {
    pub resource_selectors: Vec<ResourceSelector>,
    #[serde(default)]
    pub policy: PlacementPolicy,
    #[serde(default)]
    pub strategy: RolloutStrategy,
    pub revision_history_limit: Option<usize>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RolloutStrategy {
    #[serde(rename = "type")]
    pub type_: String,
    pub rolling_update: RollingUpdate,
    pub apply_strategy: Option<ApplyStrategy>,
    pub delete_strategy: DeleteStrategy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DeleteStrategy {
    propagation_policy: Option<String>,
}

impl RolloutStrategy {
    /// Whether the placement's deletion is to leave its objects on the members. `None` if it doesn't say.
    pub fn abandons(&self) -> Option<bool> {
        self.delete_strategy
            .propagation_policy
            .as_deref()
            .map(|policy| policy == "Abandon")
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RollingUpdate {
    pub max_unavailable: Option<CountOrPercent>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum CountOrPercent {
    Count(usize),
    Percent(String),
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PlacementPolicy {
    pub placement_type: PlacementType,
    pub cluster_names: Vec<String>,
    pub number_of_clusters: Option<usize>,
    pub affinity: Affinity,
    pub topology_spread_constraints: Vec<IgnoredAny>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum PlacementType {
    #[default]
    PickAll,
    PickN,
    PickFixed,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Affinity {
    pub cluster_affinity: ClusterAffinity,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClusterAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<ClusterSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Vec<IgnoredAny>,
}
