//! Without an election, a Lease of another name only tells the commands that the process runs, and with what settings.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime};
use tokio::time::Instant;
use tracing::warn;
use workgen_core::json::to_json;
use workgen_hub::{
    UNELECTED_LEASE_NAME as NAME,
    client::{Api, ApiError, Collection},
};

use super::publication::Publication;

const RENEW_EVERY: Duration = Duration::from_secs(20);
const LASTS_SECONDS: i32 = 45;

pub struct Announcer {
    pub api: Api,
    pub namespace: String,
    pub identity: String,
    pub publication: Publication,
}

impl Announcer {
    /// It never returns. Nothing that we write depends on this Lease, so a failure is only a warning.
    pub async fn keep_announcing(&mut self) {
        let mut has_warned = false;
        loop {
            match self.write(Some(self.identity.clone())).await {
                Err(error) if !has_warned => {
                    warn!(
                        "can't publish the settings, so the commands must be given the same flags: {error}"
                    );
                    has_warned = true;
                }
                _ => {}
            }
            self.publication
                .wait_for_renewal(Instant::now() + RENEW_EVERY)
                .await;
        }
    }

    /// `None` gives the Lease up.
    pub async fn write(&mut self, holder: Option<String>) -> Result<(), ApiError> {
        let leases = Collection::built_in::<Lease>(Some(&self.namespace));
        let stored = self.api.find(leases.get(NAME)).await?;
        let mut lease: Lease = stored
            .as_ref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        lease.metadata.name = Some(NAME.into());
        self.publication.write_on(&mut lease);
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity != holder {
            spec.holder_identity = holder;
            spec.acquire_time = now.clone();
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(LASTS_SECONDS);
        let body = to_json(&lease);
        self.api
            .call(if stored.is_some() {
                leases.update(NAME, body)
            } else {
                leases.create(body)
            })
            .await
            .map(drop)
    }
}
