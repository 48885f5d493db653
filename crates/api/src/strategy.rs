use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rest;

// Serializes as Go spells it, so that equal strategies are equal as text. The choices are strings because they are
// passed on to the member, which may know more of them than we do.
/// How the member applies the manifests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplyStrategy {
    /// Apply to objects that something else owns too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_co_ownership: bool,
    /// Compare only the fields that the hub sets, or all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["PartialComparison", "FullComparison"], "default" = "PartialComparison"))]
    pub comparison_option: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_side_apply_config: Option<ServerSideApplyConfig>,
    /// ReportDiff changes nothing on the member.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["ClientSideApply", "ServerSideApply", "ReportDiff"], "default" = "ClientSideApply"))]
    pub type_: Option<String>,
    /// Whether changes made on the member are overwritten.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Always", "IfNotDrifted"], "default" = "Always"))]
    pub when_to_apply: Option<String>,
    /// Whether objects that were on the member already are adopted.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Always", "IfNoDiff", "Never"], "default" = "Always"))]
    pub when_to_take_over: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub rest: Rest,
}

/// Settings for ServerSideApply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServerSideApplyConfig {
    /// Take over fields that another manager holds.
    #[serde(default)]
    #[schemars(skip_serializing_if = "std::ops::Not::not")]
    pub force: bool,
    #[serde(flatten)]
    #[schemars(skip)]
    pub rest: Rest,
}

impl ApplyStrategy {
    /// With KubeFleet's defaults filled in, so that strategies that do the same are equal.
    pub fn in_effect(given: Option<&Self>) -> Self {
        let mut strategy = Self::with_schema_defaults(given.cloned());
        strategy.server_side_apply_config.get_or_insert_default();
        strategy
    }

    /// As the API server stores it.
    pub fn with_schema_defaults(given: Option<Self>) -> Self {
        let mut strategy = given.unwrap_or_default();
        strategy
            .type_
            .get_or_insert_with(|| "ClientSideApply".into());
        strategy
            .comparison_option
            .get_or_insert_with(|| "PartialComparison".into());
        strategy
            .when_to_apply
            .get_or_insert_with(|| "Always".into());
        strategy
            .when_to_take_over
            .get_or_insert_with(|| "Always".into());
        strategy
    }

    /// Whether the member may adopt an object that is there already. It does so under ReportDiff too.
    pub fn takes_over(&self) -> bool {
        self.when_to_take_over.as_deref() != Some("Never")
    }

    pub fn is_report_diff(&self) -> bool {
        self.type_.as_deref() == Some("ReportDiff")
    }
}
