//! A black-box benchmark of a work generator, on a real etcd and kube-apiserver. Linux only: it reads `/proc`.

mod driver;
mod fleet;
mod floor;
mod meter;
mod observer;
mod report;
mod scenarios;
mod whole_hub;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use serde::Serialize;
use workgen_testhub::{Crds, HubOptions, build_product, kubefleet::KubeFleet};

use crate::{
    fleet::Fleet,
    whole_hub::{Placements, Setup},
};

/// Measures a work generator against a floor: a bare client that sends the same writes.
#[derive(Parser)]
struct Args {
    /// The shell command that runs the generator, which finds the hub through KUBECONFIG [default: ours]
    #[arg(long)]
    controller: Option<String>,
    /// A file or folder of CRDs [default: ours]
    #[arg(long)]
    crds: Option<PathBuf>,
    /// Fleets to measure, each as SHAPE:BINDINGS. The shapes are small, typical, large and patched
    #[arg(default_values = ["large:200", "typical:2000", "small:2000", "small:20000"])]
    fleets: Vec<Fleet>,
    /// Scenarios to leave out. The burst always runs
    #[arg(long, value_enum, value_delimiter = ',')]
    skip: Vec<Scenario>,
    /// Leave out the floor, which takes about as long as the generator's run
    #[arg(long)]
    no_floor: bool,
    /// The floor's concurrency, and ours
    #[arg(long, default_value_t = 16)]
    concurrency: usize,
    /// Measure a whole hub instead, with and without us. The folder holds KubeFleet's hubagent, memberagent and crds/
    #[arg(long, value_name = "FOLDER", conflicts_with_all = ["controller", "crds", "skip", "no_floor"])]
    kubefleet: Option<PathBuf>,
    /// Let the agent make the snapshots and bindings from real placements, which takes several times as long
    #[arg(long, requires = "kubefleet")]
    real_placements: bool,
    /// Our binary for the whole hub, such as one that is built for musl [default: built here]
    #[arg(long, value_name = "FILE", requires = "kubefleet")]
    binary: Option<PathBuf>,
    /// How long the whole hub is measured at rest
    #[arg(long, default_value_t = 60, requires = "kubefleet")]
    rest_seconds: u64,
    /// Write the JSON here, and not after the table
    #[arg(long)]
    json: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Scenario {
    Burst,
    Rollout,
    Switch,
    Reports,
    Heartbeats,
    Singles,
    Restart,
}

/// Above this many bindings the API server's watch cache takes more memory than a small machine has.
const WATCH_CACHE_LIMIT: usize = 20_000;

fn main() -> Result<()> {
    let args = Args::parse();
    meter::stop_before_memory_runs_out();
    match &args.kubefleet {
        Some(folder) => measure_whole_hub(&args, folder),
        None => measure_generator(&args),
    }
}

fn measure_whole_hub(args: &Args, folder: &Path) -> Result<()> {
    let suits = args.fleets.iter().all(Fleet::suits_real_placements);
    ensure!(
        suits,
        "with --kubefleet, name small or typical fleets of whole hundreds, such as typical:1000"
    );
    let kubefleet = KubeFleet::in_folder(folder, "bench")?;
    let product = args.binary.clone().map_or_else(build_product, Ok)?;
    let placements = if args.real_placements {
        Placements::Real
    } else {
        Placements::Played
    };
    let setup = Setup {
        kubefleet: &kubefleet,
        placements,
        rest: Duration::from_secs(args.rest_seconds),
    };
    measure_each(args, |fleet| {
        let alone = whole_hub::run(setup, fleet, None)?;
        let with_us = whole_hub::run(setup, fleet, Some(&product))?;
        let comparison = report::Comparison {
            fleet: fleet.to_string(),
            alone,
            with_us,
        };
        report::print_comparison(&comparison);
        Ok(comparison)
    })
}

fn measure_generator(args: &Args) -> Result<()> {
    let crds = args
        .crds
        .as_deref()
        .map_or(Ok(Crds::Ours), Crds::from_path)?;
    let controller = match &args.controller {
        Some(command) => command.clone(),
        None => format!(
            "'{}' run --qps=0 --concurrency={} --metrics-bind-address=0 --health-probe-bind-address=0",
            build_product()?.display(),
            args.concurrency
        ),
    };
    measure_each(args, |fleet| {
        let without_watch_cache = fleet.bindings > WATCH_CACHE_LIMIT;
        let hub = HubOptions {
            crds: crds.clone(),
            without_watch_cache,
            without_audit_log: true,
            is_measured: true,
            ..Default::default()
        };
        let mut result = scenarios::run(fleet, &hub, &controller, &args.skip)?;
        if !args.no_floor {
            let floors = floor::run(fleet, &hub, args.concurrency, &args.skip)?;
            for measured in &mut result.scenarios {
                if let Some(floor) = floors
                    .iter()
                    .find(|floor| floor.scenario == measured.scenario)
                {
                    measured.floor_seconds = Some(floor.seconds);
                    measured.floor_server_cpu_seconds = Some(floor.server_cpu_seconds);
                }
            }
        }
        report::print(&result);
        Ok(result)
    })
}

fn measure_each<T: Serialize>(args: &Args, measure: impl Fn(&Fleet) -> Result<T>) -> Result<()> {
    let mut results = Vec::new();
    for fleet in &args.fleets {
        results.push(measure(fleet)?);
        // After each fleet, so that a run that is cut short keeps what it has measured.
        if let Some(path) = &args.json {
            std::fs::write(path, serde_json::to_string_pretty(&results)?)?;
        }
    }
    if args.json.is_none() {
        println!("{}", serde_json::to_string_pretty(&results)?);
    }
    Ok(())
}
