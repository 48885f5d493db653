//! Keeps the hub's envelope override mode in the index, so that an upgrade of KubeFleet needs no step of ours.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tracing::{info, warn};

use crate::{
    cache::{Cache, freshness::SPACING, source::Source},
    client::{ApiError, hub_mode::HubModeReader},
};

/// No write waits for this. It only bounds how old the published mode can be.
const LOOK_EVERY: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct HubMode {
    reader: HubModeReader,
    /// When the last read ended, and what came of it.
    last: tokio::sync::Mutex<Option<(Instant, LastRead)>>,
}

enum LastRead {
    /// It began after all that has this resourceVersion was written, in this epoch of the caches.
    Covers {
        version: u64,
        epoch: u32,
    },
    Failed(ApiError),
}

impl Cache {
    /// Makes sure that the index has the mode as the hub told it at this resourceVersion, or later.
    pub async fn verify_hub_mode(&self, needed: u64) -> Result<(), ApiError> {
        let Source::Live { api, .. } = &self.source else {
            return Ok(());
        };
        let asked = Instant::now();
        let mut last = self.hub_mode.last.lock().await;
        let present_epoch = self.trust.look(|standing| standing.epoch);
        match &*last {
            Some((_, LastRead::Covers { version, epoch }))
                if *version >= needed && *epoch == present_epoch =>
            {
                return Ok(());
            }
            // Those who have waited for a read share its failure, or they would each hold a worker for its deadline.
            Some((ended, LastRead::Failed(error))) if *ended > asked => return Err(error.clone()),
            Some((ended, _)) => sleep_until(*ended + SPACING).await,
            None => {}
        }
        let version = self.read(|index| index.newest_version);
        match self.hub_mode.reader.read(api).await {
            Ok(mode) => {
                if self.update(None, |index| index.set_hub_mode(mode)) {
                    info!("the hub's envelope override mode is {mode}");
                }
                *last = Some((
                    Instant::now(),
                    LastRead::Covers {
                        version,
                        epoch: present_epoch,
                    },
                ));
                Ok(())
            }
            Err(cause) => {
                let error = ApiError::Transport(format!(
                    "can't ask the hub for its envelope override mode: {cause}"
                ));
                *last = Some((Instant::now(), LastRead::Failed(error.clone())));
                Err(error)
            }
        }
    }

    /// Asks the hub again and again, and calls `looked` after each answer.
    pub async fn follow_hub_mode(&self, looked: impl Fn()) {
        loop {
            let epoch = self.trusted().await;
            match self.verify_hub_mode(u64::MAX).await {
                Ok(()) => looked(),
                Err(error) => warn!("{error}"),
            }
            tokio::select! {
                () = sleep(LOOK_EVERY) => {}
                () = self.dropped(epoch) => {}
            }
        }
    }
}
