use serde::Serialize;

use crate::{
    Scenario,
    fleet::Fleet,
    whole_hub::{Cost, HubResult, Phase},
};

#[derive(Serialize)]
pub struct Measured {
    pub scenario: Scenario,
    /// Bindings, reports, heartbeats or single changes.
    pub changes: usize,
    pub seconds: f64,
    /// For a restart, a bare paged list of the same objects.
    pub floor_seconds: Option<f64>,
    pub cpu_seconds: f64,
    pub server_cpu_seconds: f64,
    /// The writes are the same, so a gap between the two shows how steady the machine was.
    pub floor_server_cpu_seconds: Option<f64>,
    /// To bindings and Works, less interim statuses.
    pub writes: i64,
    pub interim_statuses: u64,
}

#[derive(Default, Serialize)]
pub struct FleetResult {
    fleet: String,
    bindings: usize,
    works: usize,
    work_bytes_a_binding: usize,
    pub scenarios: Vec<Measured>,
    pub peak_mebibytes: f64,
    /// A change to another placement, at the height of the rollout.
    pub bystander_seconds: Option<f64>,
    pub single_p50_seconds: Option<f64>,
    pub single_p99_seconds: Option<f64>,
}

impl FleetResult {
    pub fn new(fleet: &Fleet) -> Self {
        let works = fleet.works(0, crate::fleet::Stage::FIRST);
        Self {
            fleet: fleet.to_string(),
            bindings: fleet.bindings,
            works: fleet.bindings * works.len(),
            work_bytes_a_binding: works
                .iter()
                .map(|work| work["spec"]["workload"].to_string().len())
                .sum(),
            ..Self::default()
        }
    }
}

pub fn print(result: &FleetResult) {
    let FleetResult {
        fleet,
        bindings,
        works,
        work_bytes_a_binding,
        peak_mebibytes,
        ..
    } = result;
    println!(
        "\n{fleet}: {works} Works, all as expected; {work_bytes_a_binding} bytes of manifests a binding"
    );
    println!(
        "scenario      wall s  floor s  x floor    CPU s  server s  at floor    share  writes each  interim"
    );
    for measured in &result.scenarios {
        let Measured {
            seconds,
            floor_seconds,
            cpu_seconds,
            server_cpu_seconds,
            interim_statuses,
            ..
        } = measured;
        let optional = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.2}"));
        println!(
            "{:<11}{seconds:>9.2}{:>9}{:>9}{cpu_seconds:>9.2}{server_cpu_seconds:>10.2}{:>10}{:>8.1}%{:>13.3}{interim_statuses:>9}",
            format!("{:?}", measured.scenario).to_lowercase(),
            optional(*floor_seconds),
            optional(floor_seconds.map(|floor| seconds / floor)),
            optional(measured.floor_server_cpu_seconds),
            100.0 * cpu_seconds / server_cpu_seconds,
            measured.writes as f64 / measured.changes as f64,
        );
    }
    let allowed = 40.0 + (4 * bindings + 2 * (works - bindings)) as f64 / 1024.0;
    println!(
        "peak memory: {peak_mebibytes:.0} MiB (the target is {allowed:.0} MiB and the snapshot cache)"
    );
    let rollout = result
        .scenarios
        .iter()
        .find(|measured| measured.scenario == Scenario::Rollout);
    if let (Some(seconds), Some(rollout)) = (result.bystander_seconds, rollout) {
        println!(
            "another placement during the rollout: {seconds:.3} s, {:.2}% of its time",
            100.0 * seconds / rollout.seconds
        );
    }
    if let (Some(p50), Some(p99)) = (result.single_p50_seconds, result.single_p99_seconds) {
        println!(
            "a single change: p50 {:.1} ms, p99 {:.1} ms",
            p50 * 1000.0,
            p99 * 1000.0
        );
    }
}

/// A whole hub, with and without us.
#[derive(Serialize)]
pub struct Comparison {
    pub fleet: String,
    pub alone: HubResult,
    pub with_us: HubResult,
}

pub fn print_comparison(
    Comparison {
        fleet,
        alone,
        with_us,
    }: &Comparison,
) {
    for (title, result) in [("KubeFleet alone", alone), ("with fleet-workgen", with_us)] {
        println!("\n{fleet}, {title}");
        println!(
            "phase            wall s  server s   etcd s  agent s    our s  all CPU s  x alone   writes  x alone  stopped  stale"
        );
        for (
            Phase {
                name,
                seconds,
                cost,
            },
            base,
        ) in result.phases.iter().zip(&alone.phases)
        {
            let Cost {
                server_cpu,
                etcd_cpu,
                agent_cpu,
                our_cpu,
                writes,
                stopped_writes,
                conflicts,
            } = cost;
            let share_of_writes = match base.cost.writes {
                0 => "-".into(),
                alone => format!("{:.2}", *writes as f64 / alone as f64),
            };
            println!(
                "{name:<14}{seconds:>9.0}{server_cpu:>10.1}{etcd_cpu:>9.1}{agent_cpu:>9.1}{our_cpu:>9.1}{:>11.1}{:>9.2}{writes:>9}{share_of_writes:>9}{stopped_writes:>9}{conflicts:>7}",
                cost.cpu(),
                cost.cpu() / base.cost.cpu(),
            );
        }
        let ours = result
            .our_peak_mebibytes
            .map(|peak| format!(", and ours {peak:.0}"))
            .unwrap_or_default();
        println!(
            "peak MiB: the agent's {:.0}{ours}",
            result.agent_peak_mebibytes
        );
        println!("a binding has {} bytes", result.bytes_a_binding);
    }
}
