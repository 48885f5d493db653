//! Notices that the hub no longer serves a kind, as when its CRD has been deleted.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use workgen_api::Kind;

use crate::{
    cache::Cache,
    client::{Api, preflight::discover},
};

const PERIOD: Duration = Duration::from_secs(2);
/// An API server that has just started lacks its custom kinds for a moment, so one look proves nothing.
const LOOKS: u32 = 4;

/// It asks the hub only while a watch is down.
pub async fn until_one_is_gone(api: &Api, cache: &Cache, kinds: &[Kind]) -> Kind {
    let mut looks = 0;
    loop {
        sleep(PERIOD).await;
        let is_down = cache.watches.lock().values().any(|watch| watch.down_for(Instant::now()).is_some());
        let served = if is_down { discover(api).await.ok() } else { None };
        match served.and_then(|served| kinds.iter().find(|kind| !served.contains(kind))) {
            Some(gone) if looks + 1 == LOOKS => return *gone,
            Some(_) => looks += 1,
            None => looks = 0,
        }
    }
}
