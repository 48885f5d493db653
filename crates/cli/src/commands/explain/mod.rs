//! How placements stand: all of them, one, or one on one cluster.

mod print;
mod wait;

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use workgen_controller::Reader;
use workgen_core::Key;
use workgen_inspect::explain::{
    cluster::{ClusterReport, Details},
    placement::PlacementReport,
    story::Story,
};

use crate::{
    Verdict,
    flags::{Format, SecretsFlag, duration},
    invocation,
    output::{Out, Progress, note},
    source::{Reading, SourceFlags},
    target::{Target, TargetFlags},
};

// One path for each -f, or a placement named after it would be taken for a file.
#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.num_args(1)))]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,
    /// Follow the placement, and exit 0 once it is healthy, or 1 on a failure that will not pass
    #[arg(long, requires = "placement", conflicts_with = "files")]
    wait: bool,
    /// Give up waiting after this long, with exit code 1 [default: never]
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = duration)]
    timeout: Option<Duration>,
    /// Judge nothing while the rollout still heads for this revision, the goalRevision from before a change
    #[arg(long, value_name = "SNAPSHOT", requires = "wait")]
    after_revision: Option<String>,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    source: SourceFlags,
}

/// The second is there if a cluster was named.
type Reports = (PlacementReport, Option<ClusterReport>);

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let target = args.target.target()?;
    let reader = args.source.connect(&target.scope).await?;
    match &reader {
        Some(reader) if args.wait => return wait::run(args, &target, reader, out).await,
        _ if target.scope.placement.is_some() => {
            print_reports(args, &reports(args, &target, reader.as_ref()).await?, out)?
        }
        _ => overview(args, &target, reader.as_ref(), out).await?,
    }
    Ok(Verdict::Clean)
}

fn print_reports(args: &Args, (placement, cluster): &Reports, out: &mut Out) -> Result<()> {
    match cluster {
        Some(report) => out.report(args.output, report, |out| print::cluster(report, out)),
        None => {
            out.report(args.output, placement, |out| print::placement(placement, &invocation::without_waiting(), out))
        }
    }
}

async fn story<'a>(args: &Args, reading: &'a Reading, key: &Key, bindings: &[Key]) -> Result<Story<'a>> {
    let Reading { survey, surroundings } = reading;
    let mut story = Story::new(key.clone(), surroundings, survey.policy(), survey.masters(key));
    if let Some(context) = &args.source.hub.context {
        story.context = invocation::quoted(context);
    }
    if let Some(inputs) = survey.revision(&Key::new(key.namespace(), &story.goal().unwrap_or_default())).await? {
        story.set_goal_inputs(inputs);
    }
    for key in bindings {
        let assessment = survey.assess(key).await?;
        let is_first_hand = assessment.binding.as_ref().is_none_or(|binding| survey.sees_all_of(binding));
        story.add_binding(key, &assessment, is_first_hand, args.secrets.get());
    }
    Ok(story)
}

async fn lacks_namespace(target: &Target, reader: Option<&Reader>) -> Option<String> {
    let namespace = target.scope.namespace.as_ref()?;
    (!reader?.may_have_namespace(namespace).await).then(|| format!("there is no namespace {namespace:?}"))
}

async fn reports(args: &Args, target: &Target, reader: Option<&Reader>) -> Result<Reports> {
    let reading = args.source.read(reader, true).await?;
    let (placements, survey) = (reading.placements(), &reading.survey);
    let key = match target.pick(placements.keys(), reading.sees_cluster_scope()) {
        Ok(key) => key,
        Err(error) => {
            bail!("{}", lacks_namespace(target, reader).await.unwrap_or_else(|| reading.with_what_is_unread(error)))
        }
    };
    let story = story(args, &reading, &key, &placements[&key]).await?;
    let placement = story.report();
    let Some(cluster) = &target.scope.cluster else { return Ok((placement, None)) };
    ensure!(!reading.lacks_cluster(cluster), "there is no MemberCluster {cluster:?}");
    let mut details = None;
    if let Some(status) = story.status_on(cluster) {
        let (mut assessment, mut revision, mut overrides) = (survey.assess(&status.key).await?, None, Vec::new());
        if let Some(binding) = &assessment.binding {
            revision = survey.revision(&binding.master_snapshot()).await?;
            for (_, key) in binding.override_snapshots() {
                overrides.push(survey.override_body(&key).await?);
            }
            assessment.findings.retain(|_| survey.sees_all_of(binding));
        }
        details = Some(Details { assessment, revision, overrides });
    }
    let report = story.report_on(cluster, &placement, details);
    Ok((placement, Some(report)))
}

async fn overview(args: &Args, target: &Target, reader: Option<&Reader>, out: &mut Out) -> Result<()> {
    let reading = args.source.read(reader, true).await?;
    let mut placements = reading.placements();
    placements.retain(|key, _| target.includes(key));
    let (progress, mut summaries, mut unread) = (Progress::default(), Vec::new(), reading.withheld());
    for (done, (key, bindings)) in placements.iter().enumerate() {
        progress.show(format_args!("explained {done} of {} placements", placements.len()));
        let story = story(args, &reading, key, bindings).await?;
        let report = story.report();
        summaries.extend(match &target.scope.cluster {
            Some(cluster) => story.summary_on(cluster, &report),
            None => Some(report.summary),
        });
        let is_new = |what: &String| !unread.iter().any(|known| known.split('(').next() == what.split('(').next());
        unread.extend(report.not_looked_at.into_iter().filter(is_new).collect::<Vec<_>>());
    }
    summaries.sort_by_key(|summary| summary.state);
    let unknown_cluster = target.scope.cluster.as_ref().filter(|cluster| reading.lacks_cluster(cluster));
    if summaries.is_empty()
        && let Some(why) = lacks_namespace(target, reader)
            .await
            .or(unknown_cluster.map(|name| format!("there is no MemberCluster {name:?}")))
    {
        note(why);
    }
    let now = reading.surroundings.now;
    out.report(args.output, &json!({"placements": summaries, "notLookedAt": unread, "now": now}), |out| {
        match summaries.is_empty() {
            true => out.line("There is no placement here."),
            false => print::overview(&summaries, now, out),
        }
        if !unread.is_empty() {
            out.flush();
            note(format_args!("not looked at: {}", unread.join(", ")));
        }
    })
}
