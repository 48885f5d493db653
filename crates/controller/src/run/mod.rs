//! The life of the process: check the hub, fill the caches, then lead, stand by or shadow until told to stop.

pub mod admin;
pub mod controller;
pub mod events;
pub mod lease;
pub mod listen;
pub mod metrics;
pub mod pause;
pub mod queue;
pub mod reconcile;
pub mod shadow;
pub mod side_thread;
pub mod workers;

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use workgen_core::Policy;

use self::{
    admin::Admin,
    controller::Controller,
    events::Events,
    lease::{Elector, LeaseTimes},
    metrics::Metrics,
    pause::PauseOptions,
    reconcile::Writer,
    shadow::Shadow,
    side_thread::SideThread,
};
use crate::{
    BindAddress, RateLimit, StartError,
    cache::{fill, source::Source},
    client::{self, Api, backoff, preflight::Preflight},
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
    pub pause: Option<PauseOptions>,
}

pub enum Mode {
    /// Writes while it holds the Lease in this namespace, by default the client's own.
    Elected { namespace: Option<String>, times: LeaseTimes },
    /// Writes from the start.
    Alone,
    /// Never writes, and reports the differences that last this long.
    Shadow { grace: Duration },
}

pub async fn run(mut config: kube::Config, options: Options, stop: CancellationToken) -> Result<(), StartError> {
    // Compressing a large list costs the API server more than sending it does.
    config.disable_compression = true;
    let (side, mut tasks) = (SideThread::start()?, JoinSet::new());
    let metrics = Arc::new(Metrics::default());
    let _pause = start_pause(options.pause.clone(), metrics.clone()).await?;
    let Some(started) = stop.run_until_cancelled(start(&config, &options, metrics, &side, &mut tasks)).await else {
        return Ok(());
    };
    let (api, controller) = started?;
    let process = Process { api, controller, identity: identity(), concurrency: options.concurrency, stop };
    match &options.mode {
        Mode::Elected { namespace, times } => {
            // Connections belong to the runtime that makes them, so the Lease has a client of its own.
            let api = {
                let _inside = side.handle.enter();
                Api::new(config, None, process.controller.metrics.requests.clone()).map_err(StartError::Client)?
            };
            let namespace = namespace.as_deref().unwrap_or(process.api.default_namespace());
            process.contend(Elector::new(api, namespace, process.identity.clone(), *times), &side).await;
        }
        Mode::Alone => process.lead(process.api.clone()).await,
        Mode::Shadow { grace } => {
            info!("shadowing: nothing will be written");
            let shadow = || {
                workers::serve(
                    &process.controller,
                    Shadow::new(process.controller.clone(), *grace),
                    process.concurrency,
                    &process.stop,
                )
            };
            process.stop.run_until_cancelled(process.anew_after_each_restore(shadow)).await;
        }
    }
    info!("stopped");
    Ok(())
}

/// The webhook has a thread of its own, so that no flood of reviews can delay the Lease or the probes.
async fn start_pause(options: Option<PauseOptions>, metrics: Arc<Metrics>) -> Result<Option<SideThread>, StartError> {
    let Some(options) = options else { return Ok(None) };
    let thread = SideThread::start()?;
    thread.handle.spawn(pause::start(options, metrics)).await.map_err(std::io::Error::from)??;
    Ok(Some(thread))
}

/// Returns once the caches are in sync.
async fn start(
    config: &kube::Config,
    options: &Options,
    metrics: Arc<Metrics>,
    side: &SideThread,
    tasks: &mut JoinSet<()>,
) -> Result<(Api, Arc<Controller>), StartError> {
    let api = Api::new(config.clone(), options.rate_limit, metrics.requests.clone()).map_err(StartError::Client)?;
    let admin = Admin { metrics: metrics.clone(), controller: Arc::default() };
    let listening =
        side.handle.spawn(admin.clone().start(options.metrics_address.clone(), options.probe_address.clone()));
    listening.await.map_err(std::io::Error::from)??;

    let preflight = Preflight { api: &api.unthrottled().repeating(), url: &config.cluster_url.to_string() };
    let served = preflight.served_kinds().await?;
    let (writes, lease_namespace) = match &options.mode {
        Mode::Elected { namespace, .. } => (true, Some(namespace.as_deref().unwrap_or(api.default_namespace()))),
        Mode::Alone => (true, None),
        Mode::Shadow { .. } => (false, None),
    };
    let source = Source::Live { api: api.clone(), served: served.clone() };
    let controller = Arc::new(Controller::new(options.policy.clone(), source, options.snapshot_cache_bytes, metrics));
    admin.controller.get_or_init(|| controller.clone());
    preflight.permissions(&served, writes, lease_namespace).await?;
    tasks.spawn(fill::keep_filled(api.clone(), controller.cache.clone(), served));
    controller.cache.trusted().await;
    Ok((api, controller))
}

/// The pod's name, and a part that tells a restarted process from the one before.
fn identity() -> String {
    let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "fleet-workgen".into());
    format!("{}_{:016x}", &host[..host.floor_char_boundary(100)], fastrand::u64(..))
}

struct Process {
    api: Api,
    controller: Arc<Controller>,
    identity: String,
    concurrency: usize,
    stop: CancellationToken,
}

impl Process {
    async fn contend(&self, elector: Elector, side: &SideThread) {
        let (term, mut terms) = watch::channel(None);
        let release = CancellationToken::new();
        let campaign = side.handle.spawn(elector.campaign(term, release.clone()));
        while !self.stop.is_cancelled() {
            let deadline = terms.borrow_and_update().clone();
            let serve = async {
                match deadline {
                    Some(deadline) => self.lead(self.api.with_write_deadline(deadline)).await,
                    None => self.stop.cancelled().await,
                }
            };
            tokio::select! {
                Ok(()) = terms.changed() => {}
                () = serve => {}
            }
            self.controller.queue.close();
            self.controller.cache.update(None, |index| index.notice_second_writers(None));
            self.controller.metrics.leader.set(0);
            self.controller.metrics.mismatched_works.set(0);
        }
        release.cancel();
        // It ends by itself, within the deadline of one attempt.
        let _ = campaign.await;
    }

    /// What `serve` remembers of the hub goes when the caches do.
    async fn anew_after_each_restore<F: Future<Output = ()>>(&self, serve: impl Fn() -> F) {
        while let Some(epoch) = self.stop.run_until_cancelled(self.controller.cache.trusted()).await {
            tokio::select! {
                biased;
                () = self.controller.cache.dropped(epoch) => self.controller.queue.close(),
                () = serve() => return,
            }
        }
    }

    async fn lead(&self, api: Api) {
        info!(identity = self.identity, "leading");
        self.controller.metrics.leader.set(1);
        let write = || async {
            if let Some(handover) = self.stop.run_until_cancelled(self.handover_version()).await {
                self.write(api.clone(), handover).await;
            }
        };
        self.anew_after_each_restore(write).await;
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
        self.controller.metrics.mismatched_works.set(0);
        self.controller.cache.update(None, |index| index.notice_second_writers(Some(handover)));
        let (events, send_events) = Events::new(api.clone(), self.identity.clone());
        let writer = Writer::new(self.controller.clone(), api, events, handover);
        let mut sender = JoinSet::new();
        sender.spawn(send_events);
        let serve = async {
            workers::serve(&self.controller, writer, self.concurrency, &self.stop).await;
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
