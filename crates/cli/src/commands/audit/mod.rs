mod writers;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;
use workgen_core::audit::{Assessment, FindingKind, repairing};
use workgen_core::{Binding, Key, Outcome, ResolvedMode, Work};
use workgen_inspect::audit::{Takeover, work_changes};
use workgen_inspect::secrets::Secrets;
use workgen_inspect::words::displaced::{DisplacedObject, HandOverReport};
use workgen_inspect::words::gaps::withheld;
use workgen_inspect::words::text::count;
use workgen_survey::{LastWriter, Survey};

use self::writers::Writers;
use crate::Verdict;
use crate::flags::{Format, SecretsFlag};
use crate::output::{BAD, BOLD, GOOD, Out, PLAIN, Progress, WARN, print_diff};
use crate::source::SourceFlags;
use crate::target::TargetFlags;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,
    /// Show how each Work differs from what it should be
    #[arg(long)]
    diff: bool,
    /// Exit 1 too while any object is displaced or being handed over, and say what a hand-over would harm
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
    warnings: BTreeSet<String>,
    displaced: Vec<DisplacedObject>,
    hand_overs: Vec<HandOverReport>,
    /// Those that the policy which guards displaced objects keeps from KubeFleet's generator.
    guarded_works: usize,
    takeover: Takeover,
    not_looked_at: Vec<String>,
    /// Who wrote the bindings' conditions last.
    writers: Vec<LastWriter>,
    envelope_overrides: Option<ResolvedMode>,
    /// `None` for a dump.
    #[serde(flatten)]
    on_the_hub: Option<Writers>,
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
    let target = args.target.target()?;
    let reader = args.source.connect(&target.scope).await?;
    let survey = &args.source.read(reader.as_ref(), false).await?;
    let gaps = &survey.facts.gaps;
    let cluster = target.scope.cluster.as_deref();
    let mut placements = survey.placements();
    let picked = target
        .scope
        .placement
        .as_ref()
        .map(|_| target.pick(placements.keys(), gaps))
        .transpose()?;
    let is_asked_for = |placement: &Key| {
        picked
            .as_ref()
            .map_or(target.includes(placement), |picked| picked == placement)
    };
    placements.retain(|key, _| is_asked_for(key));
    ensure!(
        cluster.is_none_or(|name| !survey.lacks_cluster(name)),
        "there is no MemberCluster {:?}",
        cluster.unwrap_or("")
    );
    let mut keys: Vec<_> = placements.into_values().flatten().collect();
    let is_elsewhere =
        |binding: &Binding| cluster.is_some_and(|name| binding.spec.target_cluster != name);
    keys.retain(|key| {
        !survey
            .binding(key)
            .is_some_and(|binding| binding.is_ok_and(|binding| is_elsewhere(&binding)))
    });
    let all = keys.len();
    keys.retain(|key| {
        !survey
            .binding(key)
            .is_some_and(|binding| binding.is_ok_and(|binding| !gaps.sees_all_of(&binding)))
    });
    let mut report = Report {
        bindings: keys.len(),
        writers: survey.last_writers(),
        not_looked_at: withheld(gaps),
        envelope_overrides: Some(survey.policy().envelope_mode()),
        warnings: survey.policy().contradicted_pin().into_iter().collect(),
        ..Report::default()
    };
    if let Some(reader) = &reader {
        report.on_the_hub = Some(Writers::read(reader, &args.source.hub, &report.writers).await?);
    }
    // A Work's owner may be a binding that we can't see.
    let sees_owner = |owner: &Key| gaps.sees(owner.binding_kind(), owner.namespace());
    let mut absent_owners = survey.absent_owners();
    absent_owners.retain(sees_owner);
    absent_owners.sort();
    keys.extend(absent_owners);

    let (progress, mut findings) = (Progress::default(), 0);
    for (done, key) in keys.iter().enumerate() {
        progress.show(format_args!("checked {done} of {} bindings", keys.len()));
        let mut assessment = survey.assess(key).await?;
        let is_in_scope = |work: &Arc<Work>| {
            is_asked_for(&Key::new(
                key.namespace(),
                work.labels.placement.as_deref().unwrap_or(""),
            )) && cluster.is_none_or(|name| work.cluster() == name)
        };
        if survey.binding(key).is_none() && !survey.works_of(key).iter().any(is_in_scope) {
            continue;
        }
        if reader.is_some() && !assessment.findings.is_empty() {
            let named = assessment
                .findings
                .iter()
                .filter_map(|finding| finding.work.clone());
            survey
                .refresh(
                    key,
                    assessment
                        .works
                        .iter()
                        .map(|work| work.key.clone())
                        .chain(named),
                )
                .await?;
            assessment = survey.assess(key).await?;
        }
        report.works += assessment.works.len();
        report
            .displaced
            .extend(assessment.displaced.iter().map(DisplacedObject::new));
        let access = &survey.facts.access;
        report
            .hand_overs
            .extend(HandOverReport::all_of(key, &assessment, access));
        report.guarded_works += assessment.departures.len();
        report.guarded_works += assessment
            .works
            .iter()
            .filter(|work| !work.terminating && work.labels.marks.is_marked())
            .count();
        report.warnings.extend(assessment.warning());
        report.takeover.add(&assessment);
        for finding in &assessment.findings {
            // The Works are as the controller would write them, so a takeover changes nothing.
            if finding.kind == FindingKind::Override {
                report.warnings.insert(finding.detail.clone());
                continue;
            }
            findings += 1;
            let diff = match &finding.work {
                Some(work) if args.diff && finding.kind != FindingKind::Move => {
                    work_diff(survey, &assessment, work, args.secrets.get()).await?
                }
                _ => Vec::new(),
            };
            let work = finding.work.as_ref().map(Key::to_string);
            let entry = Entry {
                kind: finding.kind,
                binding: key.to_string(),
                work,
                detail: access.complete(&finding.detail),
                diff,
            };
            match args.output {
                Format::Text => print_entry(&entry, out),
                _ => report.findings.push(entry),
            }
        }
    }
    out.report(args.output, &report, |out| {
        print_summary(&report, findings, args.hand_back, out)
    })?;
    let unchecked = all - report.bindings;
    ensure!(
        unchecked == 0,
        "{} could not be checked, for want of permissions; `explain` needs fewer",
        count(unchecked, "binding")
    );
    ensure!(
        all > 0 || report.not_looked_at.is_empty(),
        "nothing could be checked, for want of permissions"
    );
    let has_one_writer = report
        .on_the_hub
        .is_none_or(|writers| writers.second_writer.is_none());
    Ok(Verdict::clean_if(
        findings == 0 && has_one_writer && (!args.hand_back || report.guarded_works == 0),
    ))
}

