//! CPU and memory from the operating system, and request counts from the API server.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use workgen_testhub::Client;

pub fn cpu_seconds(process: u32) -> Result<f64> {
    // Fixed by Linux's ABI on every architecture in use.
    const TICKS_A_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, fields) = stat
        .rsplit_once(") ")
        .context("an unexpected /proc/PID/stat")?;
    let ticks = fields
        .split(' ')
        .skip(11)
        .take(2)
        .map(str::parse::<f64>)
        .sum::<Result<f64, _>>()?;
    Ok(ticks / TICKS_A_SECOND)
}

fn mebibytes(file: &str, key: &str) -> Result<f64> {
    let text = fs::read_to_string(file)?;
    let kib = text.lines().find_map(|line| {
        line.strip_prefix(key)?
            .split_whitespace()
            .next()?
            .parse::<f64>()
            .ok()
    });
    Ok(kib.with_context(|| format!("{file} has no {key}"))? / 1024.0)
}

pub fn peak_mebibytes(process: u32) -> Result<f64> {
    mebibytes(&format!("/proc/{process}/status"), "VmHWM:")
}

/// Exiting ends every process that we started, too.
pub fn stop_before_memory_runs_out() {
    std::thread::spawn(|| {
        while !mebibytes("/proc/meminfo", "MemAvailable:").is_ok_and(|free| free < 1024.0) {
            std::thread::sleep(Duration::from_millis(250));
        }
        eprintln!("stopping: less than 1 GiB of memory is left");
        std::process::exit(1);
    });
}

/// Write requests by anyone, refused ones included, by the API server's own counts.
#[derive(Default)]
pub struct WriteCounts {
    /// The server renews a Lease of its own, and we do ours, at a rate that has nothing to do with the load.
    pub all_but_leases: u64,
    pub of_bindings_and_works: u64,
    /// Those of them that the fence or the pause answered.
    pub stopped: u64,
    /// Those of them that were stale.
    pub conflicts: u64,
}

impl WriteCounts {
    pub fn read(hub: &Client) -> Result<Self> {
        let metrics = hub.request("GET", "/metrics", None)?.success()?;
        let mut counts = Self::default();
        for line in str::from_utf8(&metrics)?
            .lines()
            .filter(|line| line.starts_with("apiserver_request_total{"))
        {
            let has = |label: &str, values: &[&str]| {
                values.iter().any(|value| {
                    [',', '{']
                        .iter()
                        .any(|start| line.contains(&format!("{start}{label}=\"{value}\"")))
                })
            };
            if !has("verb", &["POST", "PUT", "PATCH", "APPLY", "DELETE"])
                || has("resource", &["leases"])
            {
                continue;
            }
            let count = line.rsplit(' ').next().unwrap_or("").parse::<f64>()? as u64;
            counts.all_but_leases += count;
            if has(
                "resource",
                &["works", "clusterresourcebindings", "resourcebindings"],
            ) {
                counts.of_bindings_and_works += count;
                counts.conflicts += if has("code", &["409"]) { count } else { 0 };
                counts.stopped += if has("code", &["422", "429"]) {
                    count
                } else {
                    0
                };
            }
        }
        Ok(counts)
    }
}
