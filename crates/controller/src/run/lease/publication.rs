//! What the leader writes on its Lease for the commands.

use k8s_openapi::api::coordination::v1::Lease;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use workgen_api::keys;
use workgen_core::{Observations, Settings, json::to_json};

pub struct Publication {
    pub settings: Settings,
    pub observations: watch::Receiver<Observations>,
}

impl Publication {
    pub(super) fn write_on(&mut self, lease: &mut Lease) {
        let annotations = lease.metadata.annotations.get_or_insert_default();
        annotations.insert(keys::SETTINGS.into(), to_json(&self.settings));
        annotations.insert(
            keys::OBSERVATIONS.into(),
            to_json(&*self.observations.borrow_and_update()),
        );
    }

    /// Returns when the next renewal is due, or sooner if there is news.
    pub(super) async fn wait_for_renewal(&mut self, due: Instant) {
        tokio::select! {
            () = sleep_until(due) => {}
            Ok(()) = self.observations.changed() => {}
        }
    }
}
