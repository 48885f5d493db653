//! The `process_*` metrics that Prometheus's own client libraries give.

use std::fmt;

use procfs::{
    ProcResult, WithCurrentSystemInfo,
    process::{LimitValue, Process},
};
use prometheus_client::{
    collector::Collector,
    encoding::DescriptorEncoder,
    metrics::MetricType::{self, Counter, Gauge},
};

#[derive(Debug)]
pub struct ProcessMetrics;

struct Reading {
    name: &'static str,
    help: &'static str,
    type_: MetricType,
    value: f64,
}

fn read() -> ProcResult<Vec<Reading>> {
    let process = Process::myself()?;
    let stat = process.stat()?;
    let seconds = |ticks: u64| ticks as f64 / procfs::ticks_per_second() as f64;
    let started = procfs::boot_time_secs()? as f64 + seconds(stat.starttime);
    let most_files = match process.limits()?.max_open_files.soft_limit {
        LimitValue::Value(limit) => limit as f64,
        LimitValue::Unlimited => f64::INFINITY,
    };
    let reading = |name, help, type_, value| Reading {
        name,
        help,
        type_,
        value,
    };
    Ok(vec![
        reading(
            "process_cpu_seconds",
            "User and system CPU time",
            Counter,
            seconds(stat.utime + stat.stime),
        ),
        reading(
            "process_resident_memory_bytes",
            "Resident memory",
            Gauge,
            stat.rss_bytes().get() as f64,
        ),
        reading(
            "process_virtual_memory_bytes",
            "Virtual memory",
            Gauge,
            stat.vsize as f64,
        ),
        reading(
            "process_start_time_seconds",
            "When the process started, since the epoch",
            Gauge,
            started,
        ),
        reading(
            "process_open_fds",
            "Open file descriptors",
            Gauge,
            process.fd_count()? as f64,
        ),
        reading(
            "process_max_fds",
            "The limit on open file descriptors",
            Gauge,
            most_files,
        ),
        reading("process_threads", "Threads", Gauge, stat.num_threads as f64),
    ])
}

impl Collector for ProcessMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        // Without /proc, the other metrics are still worth having.
        for Reading {
            name,
            help,
            type_,
            value,
        } in read().unwrap_or_default()
        {
            let mut metric = encoder.encode_descriptor(name, help, None, type_)?;
            match type_ {
                Counter => metric.encode_counter::<[(&str, &str); 0], _, u64>(&value, None)?,
                _ => metric.encode_gauge(&value)?,
            }
        }
        Ok(())
    }
}
