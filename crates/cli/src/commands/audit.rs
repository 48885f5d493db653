use anyhow::Result;
use serde::Serialize;
use workgen_controller::{Fence, FenceState, LastWriter, Survey};
use workgen_core::{
    Key, Outcome,
    audit::{Assessment, FindingKind, repairing},
};
use workgen_inspect::{
    audit::{Takeover, work_changes},
    displaced::DisplacedObject,
    secrets::Secrets,
    text::count,
};

use crate::{
    Verdict,
    flags::{Format, SecretsFlag, SourceFlags},
    output::{BAD, BOLD, GOOD, Out, Progress, print_diff},
};

#[derive(clap::Args)]
pub struct Args {
    /// Show how each Work differs from what it should be
    #[arg(long)]
    diff: bool,
    /// Exit 1 while any object is displaced too, since KubeFleet's generator would recreate it
    #[arg(long)]
    hand_back: bool,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    source: SourceFlags,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    bindings: usize,
    works: usize,
    findings: Vec<Entry>,
    displaced: Vec<DisplacedObject>,
    takeover: Takeover,
    /// Who wrote the bindings' conditions last, where the objects have their `managedFields`.
    writers: Vec<LastWriter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fence: Option<Fence>,
}

#[derive(Serialize)]
struct Entry {
    kind: FindingKind,
    binding: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    work: Option<String>,
    detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    diff: Vec<String>,
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let survey = args.source.survey(None).await?;
    let mut keys = survey.binding_keys();
    let mut report = Report {
        bindings: keys.len(),
        writers: survey.last_writers(),
        fence: survey.fence().await,
        ..Report::default()
    };
    let mut absent_owners = survey.absent_owners();
    absent_owners.sort();
    keys.extend(absent_owners);

    let (progress, mut findings) = (Progress::default(), 0);
    for (done, key) in keys.iter().enumerate() {
        progress.show(format_args!("checked {done} of {} bindings", keys.len()));
        let mut assessment = survey.assess(key).await?;
        if args.source.is_live() && !assessment.findings.is_empty() {
            let named = assessment.findings.iter().filter_map(|finding| finding.work.clone());
            survey.refresh(key, assessment.works.iter().map(|work| work.key.clone()).chain(named)).await?;
            assessment = survey.assess(key).await?;
        }
        report.works += assessment.works.len();
        report.displaced.extend(assessment.displaced.iter().map(DisplacedObject::new));
        report.takeover.add(&assessment);
        for finding in &assessment.findings {
            findings += 1;
            let diff = match &finding.work {
                Some(work) if args.diff && finding.kind != FindingKind::Move => {
                    work_diff(&survey, &assessment, work, args.secrets.get()).await?
                }
                _ => Vec::new(),
            };
            let work = finding.work.as_ref().map(Key::to_string);
            let entry =
                Entry { kind: finding.kind, binding: key.to_string(), work, detail: finding.detail.clone(), diff };
            match args.output {
                Format::Text => print_entry(&entry, out),
                Format::Json => report.findings.push(entry),
            }
        }
    }
    match args.output {
        Format::Text => print_summary(&report, findings, out),
        Format::Json => out.json(&report)?,
    }
    Ok(Verdict::clean_if(findings == 0 && (!args.hand_back || report.displaced.is_empty())))
}

async fn work_diff(survey: &Survey, assessment: &Assessment, key: &Key, secrets: Secrets) -> Result<Vec<String>> {
    let (Some(binding), Some(rendering)) = (&assessment.binding, &assessment.rendering) else { return Ok(Vec::new()) };
    let plan = survey.plan(binding, rendering, &repairing(survey.policy()));
    let stored = survey.whole_work(key).await?;
    let wanted = match plan.writes.iter().find(|write| write.key == *key) {
        Some(write) if stored.is_some() || !write.needs_stored_manifests() => {
            Some(write.body(binding, stored.as_deref())?)
        }
        None if plan.outcome == Some(Outcome::InLine) && plan.deletes.iter().any(|work| work.key == *key) => None,
        _ => return Ok(Vec::new()),
    };
    work_changes(stored.as_deref().map(str::as_bytes), wanted.as_deref(), secrets)
}

fn print_entry(entry: &Entry, out: &mut Out) {
    let Entry { kind, binding, work, detail, diff } = entry;
    let subject =
        work.as_ref().map_or_else(|| format!("binding {binding}"), |work| format!("Work {work} of binding {binding}"));
    out.styled(BAD, format_args!("{}: {subject}", kind.as_str()));
    out.line(format_args!("    {detail}"));
    print_diff(out, "    ", diff);
}

fn print_summary(report: &Report, findings: usize, out: &mut Out) {
    let checked = format!("{} and {}", count(report.bindings, "binding"), count(report.works, "Work"));
    match findings {
        0 => out.styled(GOOD, format_args!("Checked {checked}: no findings.")),
        _ => {
            out.line("");
            out.styled(BOLD, format_args!("Checked {checked}: {}.", count(findings, "finding")));
        }
    }
    let Takeover { create_works, update_works, delete_works, update_finalizers, change_statuses, reword_statuses } =
        report.takeover;
    out.line("A takeover would write:");
    out.line(format_args!("  Works:       {create_works} created, {update_works} updated, {delete_works} deleted"));
    out.line(format_args!("  statuses:    {change_statuses} changed, {reword_statuses} only reworded"));
    out.line(format_args!("  finalizers:  {update_finalizers}"));
    if !report.displaced.is_empty() {
        let displaced = count(report.displaced.len(), "displaced object");
        out.styled(
            BOLD,
            format_args!("{displaced}. Before a hand-back, run with --layout=kubefleet and roll out a revision:"),
        );
        report.displaced.iter().for_each(|displaced| out.line(format_args!("  {}", displaced.describe())));
    }
    for LastWriter { manager, bindings, last_write } in &report.writers {
        out.line(format_args!(
            "Last writer: {manager} on {}, most recently at {last_write}",
            count(*bindings, "binding")
        ));
    }
    if let Some(Fence { state, users }) = &report.fence {
        let users = Vec::from_iter(users.iter().map(String::as_str)).join(", ");
        out.line(match state {
            FenceState::Quiet => format!("Fence: quiet, against {users}"),
            FenceState::Plain => format!("Fence: plain, against {users}"),
            FenceState::Incomplete => "Fence: incomplete; `helm upgrade` restores its missing policies".into(),
            FenceState::Absent => "Fence: none".into(),
            FenceState::Unknown => "Fence: unknown, since the admission policies can't be listed".into(),
        });
    }
}
