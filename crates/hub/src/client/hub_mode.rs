//! Asks a hub for its envelope override mode.
//!
//! No field names the mode. But KubeFleet's chart upgrades the CRDs together with the agent, and the versions that
//! apply overrides to entries have a validation rule on a placement's selectors that v0.3.1 lacks. Any user may read
//! the OpenAPI document that shows it.

use std::collections::HashMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use workgen_api::{PLACEMENT_GROUP, VERSION};
use workgen_core::{EnvelopeMode, ModeSource, ResolvedMode, json::text_at};

use super::{Api, ApiError, Request};

#[derive(Default)]
pub struct HubModeReader {
    /// The document has 1.5 MB, and its URL has its hash. So it is read again only when the URL changes.
    last: Mutex<Option<(String, EnvelopeMode)>>,
}

#[derive(Deserialize)]
struct Contents {
    paths: HashMap<String, Link>,
}

#[derive(Deserialize)]
struct Link {
    #[serde(rename = "serverRelativeURL")]
    url: String,
}

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: Schemas,
}

#[derive(Deserialize)]
struct Schemas {
    #[serde(rename = "io.kubernetes-fleet.placement.v1beta1.ClusterResourcePlacement")]
    placement: Option<Value>,
}

impl HubModeReader {
    pub async fn read(&self, api: &Api) -> Result<ResolvedMode, ApiError> {
        let group = format!("apis/{PLACEMENT_GROUP}/{VERSION}");
        let served: APIResourceList = api
            .call_for(Request::discovery(&format!("/{group}")))
            .await?;
        if served
            .resources
            .iter()
            .all(|resource| resource.name != "clusterresourceplacements")
        {
            return Ok(ResolvedMode::STANDALONE);
        }
        // A server that has just started publishes its CRDs' schemas one by one.
        let unpublished =
            || ApiError::Transport("the hub has not published the schema of its placements".into());
        let mut contents: Contents = api.call_for(Request::discovery("/openapi/v3")).await?;
        let url = contents.paths.remove(&group).ok_or_else(unpublished)?.url;
        let known = self
            .last
            .lock()
            .clone()
            .filter(|(known_url, _)| *known_url == url);
        let mode = match known {
            Some((_, mode)) => mode,
            None => {
                // Without the hash, the server answers with the present document and never redirects.
                let document: Document = api
                    .call_for(Request::discovery(&format!("/openapi/v3/{group}")))
                    .await?;
                mode_of(
                    &document
                        .components
                        .schemas
                        .placement
                        .ok_or_else(unpublished)?,
                )
            }
        };
        *self.last.lock() = Some((url, mode));
        Ok(ResolvedMode {
            mode,
            source: ModeSource::Schema,
        })
    }
}

/// The rule that tells is the one by which a selector's `name` and `labelSelector` exclude each other.
fn mode_of(placement: &Value) -> EnvelopeMode {
    let selectors = &placement["properties"]["spec"]["properties"]["resourceSelectors"];
    let validations = selectors["x-kubernetes-validations"]
        .as_array()
        .into_iter()
        .flatten();
    let mut rules = validations.map(|validation| text_at(validation, "/rule"));
    if rules.any(|rule| rule.contains(".name") && rule.contains(".labelSelector")) {
        EnvelopeMode::Entries
    } else {
        EnvelopeMode::Wrapper
    }
}
