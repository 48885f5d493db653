//! The life of the process: check the hub, fill the caches, then lead, stand by or shadow until told to stop.

pub mod admin;
pub mod controller;
pub mod events;
pub mod health;
pub mod lease;
pub mod listen;
pub mod metrics;
pub mod pause;
mod process;
#[cfg(target_os = "linux")]
mod process_metrics;
pub mod queue;
pub mod reconcile;
pub mod shadow;
pub mod side_thread;
pub mod workers;

use std::{pin::pin, sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::info;
use workgen_core::Policy;
use workgen_hub::{
    HubError, RateLimit,
    cache::{fill, kinds, placements, source::Source},
    client::{Api, preflight::Preflight},
};

use self::{
    admin::Admin, controller::Controller, lease::LeaseTimes, metrics::Metrics, pause::PauseOptions,
    process::Process, side_thread::SideThread,
};
use crate::BindAddress;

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
    Elected {
        namespace: Option<String>,
        times: LeaseTimes,
    },
    /// Writes from the start, and publishes its settings in this namespace.
    Alone { namespace: Option<String> },
    /// Never writes, and reports the differences that last this long.
    Shadow { grace: Duration },
}

pub async fn run(
    mut config: kube::Config,
    options: Options,
    stop: CancellationToken,
) -> Result<(), StartError> {
    // Compressing a large list costs the API server more than sending it does.
    config.disable_compression = true;
    let side = SideThread::start()?;
    let admin = Admin {
        metrics: Arc::default(),
        health: Arc::default(),
    };
    let _pause = start_pause(options.pause.clone(), admin.metrics.clone()).await?;
    let Some(started) = stop
        .run_until_cancelled(start(&config, &options, &admin, &side))
        .await
    else {
        return Ok(());
    };
    let (api, controller) = started?;
    let mut filling = JoinSet::new();
    filling.spawn(fill::keep_filled(api.clone(), controller.cache.clone()));
    filling.spawn(controller.clone().follow_the_hub(api.unthrottled()));

    if !matches!(options.mode, Mode::Shadow { .. }) {
        filling.spawn(placements::follow_placements(
            api.clone(),
            controller.cache.clone(),
        ));
    }
    let process = Process::new(
        api.clone(),
        controller.clone(),
        options.concurrency,
        stop.clone(),
    );
    let mut serving = pin!(process.serve(config, &options.mode, &admin.health, &side));
    let unthrottled = api.unthrottled();
    tokio::select! {
        served = &mut serving => served?,
        gone = kinds::until_one_is_gone(&unthrottled, &controller.cache) => {
            // As at a signal, the passes under way finish and the Lease is released.
            stop.cancel();
            serving.await?;
            return Err(HubError::KindGone(gone).into());
        }
    }
    info!("stopped");
    Ok(())
}

/// The webhook has a thread of its own, so that no flood of reviews can delay the Lease or the probes.
async fn start_pause(
    options: Option<PauseOptions>,
    metrics: Arc<Metrics>,
) -> Result<Option<SideThread>, StartError> {
    let Some(options) = options else {
        return Ok(None);
    };
    let thread = SideThread::start()?;
    thread
        .handle
        .spawn(pause::start(options, metrics))
        .await
        .map_err(std::io::Error::from)??;
    Ok(Some(thread))
}

/// Starts the probes and checks the hub.
async fn start(
    config: &kube::Config,
    options: &Options,
    admin: &Admin,
    side: &SideThread,
) -> Result<(Api, Arc<Controller>), StartError> {
    let api = Api::new(
        config.clone(),
        options.rate_limit,
        admin.metrics.requests.clone(),
    )
    .map_err(HubError::Client)?;
    side.handle.spawn(admin.health.clone().log_changes());
    let listening = side.handle.spawn(admin.clone().start(
        options.metrics_address.clone(),
        options.probe_address.clone(),
    ));
    listening.await.map_err(std::io::Error::from)??;

    let preflight = Preflight {
        api: &api.unthrottled().repeating(),
        url: &config.cluster_url.to_string(),
    };
    let served = preflight.served_kinds().await?;
    let (writes, lease_namespace) = match &options.mode {
        Mode::Elected { namespace, .. } => (
            true,
            Some(namespace.as_deref().unwrap_or(api.default_namespace())),
        ),
        Mode::Alone { .. } => (true, None),
        Mode::Shadow { .. } => (false, None),
    };
    preflight
        .permissions(&served, writes, lease_namespace)
        .await?;
    let source = Source::live(api.clone(), served);
    let controller = Controller::new(
        options.policy.clone(),
        source,
        options.snapshot_cache_bytes,
        admin.metrics.clone(),
    );
    Ok((
        api,
        admin
            .health
            .controller
            .get_or_init(|| Arc::new(controller))
            .clone(),
    ))
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Hub(#[from] HubError),
    #[error("can't start a thread: {0}")]
    Thread(#[from] std::io::Error),
    #[error(transparent)]
    Listen(#[from] listen::ListenError),
}
