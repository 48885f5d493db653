//! Notices that the CRD of one of our kinds has been installed, or deleted.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::warn;
use workgen_api::Kind;

use crate::{
    cache::{Cache, restore::Event},
    client::{Api, ApiError, Selection, preflight::discover},
};

const PERIOD: Duration = Duration::from_secs(2);
/// An API server that has just started lacks its custom kinds for a moment, so one look proves nothing.
const LOOKS: u32 = 4;
const LOOK_FOR_MORE_EVERY: Duration = Duration::from_secs(5);

/// It asks the hub only while a watch is down.
pub async fn until_one_is_gone(api: &Api, cache: &Cache) -> Kind {
    let mut looks = 0;
    loop {
        sleep(PERIOD).await;
        let is_down = cache
            .watches
            .lock()
            .values()
            .any(|watch| watch.down_for(Instant::now()).is_some());
        let served = if is_down {
            discover(api).await.ok()
        } else {
            None
        };
        match served.and_then(|served| {
            cache
                .source
                .served()
                .into_iter()
                .find(|kind| !served.contains(kind))
        }) {
            Some(gone) if looks + 1 == LOOKS => return gone,
            Some(_) => looks += 1,
            None => looks = 0,
        }
    }
}

/// Takes up the namespaced kinds once they are installed, and returns when none is missing.
pub async fn follow_new_ones(api: &Api, cache: &Cache) {
    while cache.source.served().len() < Kind::GENERATORS.len() {
        sleep(LOOK_FOR_MORE_EVERY).await;
        cache.trusted().await;
        match new_kinds(api, &cache.source.served()).await {
            Ok(new) if new.is_empty() => {}
            Ok(new) => {
                cache.source.serve_too(&new);
                // Bindings may have been judged without them, so all is read and decided again.
                cache.on_event(Event::MoreKinds);
            }
            Err(error) => {
                warn!("can't look for kinds that were installed since the start: {error}")
            }
        }
    }
}

async fn new_kinds(api: &Api, known: &[Kind]) -> Result<Vec<Kind>, ApiError> {
    let served = discover(api).await?;
    let is_usable =
        |kind: &Kind| *kind != Kind::ResourceBinding || served.contains(&Kind::ResourceSnapshot);
    let new: Vec<_> = served
        .iter()
        .copied()
        .filter(|kind| !known.contains(kind) && is_usable(kind))
        .collect();
    for kind in &new {
        // A kind that we may not list would keep the caches from ever being filled.
        api.list_one(&Selection::all(*kind).collection(), "any", None)
            .await?;
    }
    Ok(new)
}
