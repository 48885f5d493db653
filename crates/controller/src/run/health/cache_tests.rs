//! The watches, the restore detection and the health together, on a quiet hub with one Work.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;
use workgen_api::Kind;
use workgen_core::Policy;
use workgen_hub::{
    cache::{Cache, fill::keep_filled, source::Source},
    client::scripted::{Asked, Reply, Scripted},
};

use crate::run::health::{NotServing, check_cache};

const WITNESS: u64 = 7;
const KINDS: [Kind; 2] = [Kind::Work, Kind::MemberCluster];

#[derive(Clone, Copy)]
struct Hub {
    /// Above the witness's, a list tells of absences that nothing can prove.
    version: u64,
    is_down: bool,
    refuses_cluster_watch: bool,
    refuses_history: bool,
    watches_break_after: u64,
}

const QUIET: Hub = Hub {
    version: 9,
    is_down: false,
    refuses_cluster_watch: false,
    refuses_history: false,
    watches_break_after: 20,
};

impl Hub {
    fn answer(self, asked: &Asked) -> Reply {
        let has = |text| asked.uri.contains(text);
        if self.is_down || self.refuses_history && has("Exact") {
            return Reply::Refusal(503);
        }
        match (has("watch=true"), has("/works")) {
            (true, false) if self.refuses_cluster_watch => Reply::Refusal(503),
            (true, _) => Reply::BreaksAfter(Duration::from_secs(self.watches_break_after)),
            (false, is_works) => {
                let metadata = json!({"namespace": "a", "name": "b", "uid": "c", "resourceVersion": WITNESS.to_string()});
                let items = Vec::from_iter(is_works.then(|| json!({"metadata": metadata})));
                Reply::Json(
                    json!({"metadata": {"resourceVersion": self.version.to_string()}, "items": items}),
                )
            }
        }
    }
}

struct Run {
    hub: Arc<Mutex<Hub>>,
    scripted: Scripted,
    cache: Arc<Cache>,
}

impl Run {
    async fn start(hub: Hub) -> Self {
        let hub = Arc::new(Mutex::new(hub));
        let answering = hub.clone();
        let scripted = Scripted::new(move |asked| answering.lock().answer(asked));
        let source = Source::live(scripted.api.clone(), KINDS.into());
        let cache = Arc::new(Cache::new(
            Policy::default(),
            source,
            1 << 20,
            Box::new(|_, _| ()),
        ));
        tokio::spawn(keep_filled(scripted.api.clone(), cache.clone()));
        assert_eq!(check_cache(&cache), Err(NotServing::Listing));
        cache.trusted().await;
        Self {
            hub,
            scripted,
            cache,
        }
    }

    /// How often the caches have been dropped, and the health, after so many more seconds.
    async fn after(&self, seconds: u64) -> (u32, Result<(), NotServing>) {
        sleep(Duration::from_secs(seconds)).await;
        (
            self.cache.trust.look(|standing| standing.epoch),
            check_cache(&self.cache),
        )
    }

    fn watches_of(&self, plural: &str) -> usize {
        self.scripted
            .take()
            .iter()
            .filter(|asked| asked.uri.contains(plural) && asked.uri.contains("watch=true"))
            .count()
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_cut_or_silent_resumes() {
    for (watches_break_after, watches) in [(20, 30), (3600, 15)] {
        let run = Run::start(Hub {
            watches_break_after,
            ..QUIET
        })
        .await;
        assert_eq!(run.after(595).await, (0, Ok(())));
        assert_eq!(run.watches_of("/works"), watches);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_watch_backs_off_and_is_reported_and_the_caches_stay() {
    let run = Run::start(Hub {
        refuses_cluster_watch: true,
        ..QUIET
    })
    .await;
    assert_eq!(run.after(10).await, (0, Ok(())));
    assert_eq!(
        run.after(50).await,
        (0, Err(NotServing::WatchDown(Kind::MemberCluster)))
    );
    assert!(run.watches_of("/memberclusters") < 30);
    run.hub.lock().refuses_cluster_watch = false;
    assert_eq!(run.after(10).await, (0, Ok(())));
}

#[tokio::test(start_paused = true)]
async fn after_an_outage_only_what_the_hub_confirms_is_kept() {
    for (version, refuses_history, drops) in
        [(WITNESS, false, 0), (WITNESS, true, 1), (9, false, 1)]
    {
        let run = Run::start(Hub {
            version,
            refuses_history,
            ..QUIET
        })
        .await;
        run.hub.lock().is_down = true;
        assert_eq!(run.after(60).await, (0, Err(NotServing::HubUnreachable)));
        run.hub.lock().is_down = false;
        assert_eq!(
            run.after(15).await,
            (drops, Ok(())),
            "at {version}, history refused: {refuses_history}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_breaks_no_watch_is_found_by_the_routine_check() {
    let run = Run::start(Hub {
        watches_break_after: 3600,
        ..QUIET
    })
    .await;
    run.hub.lock().version = 8;
    assert_eq!(run.after(21).await, (1, Ok(())));
}

#[tokio::test(start_paused = true)]
async fn after_a_freeze_no_pass_runs_on_what_is_unproven() {
    let run = Run::start(QUIET).await;
    tokio::time::advance(Duration::from_secs(10)).await;
    assert_eq!(run.cache.trusted().await, 1);
}
