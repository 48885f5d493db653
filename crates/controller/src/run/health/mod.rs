//! Whether this process does its job, as the leader, a standby or a shadow. The log, `/readyz` and the metrics all ask here.

#[cfg(test)]
mod cache_tests;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::{Instant, sleep};
use tracing::{info, warn};
use workgen_api::Kind;
use workgen_hub::cache::{
    Cache,
    restore::{SHORTEST_RESTORE, State},
    trust::Standing,
};

use crate::run::controller::Controller;

/// A watch that is down for less is being resumed, and the main thread has had no turn for less only under load.
const GRACE: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotServing {
    #[error("the hub has not answered the checks at the start yet")]
    Starting,
    #[error("the caches are not in sync yet")]
    Listing,
    #[error("the main thread has made no progress for {} s", GRACE.as_secs())]
    Stalled,
    #[error(
        "the hub is out of reach, and must show that it was not restored before anything is written"
    )]
    HubUnreachable,
    #[error("the watch of {0} is down, so its changes go unseen")]
    WatchDown(Kind),
    #[error("the Lease can't be read or written")]
    Lease,
}

impl NotServing {
    pub const ALL: [Self; 6] = [
        Self::Starting,
        Self::Listing,
        Self::Stalled,
        Self::HubUnreachable,
        Self::WatchDown(Kind::Work),
        Self::Lease,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Listing => "listing",
            Self::Stalled => "stalled",
            Self::HubUnreachable => "hub_unreachable",
            Self::WatchDown(_) => "watch_down",
            Self::Lease => "lease",
        }
    }
}

#[derive(Default)]
pub struct Health {
    /// Set once the checks at the start have passed.
    pub controller: OnceLock<Arc<Controller>>,
    pub lease_fails: Arc<AtomicBool>,
}

impl Health {
    pub fn check(&self) -> Result<(), NotServing> {
        check_cache(&self.controller.get().ok_or(NotServing::Starting)?.cache)?;
        if self.lease_fails.load(Relaxed) {
            Err(NotServing::Lease)
        } else {
            Ok(())
        }
    }

    pub async fn log_changes(self: Arc<Self>) {
        // A start that fails ends with a line of its own.
        let (mut logged, mut has_warned) = (Err(NotServing::Starting), false);
        loop {
            sleep(Duration::from_millis(500)).await;
            let health = self.check();
            match health {
                _ if health == logged => {}
                Err(why @ NotServing::Listing) => info!(reason = why.label(), "not serving: {why}"),
                Err(why) => {
                    warn!(reason = why.label(), "not serving: {why}");
                    has_warned = true;
                }
                Ok(()) if has_warned => info!("serving again"),
                Ok(()) => {}
            }
            logged = health;
        }
    }
}

pub(crate) fn check_cache(cache: &Cache) -> Result<(), NotServing> {
    let now = Instant::now();
    cache.trust.look(|standing| check_standing(standing, now))?;
    // Snapshots are read live where their watch lags, so serving goes on without that.
    let is_needed =
        |kind: Kind| kind.is_binding() || matches!(kind, Kind::Work | Kind::MemberCluster);
    let watches = cache.watches.lock();
    let down = watches
        .iter()
        .find(|(kind, watch)| is_needed(**kind) && watch.down_for(now) >= Some(GRACE));
    down.map_or(Ok(()), |(kind, _)| Err(NotServing::WatchDown(*kind)))
}

fn check_standing(standing: &Standing, now: Instant) -> Result<(), NotServing> {
    match &standing.detector.state {
        State::Suspected(suspicion) if now - suspicion.since >= SHORTEST_RESTORE => {
            Err(NotServing::HubUnreachable)
        }
        _ if !standing.is_filled => Err(NotServing::Listing),
        _ if now - standing.detector.last_event >= GRACE => Err(NotServing::Stalled),
        _ => Ok(()),
    }
}
