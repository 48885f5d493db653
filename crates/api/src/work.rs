use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{ApplyStrategy, Condition, FieldDifference, Metadata, Rest, embedded::EmbeddedObject};

/// A Work, with its manifests borrowed from the text that it was read from.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkObject<'a> {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    pub metadata: Metadata,
    #[serde(borrow)]
    pub spec: WorkSpec<'a>,
    /// The member's. A write to the Work itself can't change it.
    #[serde(skip_serializing)]
    pub status: Option<WorkStatus>,
    #[serde(flatten)]
    pub rest: Rest,
}

/// Manifests for one member, and how to apply them.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkSpec<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply_strategy: Option<ApplyStrategy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<ReportBackStrategy>")]
    pub report_back_strategy: Option<serde_json::Value>,
    #[serde(borrow, default)]
    #[schemars(skip_serializing_if = "Workload::is_empty")]
    pub workload: Workload<'a>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub rest: Rest,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Workload<'a> {
    #[serde(borrow, default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<EmbeddedObject>")]
    pub manifests: Vec<&'a RawValue>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub rest: Rest,
}

impl Workload<'_> {
    fn is_empty(&self) -> bool {
        self.manifests.is_empty()
    }
}

/// Whether the member sends the objects' statuses back. The generator leaves it as it is.
#[derive(Serialize, JsonSchema)]
struct ReportBackStrategy {
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["Disabled", "Mirror"], "default" = "Disabled"))]
    type_: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["OriginalResource", "WorkAPI"]))]
    destination: Option<String>,
}

/// What the member agent reports.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkStatus {
    #[serde(default)]
    pub conditions: Vec<Condition>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifest_conditions: Vec<ManifestCondition>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ManifestCondition {
    pub identifier: ManifestIdentifier,
    #[serde(default)]
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift_details: Option<DriftDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff_details: Option<DiffDetails>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    back_reported_status: Option<BackReportedStatus>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ManifestIdentifier {
    pub ordinal: i64,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub group: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftDetails {
    #[schemars(extend("format" = "date-time"))]
    pub observation_time: String,
    #[schemars(extend("format" = "date-time"))]
    pub first_drifted_observed_time: String,
    #[serde(default)]
    pub observed_in_member_cluster_generation: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed_drifts: Vec<FieldDifference>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DiffDetails {
    #[schemars(extend("format" = "date-time"))]
    pub observation_time: String,
    #[schemars(extend("format" = "date-time"))]
    pub first_diffed_observed_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_in_member_cluster_generation: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub observed_diffs: Vec<FieldDifference>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct BackReportedStatus {
    #[schemars(extend("format" = "date-time"))]
    observation_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_status: Option<EmbeddedObject>,
}
