use schemars::JsonSchema;
use serde::Serialize;

/// A member of the fleet. The generator reads only its name and labels.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MemberClusterSpec {
    identity: Subject,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 600), extend("default" = 60))]
    heartbeat_period_seconds: Option<i32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    taints: Vec<Taint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delete_options: Option<DeleteOptions>,
}

/// Who the member's agent is on the hub.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Subject {
    #[serde(skip_serializing_if = "Option::is_none")]
    api_group: Option<String>,
    kind: String,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Taint {
    key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[schemars(extend("enum" = ["NoSchedule"]))]
    effect: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Skip", "Strict"], "default" = "Strict"))]
    validation_mode: Option<String>,
}
