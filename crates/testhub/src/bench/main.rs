//! A black-box benchmark of a work generator, on a real etcd and kube-apiserver. Linux only: it reads `/proc`.

mod driver;
mod fleet;
mod floor;
mod meter;
mod observer;
mod report;
mod scenarios;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use serde::Serialize;
use workgen_testhub::{Crds, HubOptions, build_product};

use crate::fleet::Fleet;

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
    let crds = args.crds.as_deref().map_or(Ok(Crds::Ours), Crds::from_path)?;
    let controller = match &args.controller {
        Some(command) => command.clone(),
        None => format!(
            "'{}' run --qps=0 --concurrency={} --metrics-bind-address=0 --health-probe-bind-address=0",
            build_product()?.display(),
            args.concurrency
        ),
    };
    meter::stop_before_memory_runs_out();
    let mut results = Vec::new();
    for fleet in &args.fleets {
        let without_watch_cache = fleet.bindings > WATCH_CACHE_LIMIT;
        let hub = HubOptions { crds: crds.clone(), without_watch_cache, without_audit_log: true, server_flags: &[] };
        let mut result = scenarios::run(fleet, &hub, &controller, &args.skip)?;
        if !args.no_floor {
            let floors = floor::run(fleet, &hub, args.concurrency, &args.skip)?;
            for measured in &mut result.scenarios {
                if let Some(floor) = floors.iter().find(|floor| floor.scenario == measured.scenario) {
                    measured.floor_seconds = Some(floor.seconds);
                    measured.floor_server_cpu_seconds = Some(floor.server_cpu_seconds);
                }
            }
        }
        report::print(&result);
        results.push(result);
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
