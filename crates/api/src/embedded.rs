use schemars::JsonSchema;
use serde::Serialize;

// Stands for any Kubernetes object in a schema. A doc comment would become its description there.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-embedded-resource" = true, "x-kubernetes-preserve-unknown-fields" = true))]
pub(crate) struct EmbeddedObject {}