pub(super) async fn work_diff(
    survey: &Survey,
    assessment: &Assessment,
    key: &Key,
    secrets: Secrets,
) -> Result<Vec<String>> {
    let (Some(binding), Some(rendering)) = (&assessment.binding, &assessment.rendering) else {
        return Ok(Vec::new());
    };
    let plan = survey.plan(binding, rendering, &repairing(survey.policy()));
    let stored = survey.whole_work(key).await?;
    let wanted = match plan.writes.iter().find(|write| write.key == *key) {
        Some(write) if stored.is_some() || !write.needs_stored_manifests() => {
            Some(write.body(stored.as_deref())?)
        }
        None if plan.outcome == Some(Outcome::InLine)
            && plan.deletes.iter().any(|work| work.key == *key) =>
        {
            None
        }
        _ => return Ok(Vec::new()),
    };
    work_changes(
        stored.as_deref().map(str::as_bytes),
        wanted.as_deref(),
        secrets,
    )
}

fn print_entry(entry: &Entry, out: &mut Out) {
    let Entry {
        kind,
        binding,
        work,
        detail,
        diff,
    } = entry;
    let subject = work.as_ref().map_or_else(
        || format!("binding {binding}"),
        |work| format!("Work {work} of binding {binding}"),
    );
    out.styled(BAD, format_args!("{}: {subject}", kind.as_str()));
    out.line(format_args!("    {detail}"));
    print_diff(out, "    ", diff);
}

fn print_displaced(report: &Report, is_hand_back: bool, out: &mut Out) {
    if !report.displaced.is_empty() {
        let displaced = count(report.displaced.len(), "displaced object");
        out.styled(
            BOLD,
            format_args!(
                "{displaced}. Before a hand-back, run the controller with --layout=kubefleet:"
            ),
        );
    } else if is_hand_back && report.guarded_works > 0 {
        out.styled(
            BOLD,
            format_args!(
                "A hand-over has yet to release {}.",
                count(report.guarded_works, "Work")
            ),
        );
    }
    for displaced in &report.displaced {
        out.line(format_args!("  {}", displaced.describe()));
        displaced
            .cautions()
            .filter(|_| is_hand_back)
            .for_each(|caution| out.styled(WARN, format_args!("    {caution}")));
    }
    for HandOverReport {
        binding,
        detail,
        next,
        ..
    } in &report.hand_overs
    {
        out.styled(
            if next.is_some() { BAD } else { PLAIN },
            format_args!("Binding {binding}: {detail}"),
        );
        next.iter()
            .for_each(|next| out.line(format_args!("    {next}")));
    }
}

fn print_summary(report: &Report, findings: usize, is_hand_back: bool, out: &mut Out) {
    let checked = format!(
        "{} and {}",
        count(report.bindings, "binding"),
        count(report.works, "Work")
    );
    match findings {
        0 => out.styled(GOOD, format_args!("Checked {checked}: no findings.")),
        _ => {
            out.line("");
            out.styled(
                BOLD,
                format_args!("Checked {checked}: {}.", count(findings, "finding")),
            );
        }
    }
    let Takeover {
        create_works,
        update_works,
        delete_works,
        update_finalizers,
        change_statuses,
        reword_statuses,
    } = report.takeover;
    out.line("A takeover would write:");
    out.line(format_args!(
        "  Works:       {create_works} created, {update_works} updated, {delete_works} deleted"
    ));
    out.line(format_args!(
        "  statuses:    {change_statuses} changed, {reword_statuses} only reworded"
    ));
    out.line(format_args!("  finalizers:  {update_finalizers}"));
    print_displaced(report, is_hand_back, out);
    report
        .warnings
        .iter()
        .for_each(|warning| out.line(format_args!("Warning: {warning}")));
    if !report.not_looked_at.is_empty() {
        out.line(format_args!(
            "Not looked at: {}",
            report.not_looked_at.join(", ")
        ));
    }
    for LastWriter {
        manager,
        bindings,
        last_write,
    } in &report.writers
    {
        out.line(format_args!(
            "Last writer: {manager} on {}, most recently at {last_write}",
            count(*bindings, "binding")
        ));
    }
    if let Some(mode) = report.envelope_overrides {
        out.line(format_args!("Envelope override mode: {mode}"));
    }
    if let Some(writers) = &report.on_the_hub {
        writers.print(out);
    }
}
