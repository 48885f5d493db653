//! Ends a placement's mismatches, one cluster at a time.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::{Instant, sleep};
use workgen_api::{Kind, keys};
use workgen_core::Key;
use workgen_hub::client::Collection;
use workgen_inspect::facts::cluster::ClusterStatus;
use workgen_inspect::words::gaps::withheld;
use workgen_inspect::words::text::count;
use workgen_survey::{Reader, Survey};

use super::audit::work_diff;
use crate::Verdict;
use crate::flags::{SecretsFlag, duration};
use crate::output::{BAD, BOLD, GOOD, Out, plain_error, print_diff};
use crate::source::SourceFlags;
use crate::target::{Target, TargetFlags};

#[derive(clap::Args)]
#[command(mut_arg("placement", |placement| placement.required(true).help("As NAME, crp/NAME, rp/NAME or NAMESPACE/NAME")))]
#[command(mut_arg("files", |files| files.hide(true)))]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,
    /// Don't ask first
    #[arg(short, long)]
    yes: bool,
    /// Show the differences, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// How long each cluster may take to become available
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    source: SourceFlags,
}

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// What repairing one cluster would change.
#[derive(PartialEq)]
struct Repair {
    binding: Key,
    cluster: String,
    works: Vec<Key>,
    diff: Vec<String>,
}

struct Repairer<'a> {
    args: &'a Args,
    target: &'a Target,
    reader: &'a Reader,
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let target = args.target.target()?;
    let reader = args
        .source
        .connect(&target.scope)
        .await?
        .context("repair needs a hub; `audit --diff` reads a dump")?;
    let repairer = Repairer {
        args,
        target: &target,
        reader: &reader,
    };
    let (survey, statuses) = repairer.look().await?;
    let mut repairs = Vec::new();
    for status in statuses
        .iter()
        .filter(|status| !status.mismatches.is_empty())
    {
        if let Some(finding) = status
            .mismatches
            .iter()
            .find(|finding| finding.work.is_none())
        {
            out.styled(
                BAD,
                format_args!("{} can't be repaired: {}", status.cluster, finding.detail),
            );
            return Ok(Verdict::Faulty);
        }
        let repair = repairer.plan(&survey, status).await?;
        out.styled(
            BOLD,
            format_args!(
                "{}: {}",
                repair.cluster,
                count(repair.works.len(), "mismatched Work")
            ),
        );
        print_diff(out, "    ", &repair.diff);
        repairs.push(repair);
    }
    if repairs.is_empty() {
        out.line("No Work is mismatched.");
    }
    if repairs.is_empty() || args.dry_run {
        return Ok(Verdict::Clean);
    }
    if !args.yes && !is_confirmed(repairs.len(), out)? {
        out.line("Nothing was changed.");
        return Ok(Verdict::Faulty);
    }
    for (done, repair) in repairs.iter().enumerate() {
        if let Some(why) = repairer.carry_out(repair).await? {
            out.styled(
                BAD,
                format_args!(
                    "Stopped after {done} of {}: {why}",
                    count(repairs.len(), "cluster")
                ),
            );
            return Ok(Verdict::Faulty);
        }
        out.styled(GOOD, format_args!("{}: repaired", repair.cluster));
        out.flush();
    }
    Ok(Verdict::Clean)
}

