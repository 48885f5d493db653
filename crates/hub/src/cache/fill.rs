//! Fills the caches, and fills them anew when they can no longer be trusted.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{
    sync::oneshot,
    task::JoinSet,
    time::{Instant, sleep},
};
use tracing::{info, warn};
use workgen_api::Kind;

use crate::{
    cache::{
        Cache, history,
        restore::{Event, Loss, State},
        watch::{Start, Watch},
    },
    client::Api,
};

pub async fn keep_filled(api: Api, cache: Arc<Cache>) {
    // The time before the first list is no freeze.
    cache.on_event(Event::Recovered);
    let tick = async {
        loop {
            sleep(Duration::from_secs(1)).await;
            cache.on_event(Event::Tick);
        }
    };
    let fill = async {
        let mut start = Start::ListFromServersCache;
        loop {
            let mut watches = start_watches(&api, &cache, start);
            history::watch_over(&api.unthrottled(), &cache).await;
            watches.shutdown().await;
            start = recover(&cache);
        }
    };
    tokio::join!(tick, fill);
}

fn start_watches(api: &Api, cache: &Arc<Cache>, start: Start) -> JoinSet<()> {
    let (started, mut tasks, mut lists) = (Instant::now(), JoinSet::new(), Vec::new());
    for kind in cache.source.served() {
        let (done, listed) = oneshot::channel();
        tasks.spawn(
            Watch {
                api: api.clone(),
                cache: cache.clone(),
                kind,
            }
            .run(start, done),
        );
        lists.push(listed);
    }
    if start != Start::Resume {
        let cache = cache.clone();
        tasks.spawn(async move {
            if join_all(lists).await.iter().all(Result::is_ok) {
                cache.trust.set_filled();
                let (bindings, works) =
                    cache.read(|index| (index.bindings().count(), index.count(Kind::Work)));
                info!(
                    bindings,
                    works,
                    milliseconds = started.elapsed().as_millis() as u64,
                    "caches are in sync"
                );
            }
        });
    }
    tasks
}

/// Carries out the verdict, and says how the watches go on.
fn recover(cache: &Cache) -> Start {
    let (verdict, is_filled) = cache
        .trust
        .look(|standing| (standing.detector.state.clone(), standing.is_filled));
    let start = match verdict {
        State::Rewinding { to } if is_filled => {
            cache.update(None, |index| index.rewind(to));
            Start::Resume
        }
        verdict => {
            let why = if let State::Lost(loss) = verdict {
                loss
            } else {
                Loss::Unproven
            };
            warn!("dropping every cache and listing again: {why}");
            cache.forget_all();
            Start::List
        }
    };
    cache.on_event(Event::Recovered);
    start
}
