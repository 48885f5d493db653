//! Asks a hub for its envelope override mode.
//!
//! No field names the mode. But KubeFleet's chart upgrades the CRDs together with the agent, and the versions that
//! apply overrides to entries have a validation rule on a placement's selectors that v0.3.1 lacks. Any user may read
//! the OpenAPI document that shows it.

use http::{HeaderValue, StatusCode, header::ETAG};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use workgen_api::{PLACEMENT_GROUP, VERSION};
use workgen_core::{EnvelopeMode, ModeSource, ResolvedMode, json::text_at};

use super::{Api, ApiError, Request};

#[derive(Default)]
pub struct HubModeReader {
    /// The document has 1.5 MB, so it is sent again only when its ETag changes.
    last: Mutex<Option<(HeaderValue, EnvelopeMode)>>,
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
        Ok(ResolvedMode {
            mode: self.read_schema(api, &group).await?,
            source: ModeSource::Schema,
        })
    }

    /// Asks for the document itself. The index at `/openapi/v3` has its hash too, but lags behind by a second or more.
    async fn read_schema(&self, api: &Api, group: &str) -> Result<EnvelopeMode, ApiError> {
        let mut request = Request::discovery(&format!("/openapi/v3/{group}"));
        let known = self.last.lock().clone();
        if let Some((tag, _)) = &known {
            request = request.unless_tagged(tag.clone());
        }
        let reply = api.call_with_head(request).await?;
        if let Some((_, mode)) = known
            && reply.status() == StatusCode::NOT_MODIFIED
        {
            return Ok(mode);
        }
        let document: Document =
            serde_json::from_str(reply.body()).map_err(|error| ApiError::transport(&error))?;
        // A server that has just started publishes its CRDs' schemas one by one.
        let placement = document.components.schemas.placement.ok_or_else(|| {
            ApiError::Transport("the hub has not published the schema of its placements".into())
        })?;
        let mode = mode_of(&placement);
        *self.last.lock() = reply.headers().get(ETAG).map(|tag| (tag.clone(), mode));
        Ok(mode)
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
