//! What the controller's Lease says: its settings, and whether it leads.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use workgen_api::keys;
use workgen_core::Settings;

use crate::{
    LEASE_NAME, Reader, UNELECTED_LEASE_NAME,
    client::{ApiError, Class, Collection},
};

/// Covers a failover, and a clock that differs from the leader's.
const SLACK: SignedDuration = SignedDuration::from_secs(15);

#[derive(Default)]
pub struct Leadership {
    pub settings: Option<Settings>,
    /// `None` if that can't be told: the Lease may not be read, or the controller runs without an election.
    pub is_led: Option<bool>,
    pub renewed: Option<Timestamp>,
}

fn renewed(lease: &Lease) -> Option<Timestamp> {
    Some(lease.spec.as_ref()?.renew_time.as_ref()?.0)
}

impl Leadership {
    fn of(lease: &Lease, now: Timestamp) -> Self {
        let spec = lease.spec.clone().unwrap_or_default();
        let lasts = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(0).into());
        let is_held = spec.holder_identity.is_some_and(|holder| !holder.is_empty())
            && renewed(lease).is_some_and(|renewed| now.duration_since(renewed) < lasts + SLACK);
        let published = lease.metadata.annotations.as_ref().and_then(|annotations| annotations.get(keys::SETTINGS));
        Self {
            settings: published.and_then(|json| serde_json::from_str(json).ok()),
            is_led: (lease.metadata.name.as_deref() == Some(LEASE_NAME)).then_some(is_held),
            renewed: renewed(lease),
        }
    }
}

impl Reader {
    /// By the Lease that was written last, in any namespace.
    pub async fn leadership(&self) -> Result<Leadership, ApiError> {
        let mut leases: Vec<Lease> = Vec::new();
        for name in [LEASE_NAME, UNELECTED_LEASE_NAME] {
            let params = kube::api::ListParams::default().fields(&format!("metadata.name={name}"));
            let each = |json: &str| leases.extend(serde_json::from_str(json).ok());
            match self.api.list_at(&Collection::built_in::<Lease>(None), params, false, each).await {
                Err(error) if error.class() == Class::Forbidden => return Ok(Leadership::default()),
                listed => listed?,
            };
        }
        let none = Leadership { is_led: Some(false), ..Leadership::default() };
        Ok(leases
            .iter()
            .max_by_key(|lease| renewed(lease))
            .map_or(none, |lease| Leadership::of(lease, Timestamp::now())))
    }
}
