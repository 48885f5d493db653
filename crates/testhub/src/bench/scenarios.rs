//! The generator's run: one hub, taken through every scenario in turn.

use std::{
    process::Command,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use workgen_api::Kind;
use workgen_testhub::{HubOptions, Process, User, runtime};

use crate::{
    Scenario,
    driver::Driver,
    fleet::{Fleet, Stage},
    meter,
    observer::{Milestone, Observer},
    report::{FleetResult, Measured},
};

const SINGLE_CHANGES: usize = 200;
const HEARTBEAT_ROUNDS: usize = 10;

/// The scenarios that the floor has too, each with what the bindings then ask for.
pub fn stages(skip: &[Scenario]) -> Vec<(Scenario, Stage)> {
    let mut stages = vec![(Scenario::Burst, Stage::FIRST)];
    for (scenario, next) in [
        (Scenario::Rollout, Stage::rolled_out as fn(_) -> _),
        (Scenario::Switch, Stage::switched),
    ] {
        let stage = next(stages[stages.len() - 1].1);
        stages.extend((!skip.contains(&scenario)).then_some((scenario, stage)));
    }
    stages
}

struct Run<'a> {
    fleet: &'a Fleet,
    command: &'a str,
    generator: Process,
    observer: Observer,
    driver: Driver,
    /// A binding of another placement, for the changes that are timed one by one.
    bystander: (Fleet, Stage),
}

struct Reading {
    cpu: f64,
    server_cpu: f64,
    writes: i64,
    interim_statuses: u64,
}

pub fn run(
    fleet: &Fleet,
    options: &HubOptions,
    command: &str,
    skip: &[Scenario],
) -> Result<FleetResult> {
    eprintln!("{fleet}: the generator");
    let (bystander, latecomer) = (Fleet::single("bystander"), Fleet::single("latecomer"));
    let driver = Driver::start(options, &[fleet, &bystander, &latecomer])?;
    let (observer, generator) = (
        Observer::start(&driver.hub)?,
        start_generator(&driver, command)?,
    );
    let mut run = Run {
        fleet,
        command,
        generator,
        observer,
        driver,
        bystander: (bystander, Stage::FIRST),
    };
    run.wait_until_serving()?;

    let mut result = FleetResult::new(fleet);
    let mut stage = Stage::FIRST;
    for (scenario, next) in stages(skip) {
        stage = next;
        result
            .scenarios
            .push(run.serve_all(scenario, stage, &mut result.bystander_seconds)?);
    }
    let wanted = |scenario| !skip.contains(&scenario);
    if wanted(Scenario::Reports) {
        result.scenarios.push(run.measure(
            Scenario::Reports,
            fleet.bindings * fleet.works_each(),
            async {
                tokio::try_join!(
                    run.driver.report_all(fleet, stage),
                    run.observer.wait(fleet, stage, Milestone::Reported)
                )?;
                Ok(0)
            },
        )?);
    }
    if wanted(Scenario::Heartbeats) {
        let beats = async {
            run.driver
                .heartbeats(fleet, HEARTBEAT_ROUNDS)
                .await
                .map(|()| 0)
        };
        result.scenarios.push(run.measure(
            Scenario::Heartbeats,
            fleet.clusters().count() * HEARTBEAT_ROUNDS,
            beats,
        )?);
    }
    if wanted(Scenario::Singles) {
        let measured = run.single_changes(&mut result)?;
        result.scenarios.push(measured);
    }
    result.peak_mebibytes = meter::peak_mebibytes(run.generator.id())?;
    if wanted(Scenario::Restart) {
        result.scenarios.push(run.restart(&latecomer)?);
        result.peak_mebibytes = result
            .peak_mebibytes
            .max(meter::peak_mebibytes(run.generator.id())?);
    }
    run.driver.check_works(fleet, stage)?;
    Ok(result)
}

fn start_generator(driver: &Driver, command: &str) -> Result<Process> {
    let mut shell = Command::new("sh");
    shell
        .arg("-c")
        .arg(format!("exec {command}"))
        .env("KUBECONFIG", driver.hub.kubeconfig(User::Generator)?);
    Process::start(&mut shell, &driver.hub.folder().join("generator.log"))
}

