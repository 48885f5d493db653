//! The life of the process: check the hub, fill the caches, then lead, stand by or shadow until told to stop.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::oneshot,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use workgen_api::Kind;
use workgen_core::Policy;

use crate::{
    BindAddress, RateLimit, StartError,
    admin::Admin,
    backoff,
    client::{self, Api},
    events::Events,
    lease::{Elector, LeaseTimes},
    metrics::Metrics,
    preflight::Preflight,
    reconcile::Writer,
    shadow::Shadow,
    source::Source,
    state::State,
    watch::Watch,
    workers,
};

/// How long the passes under way may take to finish at shutdown.
const DRAIN: Duration = client::DEADLINE.saturating_add(Duration::from_secs(1));

pub struct Options {
    pub mode: Mode,
    pub policy: Policy,
    pub concurrency: usize,
    pub rate_limit: Option<RateLimit>,
    pub snapshot_cache_bytes: u64,
    pub metrics_address: BindAddress,
    pub probe_address: BindAddress,
}

pub enum Mode {
    /// Writes while it holds the Lease in this namespace, by default the client's own.
    Elected { namespace: Option<String>, times: LeaseTimes },
    /// Writes from the start.
    Alone,
    /// Never writes, and reports the differences that last this long.
    Shadow { grace: Duration },
}

pub async fn run(config: kube::Config, options: Options, stop: CancellationToken) -> Result<(), StartError> {
    let mut tasks = JoinSet::new();
    let Some(started) = stop.run_until_cancelled(start(config, &options, &mut tasks)).await else { return Ok(()) };
    let (api, state) = started?;
    let process = Process { api, state, identity: identity(), concurrency: options.concurrency, stop };
    match &options.mode {
        Mode::Elected { namespace, times } => {
            process.contend(namespace.as_deref().unwrap_or(process.api.default_namespace()), *times).await
        }
        Mode::Alone => process.write(process.api.clone(), 0).await,
        Mode::Shadow { grace } => {
            info!("shadowing: nothing will be written");
            let shadow = Shadow::new(process.state.clone(), *grace);
            process
                .stop
                .run_until_cancelled(workers::serve(&process.state, shadow, process.concurrency, &process.stop))
                .await;
        }
    }
    info!("stopped");
    Ok(())
}

/// Returns once the caches are in sync.
async fn start(
    mut config: kube::Config,
    options: &Options,
    tasks: &mut JoinSet<()>,
) -> Result<(Api, Arc<State>), StartError> {
    let started = Instant::now();
    let metrics = Arc::new(Metrics::default());
    // Compressing a large list costs the API server more than sending it does.
    config.disable_compression = true;
    let url = config.cluster_url.to_string();
    let api = Api::new(config, options.rate_limit, metrics.clone()).map_err(StartError::Client)?;
    let admin = Admin { metrics: metrics.clone(), state: Arc::default() };
    admin.start(&options.metrics_address, &options.probe_address, tasks).await?;

    let preflight = Preflight { api: &api.unthrottled().repeating(), url: &url };
    let served = preflight.served_kinds().await?;
    let (writes, lease_namespace) = match &options.mode {
        Mode::Elected { namespace, .. } => (true, Some(namespace.as_deref().unwrap_or(api.default_namespace()))),
        Mode::Alone => (true, None),
        Mode::Shadow { .. } => (false, None),
    };

    let source = Source::Live { api: api.clone(), served: served.clone() };
    let state = admin
        .state
        .get_or_init(|| Arc::new(State::new(options.policy.clone(), source, options.snapshot_cache_bytes, metrics)))
        .clone();
    preflight.permissions(&served, writes, lease_namespace).await?;
    let lists = served.into_iter().map(|kind| {
        let (synced, listed) = oneshot::channel();
        tasks.spawn(Watch { api: api.clone(), state: state.clone(), kind }.run(synced));
        listed
    });
    futures::future::join_all(lists).await;
    state.set_ready();

    let (bindings, works) = state.read(|index| (index.bindings().count(), index.count(Kind::Work)));
    info!(bindings, works, milliseconds = started.elapsed().as_millis() as u64, "caches are in sync");
    Ok((api, state))
}

/// The pod's name, and a part that tells a restarted process from the one before.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "fleet-workgen".into());
    format!("{}_{:016x}", &host[..host.floor_char_boundary(100)], fastrand::u64(..))
}

struct Process {
    api: Api,
    state: Arc<State>,
    identity: String,
    concurrency: usize,
    stop: CancellationToken,
}

impl Process {
    async fn contend(&self, namespace: &str, times: LeaseTimes) {
        let mut elector = Elector::new(&self.api, namespace, self.identity.clone(), times);
        while self.stop.run_until_cancelled(elector.acquire()).await.is_some() {
            let api = self.api.with_write_deadline(elector.write_deadline.clone());
            let lead = async {
                if let Some(handover) = self.stop.run_until_cancelled(self.handover_version()).await {
                    self.write(api, handover).await;
                }
            };
            tokio::select! {
                () = elector.hold() => warn!("lost the Lease, and stopped writing"),
                () = lead => {}
            }
            self.state.queue.close();
            self.state.update(None, |index| index.notice_second_writers(None));
            self.state.metrics.leader.set(0);
            self.state.metrics.mismatched_works.set(0);
        }
        elector.release().await;
    }

    /// The resourceVersion that our watches must reach before they are sure to show the last leader's writes.
    async fn handover_version(&self) -> u64 {
        let mut failures = 0;
        loop {
            match self.api.present_version().await {
                Ok(version) => return version,
                Err(error) => warn!("can't list Works: {error}"),
            }
            failures += 1;
            sleep(backoff::delay(failures, Duration::from_secs(2))).await;
        }
    }

    async fn write(&self, api: Api, handover: u64) {
        info!(identity = self.identity, "leading");
        self.state.metrics.leader.set(1);
        self.state.update(None, |index| index.notice_second_writers(Some(handover)));
        let (events, send_events) = Events::new(api.clone(), self.identity.clone());
        let writer = Writer::new(self.state.clone(), api, events, handover);
        let mut sender = JoinSet::new();
        sender.spawn(send_events);
        let serve = async {
            workers::serve(&self.state, writer, self.concurrency, &self.stop).await;
            // A backlog of Events must not delay the handover.
            let _ = timeout(Duration::from_millis(300), sender.join_next()).await;
        };
        let give_up = async {
            self.stop.cancelled().await;
            sleep(DRAIN).await;
        };
        tokio::select! {
            () = serve => {}
            () = give_up => warn!("gave up waiting for the passes under way"),
        }
    }
}
