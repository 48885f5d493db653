//! Fills the caches, and fills them anew when the hub has gone back in time.
//!
//! After etcd is restored from a backup, resourceVersions repeat, and a watch that resumes misses the difference. A
//! restore stops the API server, so every watch that breaks puts the caches in doubt, and nothing is written until the
//! hub has shown that its history still holds the newest write that we know of.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::oneshot,
    task::JoinSet,
    time::{Instant, sleep},
};
use tracing::{debug, info, warn};
use workgen_api::Kind;

use crate::{
    cache::{Cache, index::Witness, watch::Watch},
    client::{Api, ApiError, Class, Selection, backoff},
};

/// How often we compare versions without a reason, in case a restore has broken no watch.
const ROUTINE_CHECK: Duration = Duration::from_secs(20);

pub async fn keep_filled(api: Api, cache: Arc<Cache>, kinds: Vec<Kind>) {
    // The server's cache may be old, which the watches make up for. After a restore it may be of another history.
    let mut from_cache = true;
    loop {
        let (started, mut watches) = (Instant::now(), JoinSet::new());
        let lists = kinds.iter().map(|&kind| {
            let (synced, listed) = oneshot::channel();
            watches.spawn(Watch { api: api.clone(), cache: cache.clone(), kind }.run(from_cache, synced));
            listed
        });
        futures::future::join_all(lists).await;
        cache.set_filled();
        let (bindings, works) = cache.read(|index| (index.bindings().count(), index.count(Kind::Work)));
        info!(bindings, works, milliseconds = started.elapsed().as_millis() as u64, "caches are in sync");

        let why = until_untrustworthy(&api.unthrottled(), &cache).await;
        warn!("dropping every cache and listing again: {why}");
        watches.shutdown().await;
        cache.forget_all();
        from_cache = false;
    }
}

async fn until_untrustworthy(api: &Api, cache: &Cache) -> &'static str {
    const RESTORED: &str = "the hub has gone back in time, as after a restore of etcd";
    loop {
        tokio::select! {
            witness = cache.doubted() => {
                let Some(witness) = witness else { return "the hub may have been restored" };
                match persistently(|| is_in_history(api, &witness)).await {
                    Some(true) => cache.trust_up_to(witness.version),
                    Some(false) => return RESTORED,
                    None => return "a watch broke, and the hub can no longer show that it was not restored",
                }
            }
            () = sleep(ROUTINE_CHECK) => {
                cache.read(|index| cache.live_reads.prune(|kind| index.watermark(kind)));
                let known = cache.read(|index| Kind::ALL.map(|kind| index.watermark(kind)).into_iter().fold(index.newest_version, u64::max));
                if api.present_version().await.is_ok_and(|present| present < known) {
                    return RESTORED;
                }
            }
        }
    }
}

/// `None` if that part of the history has been compacted.
async fn is_in_history(api: &Api, witness: &Witness) -> Result<Option<bool>, ApiError> {
    if api.present_version().await? < witness.version {
        return Ok(Some(false));
    }
    let collection = Selection { namespace: witness.key.namespace(), ..Selection::all(witness.kind) }.collection();
    match api.list_one(&collection, witness.key.name(), Some(witness.version)).await {
        Err(error) if error.class() == Class::Expired => Ok(None),
        then => Ok(Some(witness.is_confirmed_by(then?.as_deref()))),
    }
}

/// The watches have said already that the hub is out of reach.
async fn persistently<T, F: Future<Output = Result<T, ApiError>>>(ask: impl Fn() -> F) -> T {
    let mut failures = 0;
    loop {
        match ask().await {
            Ok(answer) => return answer,
            Err(error) => debug!("can't check the hub's history: {error}"),
        }
        failures += 1;
        sleep(backoff::delay(failures, Duration::from_secs(2))).await;
    }
}