fn is_confirmed(clusters: usize, out: &mut Out) -> Result<bool> {
    out.flush();
    plain_error(format_args!(
        "Repair {}, one at a time? [y/N]",
        count(clusters, "cluster")
    ));
    let mut answer = String::new();
    ensure!(
        std::io::stdin().read_line(&mut answer)? > 0,
        "there is nobody to ask; give --yes"
    );
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

impl Repairer<'_> {
    /// The placement's clusters, or the one that was named.
    async fn look(&self) -> Result<(Survey, Vec<ClusterStatus>)> {
        let survey = self.args.source.read(Some(self.reader), false).await?;
        let placements = survey.placements();
        let only = self.target.scope.cluster.as_ref();
        let gaps = &survey.facts.gaps;
        let key = self.target.pick(placements.keys(), gaps)?;
        let mut statuses = Vec::new();
        for binding in &placements[&key] {
            let assessment = survey.assess(binding).await?;
            let is_seen = assessment
                .binding
                .as_ref()
                .is_none_or(|binding| gaps.sees_all_of(binding));
            ensure!(
                is_seen,
                "binding {binding} can't be checked. Not looked at: {}",
                withheld(gaps).join(", ")
            );
            statuses.push(ClusterStatus::new(
                binding,
                &assessment,
                &survey.facts,
                self.args.secrets.get(),
            ));
        }
        statuses.retain(|status| {
            !status.unscheduled && only.is_none_or(|name| status.cluster == *name)
        });
        ensure!(
            only.is_none() || !statuses.is_empty(),
            "{key} is not on {:?}",
            only.map_or("", String::as_str)
        );
        statuses.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        Ok((survey, statuses))
    }

    async fn plan(&self, survey: &Survey, status: &ClusterStatus) -> Result<Repair> {
        let works: Vec<_> = status
            .mismatches
            .iter()
            .filter_map(|finding| finding.work.clone())
            .collect();
        let (assessment, mut diff) = (survey.assess(&status.key).await?, Vec::new());
        for work in &works {
            diff.extend(work_diff(survey, &assessment, work, self.args.secrets.get()).await?);
        }
        Ok(Repair {
            binding: status.key.clone(),
            cluster: status.cluster.clone(),
            works,
            diff,
        })
    }

    /// Returns why it has stopped, if it has.
    async fn carry_out(&self, shown: &Repair) -> Result<Option<String>> {
        // An earlier run may have stopped at a cluster that its repair broke, and this one must not break the next.
        if let Some(why) = self
            .await_available(|status| status.mismatches.is_empty())
            .await?
        {
            return Ok(Some(format!(
                "{why}. To go on regardless, name a cluster with --cluster"
            )));
        }
        let (survey, statuses) = self.look().await?;
        if let Some(status) = statuses
            .iter()
            .find(|status| status.key == shown.binding && !status.mismatches.is_empty())
        {
            if self.plan(&survey, status).await? != *shown {
                return Ok(Some(format!(
                    "the differences on {} are no longer those that were shown",
                    shown.cluster
                )));
            }
            for work in &shown.works {
                let refused = || format!("can't annotate Work {work} ({})", keys::GUARD_RAIL);
                self.request_repair(work).await.with_context(refused)?;
            }
        }
        self.await_available(|status| status.key == shown.binding)
            .await
    }

    /// With another stamp a Work is out of date, so the controller writes it again.
    async fn request_repair(&self, work: &Key) -> Result<()> {
        let patch =
            serde_json::json!({"metadata": {"annotations": {keys::STAMP_SNAPSHOT: keys::REPAIR}}});
        self.reader
            .api()
            .call(Collection::of(Kind::Work, work.namespace()).merge_patch(work.name(), &patch))
            .await?;
        Ok(())
    }

    /// Returns why one of these clusters is not available, once it has failed or the time is up.
    async fn await_available(
        &self,
        counts: impl Fn(&ClusterStatus) -> bool,
    ) -> Result<Option<String>> {
        let deadline = Instant::now() + self.args.timeout;
        loop {
            let started = Instant::now();
            let (_, statuses) = self.look().await?;
            let is_pending = |status: &&ClusterStatus| {
                counts(status) && !(status.stage.is_done() && status.mismatches.is_empty())
            };
            let Some(status) = statuses
                .iter()
                .filter(is_pending)
                .min_by_key(|status| status.stage)
            else {
                return Ok(None);
            };
            if status.stage.is_failure() || Instant::now() >= deadline {
                let cause = status
                    .mismatches
                    .first()
                    .map_or(status.detail.to_string(), |finding| finding.detail.clone());
                return Ok(Some(format!(
                    "{} on {}: {cause}",
                    status.stage, status.cluster
                )));
            }
            sleep(LOOK_EVERY.max(started.elapsed() * 3)).await;
        }
    }
}
