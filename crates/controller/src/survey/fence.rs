//! Reads whether the chart's admission policies keep KubeFleet's generator out, and whether its webhook pauses it.

use std::collections::BTreeSet;

use k8s_openapi::{
    api::{admissionregistration::v1::MutatingWebhookConfiguration, discovery::v1::EndpointSlice},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::api::ListParams;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::client::{Api, ApiError, Collection};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io";
/// On each policy, its binding and the webhook, with the part of the fence that it is.
const LABEL: &str = "fleet-workgen/fence";
/// On each policy, with the users that it stops.
const USERS: &str = "fleet-workgen/users";
const VALIDATING_PARTS: [&str; 3] = ["works", "status", "finalizer"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FenceState {
    /// It has the MutatingAdmissionPolicy that charts without the pause installed.
    Quiet,
    Plain,
    /// Some of its policies or their bindings are missing.
    Incomplete,
    Absent,
    /// We may not list admission policies.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PauseState {
    Standing,
    /// Its Service has no ready pod.
    Unserved,
    /// Its webhook has no CA, as when cert-manager has not injected one.
    Untrusted,
    /// The quiet fence's policy runs first, and leaves the webhook no change to see.
    Hidden,
    Absent,
    /// We may not list webhook configurations.
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fence {
    pub state: FenceState,
    pub users: BTreeSet<String>,
    pub pause: PauseState,
}

impl Fence {
    pub(crate) async fn read(api: &Api) -> Self {
        let (state, users) = Self::read_policies(api).await.unwrap_or((FenceState::Unknown, BTreeSet::new()));
        let pause = match read_pause(api).await.unwrap_or(PauseState::Unknown) {
            PauseState::Standing if state == FenceState::Quiet => PauseState::Hidden,
            pause => pause,
        };
        Self { state, users, pause }
    }

    async fn read_policies(api: &Api) -> Result<(FenceState, BTreeSet<String>), ApiError> {
        let (mut parts, mut users) = (BTreeSet::new(), BTreeSet::new());
        for family in ["validating", "mutating"] {
            let bindings = policies(api, &format!("{family}admissionpolicybindings")).await?;
            for policy in policies(api, &format!("{family}admissionpolicies")).await? {
                if bindings.iter().any(|binding| binding.name == policy.name) {
                    parts.extend(policy.labels.and_then(|mut labels| labels.remove(LABEL)));
                    let named = policy.annotations.and_then(|mut annotations| annotations.remove(USERS));
                    users.extend(named.iter().flat_map(|named| named.split(',')).map(String::from));
                }
            }
        }
        let state = match VALIDATING_PARTS.iter().filter(|part| parts.contains(**part)).count() {
            0 => FenceState::Absent,
            found if found < VALIDATING_PARTS.len() => FenceState::Incomplete,
            _ if parts.contains("quiet") => FenceState::Quiet,
            _ => FenceState::Plain,
        };
        Ok((state, users))
    }
}

async fn read_pause(api: &Api) -> Result<PauseState, ApiError> {
    let path = format!("{ADMISSION}/v1/mutatingwebhookconfigurations");
    let configurations: Vec<MutatingWebhookConfiguration> = list(api, path, LABEL).await?;
    let Some(webhook) = configurations.into_iter().filter_map(|found| found.webhooks).flatten().next() else {
        return Ok(PauseState::Absent);
    };
    // A URL may have a publicly trusted certificate, and has no endpoints to look at.
    let Some(service) = webhook.client_config.service else { return Ok(PauseState::Standing) };
    if webhook.client_config.ca_bundle.is_none_or(|bundle| bundle.0.is_empty()) {
        return Ok(PauseState::Untrusted);
    }
    let path = format!("/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices", service.namespace);
    let selector = format!("kubernetes.io/service-name={}", service.name);
    // Even a Service without pods has a slice, so having none to look at says nothing.
    let slices: Vec<EndpointSlice> = list(api, path, &selector).await.unwrap_or_default();
    let mut endpoints = slices.iter().flat_map(|slice| slice.endpoints.iter().flatten());
    let is_served = endpoints.any(|endpoint| endpoint.conditions.as_ref().and_then(|c| c.ready) != Some(false));
    Ok(if is_served || slices.is_empty() { PauseState::Standing } else { PauseState::Unserved })
}

/// The fence's objects of one resource, in whichever version the server has it.
async fn policies(api: &Api, resource: &str) -> Result<Vec<ObjectMeta>, ApiError> {
    #[derive(Deserialize)]
    struct Item {
        metadata: ObjectMeta,
    }
    for version in ["v1", "v1beta1"] {
        match list::<Item>(api, format!("{ADMISSION}/{version}/{resource}"), LABEL).await {
            Err(error) if error.code() == Some(404) => {}
            listed => return Ok(listed?.into_iter().map(|item| item.metadata).collect()),
        }
    }
    Ok(Vec::new())
}

async fn list<T: DeserializeOwned>(api: &Api, path: String, selector: &str) -> Result<Vec<T>, ApiError> {
    #[derive(Deserialize)]
    struct List<T> {
        /// Kubernetes 1.30 leaves it out of an empty list of policies.
        items: Option<Vec<T>>,
    }
    let request = Collection::at("Fence", path).list(&ListParams::default().labels(selector));
    Ok(api.call_for::<List<T>>(request).await?.items.unwrap_or_default())
}
