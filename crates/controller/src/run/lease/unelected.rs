//! Without an election, the settings go on a Lease of another name, which nobody holds or renews.

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use workgen_api::keys;
use workgen_core::{Settings, json::to_json};

use crate::{
    UNELECTED_LEASE_NAME as NAME,
    client::{Api, ApiError, Collection},
};

pub async fn publish(api: &Api, namespace: &str, settings: &Settings) -> Result<(), ApiError> {
    let leases = Collection::built_in::<Lease>(Some(namespace));
    let stored = api.find(leases.get(NAME)).await?;
    let mut lease: Lease = stored.as_ref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    lease.metadata.name = Some(NAME.into());
    lease.metadata.annotations.get_or_insert_default().insert(keys::SETTINGS.into(), to_json(settings));
    lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
    let body = to_json(&lease);
    api.call(if stored.is_some() { leases.update(NAME, body) } else { leases.create(body) }).await.map(drop)
}
