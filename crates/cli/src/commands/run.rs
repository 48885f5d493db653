use std::{num::NonZeroU32, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use clap::{ArgAction, ValueEnum};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};
use workgen_controller::{BindAddress, LeaseTimes, Mode, Options, PauseOptions};
use workgen_hub::{DEFAULT_CACHE_BYTES, RateLimit};

use crate::{
    Verdict,
    flags::{HubFlags, PolicyFlags, duration, positive},
    output::stderr_has_colour,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    hub: HubFlags,
    #[command(flatten)]
    policy: PolicyFlags,
    /// Write nothing, take no Lease, and report how the hub differs from what we would write
    #[arg(long)]
    shadow: bool,
    /// How long a difference must last before shadow mode reports it
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    shadow_grace_seconds: u32,
    /// How many bindings are served at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = positive)]
    concurrency: usize,
    /// Requests a second to the hub; 0 for no limit
    #[arg(long, value_name = "N", default_value_t = 250)]
    qps: u32,
    /// Requests that may exceed --qps in a burst
    #[arg(long, value_name = "N", default_value = "1000")]
    burst: NonZeroU32,
    /// Memory for snapshot bodies
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_CACHE_BYTES)]
    snapshot_cache_bytes: u64,
    /// Write only while holding the Lease `fleet-workgen`
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true", num_args = 0..=1, action = ArgAction::Set)]
    leader_elect: bool,
    /// How long a standby waits for a Lease that is not renewed
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    leader_elect_lease_duration: Duration,
    /// How long the leader goes on writing without renewing the Lease
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    leader_elect_renew_deadline: Duration,
    /// How often the Lease is renewed, or tried for
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = duration)]
    leader_elect_retry_period: Duration,
    /// Where to serve /metrics: host:port, :port for every interface, or 0 for off
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    metrics_bind_address: BindAddress,
    /// Where to serve /healthz and /readyz: host:port, :port for every interface, or 0 for off
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    health_probe_bind_address: BindAddress,
    /// Where to serve the webhook that pauses KubeFleet's generator: host:port, :port for every interface, or 0 for off
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    webhook_bind_address: BindAddress,
    /// The folder with the webhook's tls.crt and tls.key, which are read again when they change
    #[arg(long, value_name = "FOLDER")]
    webhook_cert_dir: Option<PathBuf>,
    /// How log lines are written, to standard error
    #[arg(long, value_enum, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub async fn run(args: Args) -> anyhow::Result<Verdict> {
    let times = LeaseTimes {
        duration: args.leader_elect_lease_duration,
        renew_deadline: args.leader_elect_renew_deadline,
        retry_period: args.leader_elect_retry_period,
    };
    ensure!(
        times.duration > times.renew_deadline && times.renew_deadline > times.retry_period,
        "--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline, and that longer than \
         --leader-elect-retry-period"
    );
    let pause = if args.webhook_bind_address.is_off() {
        None
    } else {
        let certificate_folder = args
            .webhook_cert_dir
            .context("--webhook-bind-address needs --webhook-cert-dir")?;
        Some(PauseOptions {
            address: args.webhook_bind_address,
            certificate_folder,
        })
    };
    start_logging(args.log_format, args.log_level);
    let stop = stop_on_signal().context("can't listen for signals")?;
    let options = Options {
        mode: match (args.shadow, args.leader_elect) {
            (true, _) => Mode::Shadow {
                grace: Duration::from_secs(args.shadow_grace_seconds.into()),
            },
            (false, true) => Mode::Elected {
                namespace: args.hub.leader_election_namespace.clone(),
                times,
            },
            (false, false) => Mode::Alone {
                namespace: args.hub.leader_election_namespace.clone(),
            },
        },
        policy: args.policy.policy(),
        concurrency: args.concurrency,
        rate_limit: NonZeroU32::new(args.qps).map(|qps| RateLimit {
            qps,
            burst: args.burst,
        }),
        snapshot_cache_bytes: args.snapshot_cache_bytes,
        metrics_address: args.metrics_bind_address,
        probe_address: args.health_probe_bind_address,
        pause,
    };
    workgen_controller::run(args.hub.config().await?, options, stop).await?;
    Ok(Verdict::Clean)
}

fn start_logging(format: LogFormat, level: LevelFilter) {
    // Only our own lines: a library's may quote a request or a reply, secrets and all.
    let ours = Targets::new().with_target("workgen_", level);
    let lines = fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(stderr_has_colour()).boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
}

#[cfg(unix)]
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    use tokio::signal::unix::{SignalKind, signal};
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move { signals.recv().await.map(|()| stop.cancel()) });
    }
    Ok(stop)
}

#[cfg(not(unix))]
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    let on_signal = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| on_signal.cancel()) });
    Ok(stop)
}