impl Run<'_> {
    fn wait_until_serving(&mut self) -> Result<()> {
        let (bystander, stage) = &self.bystander;
        runtime().block_on(async {
            self.driver.prepare(bystander, *stage).await?;
            self.driver.open_gates(bystander, *stage, |_, _| ()).await
        })?;
        let served = || {
            (self
                .observer
                .count(bystander, *stage, Milestone::Synchronized)
                > 0)
            .then_some(())
            .context("not yet")
        };
        self.generator
            .wait_for("the first binding's being served", served)
    }

    fn read(&self) -> Result<Reading> {
        Ok(Reading {
            cpu: meter::cpu_seconds(self.generator.id())?,
            server_cpu: meter::cpu_seconds(self.driver.hub.api_server_id())?,
            writes: meter::WriteCounts::read(&self.driver.hub)?.of_bindings_and_works as i64
                - self.driver.writes.load(Relaxed) as i64,
            interim_statuses: self.observer.interim_statuses(),
        })
    }

    /// Reads once the generator has gone quiet, so that what it does late is counted too.
    fn read_when_quiet(&self) -> Result<Reading> {
        let mut earlier = self.read()?;
        loop {
            std::thread::sleep(Duration::from_millis(700));
            let later = self.read()?;
            if later.writes == earlier.writes && later.cpu - earlier.cpu < 0.025 {
                return Ok(Reading {
                    cpu: later.cpu,
                    ..earlier
                });
            }
            earlier = later;
        }
    }

    /// `action` returns how many writes it caused that aren't the scenario's.
    fn measure(
        &self,
        scenario: Scenario,
        changes: usize,
        action: impl Future<Output = Result<i64>>,
    ) -> Result<Measured> {
        eprintln!("  {scenario:?}");
        let before = self.read_when_quiet()?;
        let started = Instant::now();
        let other_writes = runtime()
            .block_on(action)
            .with_context(|| self.generator.log_tail())?;
        self.measured(scenario, changes, started.elapsed(), &before, other_writes)
    }

    fn measured(
        &self,
        scenario: Scenario,
        changes: usize,
        took: Duration,
        before: &Reading,
        others: i64,
    ) -> Result<Measured> {
        let after = self.read_when_quiet()?;
        let interim_statuses = after.interim_statuses - before.interim_statuses;
        let measured = Measured {
            scenario,
            changes,
            seconds: took.as_secs_f64(),
            floor_seconds: None,
            floor_server_cpu_seconds: None,
            cpu_seconds: after.cpu - before.cpu,
            server_cpu_seconds: after.server_cpu - before.server_cpu,
            writes: after.writes - before.writes - others - interim_statuses as i64,
            interim_statuses,
        };
        // The table waits for the floor, which can be half an hour away.
        let Measured {
            seconds,
            cpu_seconds,
            server_cpu_seconds,
            writes,
            ..
        } = measured;
        let peak = meter::peak_mebibytes(self.generator.id())?;
        eprintln!(
            "    {seconds:.2} s, {writes} writes, CPU {cpu_seconds:.2} s to the server's {server_cpu_seconds:.2} s, peak {peak:.0} MiB"
        );
        Ok(measured)
    }

    /// From the write that opens a binding's gate to its WorkSynchronized.
    async fn time_one(&self, single: &Fleet, stage: Stage) -> Result<f64> {
        self.driver.prepare(single, stage).await?;
        let started = Instant::now();
        self.driver.open_gates(single, stage, |_, _| ()).await?;
        self.observer
            .wait(single, stage, Milestone::Synchronized)
            .await?;
        Ok(started.elapsed().as_secs_f64())
    }

    fn serve_all(
        &mut self,
        scenario: Scenario,
        stage: Stage,
        bystander_seconds: &mut Option<f64>,
    ) -> Result<Measured> {
        runtime().block_on(self.driver.prepare(self.fleet, stage))?;
        let is_rollout = scenario == Scenario::Rollout;
        if is_rollout {
            self.bystander.1 = self.bystander.1.rolled_out();
        }
        self.measure(scenario, self.fleet.bindings, async {
            self.driver.open_gates(self.fleet, stage, |_, _| ()).await?;
            // The backlog is at its longest now.
            if is_rollout {
                *bystander_seconds =
                    Some(self.time_one(&self.bystander.0, self.bystander.1).await?);
            }
            self.observer
                .wait(self.fleet, stage, Milestone::Synchronized)
                .await?;
            Ok(if is_rollout { 2 } else { 0 })
        })
    }

    fn single_changes(&self, result: &mut FleetResult) -> Result<Measured> {
        let (mut stage, mut seconds) = (self.bystander.1, Vec::new());
        let measured = self.measure(Scenario::Singles, SINGLE_CHANGES, async {
            for _ in 0..SINGLE_CHANGES {
                stage = stage.rolled_out();
                seconds.push(self.time_one(&self.bystander.0, stage).await?);
            }
            Ok(0)
        })?;
        seconds.sort_by(f64::total_cmp);
        let percentile =
            |percent: usize| Some(seconds[(SINGLE_CHANGES * percent).div_ceil(100) - 1]);
        (result.single_p50_seconds, result.single_p99_seconds) = (percentile(50), percentile(99));
        Ok(measured)
    }

    fn restart(&mut self, latecomer: &Fleet) -> Result<Measured> {
        eprintln!("  Restart");
        let before = self.read_when_quiet()?;
        self.generator.signal("TERM")?;
        self.generator.wait()?;
        let bare_list = runtime().block_on(async {
            let started = Instant::now();
            futures::future::try_join_all(
                Kind::GENERATORS.map(|kind| self.driver.list_pages(kind, 500, |_| Ok(()))),
            )
            .await?;
            anyhow::Ok(started.elapsed().as_secs_f64())
        })?;
        eprintln!("    a bare list takes {bare_list:.2} s");

        let before = Reading {
            cpu: 0.0,
            server_cpu: meter::cpu_seconds(self.driver.hub.api_server_id())?,
            ..before
        };
        let started = Instant::now();
        self.generator = start_generator(&self.driver, self.command)?;
        runtime().block_on(self.time_one(latecomer, Stage::FIRST))?;
        // The new binding's own three writes are not the restart's.
        let measured = self.measured(
            Scenario::Restart,
            self.fleet.bindings,
            started.elapsed(),
            &before,
            3,
        )?;
        Ok(Measured {
            floor_seconds: Some(bare_list),
            ..measured
        })
    }
}
