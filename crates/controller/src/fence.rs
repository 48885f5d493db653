//! Reads whether the chart's admission policies keep KubeFleet's generator out.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::ListParams;
use serde::{Deserialize, Serialize};

use crate::client::{Api, ApiError, Collection};

/// On each policy and its binding, with the part of the fence that it is.
const LABEL: &str = "fleet-workgen/fence";
/// On each policy, with the users that it stops.
const USERS: &str = "fleet-workgen/users";
const VALIDATING_PARTS: [&str; 3] = ["works", "status", "finalizer"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FenceState {
    Quiet,
    Plain,
    /// Some of its policies or their bindings are missing.
    Incomplete,
    Absent,
    /// We may not list admission policies.
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fence {
    pub state: FenceState,
    pub users: BTreeSet<String>,
}

impl Fence {
    pub(crate) async fn read(api: &Api) -> Self {
        Self::try_read(api).await.unwrap_or(Self { state: FenceState::Unknown, users: BTreeSet::new() })
    }

    async fn try_read(api: &Api) -> Result<Self, ApiError> {
        let (mut parts, mut users) = (BTreeSet::new(), BTreeSet::new());
        for family in ["validating", "mutating"] {
            let bindings = list(api, &format!("{family}admissionpolicybindings")).await?;
            for policy in list(api, &format!("{family}admissionpolicies")).await? {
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
        Ok(Self { state, users })
    }
}

/// The fence's objects of one resource, in whichever version the server has it.
async fn list(api: &Api, resource: &str) -> Result<Vec<ObjectMeta>, ApiError> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Item>,
    }
    #[derive(Deserialize)]
    struct Item {
        metadata: ObjectMeta,
    }
    for version in ["v1", "v1beta1"] {
        let policies =
            Collection::at("AdmissionPolicy", format!("/apis/admissionregistration.k8s.io/{version}/{resource}"));
        match api.call_for::<List>(policies.list(&ListParams::default().labels(LABEL))).await {
            Err(error) if error.code() == Some(404) => {}
            listed => return Ok(listed?.items.into_iter().map(|item| item.metadata).collect()),
        }
    }
    Ok(Vec::new())
}
