//! Reads whether the chart's admission policies keep KubeFleet's generator out.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::ListParams;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use workgen_hub::client::{Api, ApiError, Collection};

use crate::Reader;

pub(super) const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
/// On each policy, its binding and the webhook, with the part of the fence that it is.
pub(super) const LABEL: &str = "fleet-workgen/fence";
const PARTS: [&str; 3] = ["works", "status", "finalizer"];

/// The chart lets everyone get this policy, and only administrators can list them all.
const PUBLIC_POLICY: &str = "fleet-workgen-fence-works";

/// These are on each policy. Lists are separated by commas.
const USERS: &str = "fleet-workgen/users";
const EXEMPT: &str = "fleet-workgen/exempt";
const LEASE_NAMESPACE: &str = "fleet-workgen/lease-namespace";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FenceState {
    #[serde(rename = "plain")]
    Standing,
    /// Some of its policies or their bindings are missing.
    Incomplete,
    Absent,
    /// We may not list admission policies.
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fence {
    pub state: FenceState,
    /// Those that it stops by name.
    pub users: BTreeSet<String>,
    /// It stops every ServiceAccount too, but for those of `kube-system` and the exempt ones.
    pub service_accounts: bool,
    /// The controller's own account is among them.
    pub exempt: BTreeSet<String>,
    /// Where the release that holds the fence has its Lease. There are several only if there are several releases.
    #[serde(skip)]
    pub lease_namespaces: BTreeSet<String>,
    #[serde(skip)]
    pub changed: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Policy {
    metadata: ObjectMeta,
}

impl Fence {
    fn add(&mut self, policy: &ObjectMeta) {
        let annotations = policy.annotations.clone().unwrap_or_default();
        let listed = |key: &str| {
            let names = annotations.get(key).map_or("", String::as_str).split(',');
            names
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect::<Vec<_>>()
        };
        self.users.extend(listed(USERS));
        self.service_accounts |= annotations.contains_key(EXEMPT);
        self.exempt.extend(listed(EXEMPT));
        self.lease_namespaces.extend(listed(LEASE_NAMESPACE));
        // The server's own checks of a policy write its status, and change nothing.
        let writes = policy
            .managed_fields
            .iter()
            .flatten()
            .filter(|write| write.subresource.is_none());
        let times = writes
            .filter_map(|write| write.time.as_ref())
            .chain(&policy.creation_timestamp);
        self.changed = self.changed.max(times.map(|time| time.0).max());
    }

    async fn listed(api: &Api) -> Result<Self, ApiError> {
        let list = async |resource: &str| match list::<Policy>(
            api,
            format!("{ADMISSION}/{resource}"),
            LABEL,
        )
        .await
        {
            // Kubernetes before 1.30 has no admission policies.
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            listed => listed,
        };
        let bindings = list("validatingadmissionpolicybindings").await?;
        let mut fence = Self::default();
        let mut parts = BTreeSet::new();
        for Policy { metadata } in list("validatingadmissionpolicies").await? {
            if bindings
                .iter()
                .any(|binding| binding.metadata.name == metadata.name)
            {
                fence.add(&metadata);
                parts.extend(metadata.labels.and_then(|mut labels| labels.remove(LABEL)));
            }
        }
        fence.state = match PARTS.iter().filter(|part| parts.contains(**part)).count() {
            0 => FenceState::Absent,
            found if found < PARTS.len() => FenceState::Incomplete,
            _ => FenceState::Standing,
        };
        Ok(fence)
    }

    /// One policy says whose Lease counts, though not whether the fence is whole.
    async fn public_part(api: &Api) -> Self {
        let policies = Collection::at("Fence", format!("{ADMISSION}/validatingadmissionpolicies"));
        let mut fence = Self::default();
        if let Ok(Policy { metadata }) = api.call_for(policies.get(PUBLIC_POLICY)).await {
            fence.add(&metadata);
        }
        fence
    }
}

impl Reader {
    pub async fn fence(&self) -> Fence {
        match Fence::listed(&self.api).await {
            Ok(fence) => fence,
            Err(_) => Fence::public_part(&self.api).await,
        }
    }
}

pub(super) async fn list<T: DeserializeOwned>(
    api: &Api,
    path: String,
    selector: &str,
) -> Result<Vec<T>, ApiError> {
    #[derive(Deserialize)]
    struct List<T> {
        /// Kubernetes 1.30 leaves it out of an empty list of policies.
        items: Option<Vec<T>>,
    }
    let request = Collection::at("Fence", path).list(&ListParams::default().labels(selector));
    Ok(api
        .call_for::<List<T>>(request)
        .await?
        .items
        .unwrap_or_default())
}
