use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Condition, embedded::EmbeddedObject};

/// Any object of which only the spec is wanted.
#[derive(Debug, Deserialize)]
pub struct WithSpec<T> {
    pub spec: T,
}

/// One revision of a placement's manifests, or one part of it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSnapshotSpec<'a> {
    #[serde(borrow)]
    #[schemars(with = "Vec<EmbeddedObject>")]
    pub selected_resources: Vec<&'a RawValue>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ResourceSnapshotStatus {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    conditions: Vec<Condition>,
}
