//! One placement on one cluster, in full.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::Serialize;
use workgen_controller::Survey;
use workgen_core::{Binding, Work, audit::FindingKind};
use workgen_inspect::{
    displaced::DisplacedObject,
    explain::cluster_status::{ClusterStatus, Stage},
    explain::problems::{Problem, ProblemKind},
    secrets::Secrets,
    text::shortened,
    text::some_of,
};

use super::{
    overrides::{self, OverrideReport},
    placement::PlacementReport,
};
use crate::output::{BAD, BOLD, GOOD, Out, PLAIN, WARN};

const MOST_PROBLEMS: usize = 20;
const MOST_FIELDS: usize = 5;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterReport {
    placement: String,
    #[serde(flatten)]
    status: ClusterStatus,
    latest_revision: Option<String>,
    /// The revision that the member has applied, if all the Works agree on one.
    running_revision: Option<String>,
    /// The same in words.
    running: String,
    overrides: Vec<OverrideReport>,
    works: Vec<WorkReport>,
    displaced: Vec<DisplacedObject>,
    problems: Vec<Problem>,
    /// Mismatches, and guarded objects that a revision would move.
    warnings: Vec<String>,
    blocker: Option<String>,
    next: String,
}

#[derive(Serialize)]
struct WorkReport {
    name: String,
    revision: Option<String>,
    state: &'static str,
}

impl ClusterReport {
    pub async fn new(survey: &Survey, placement: &PlacementReport, cluster: &str, secrets: Secrets) -> Result<Self> {
        // Beside a binding that is on its way out, there may be a new one.
        let on_cluster = placement.clusters.iter().filter(|status| status.cluster == cluster);
        let status = on_cluster
            .min_by_key(|status| (status.stage == Stage::Deleting, status.unscheduled))
            .with_context(|| {
                let others: Vec<_> = placement.clusters.iter().map(|status| &status.cluster).collect();
                format!(
                    "placement {} has no binding for the cluster {cluster:?}, only for {}",
                    placement.key(),
                    some_of(&others, 10)
                )
            })?;
        let assessment = survey.assess(&status.key).await?;
        let status = ClusterStatus::new(&status.key, &assessment, secrets);
        let binding = assessment.binding.as_ref().context("the binding can't be decoded")?;
        let overrides = match &assessment.cluster {
            Some(cluster) => overrides::explain(survey, binding, cluster).await?,
            None => Vec::new(),
        };
        let live: Vec<&Work> =
            assessment.works.iter().map(AsRef::as_ref).filter(|work| work.is_live_on(cluster)).collect();
        let (running_revision, running) = running(binding, &live);
        let works = assessment.works.iter().map(|work| WorkReport {
            name: work.key.to_string(),
            revision: work.labels.stamps.snapshot_name(binding.placement()),
            state: work_state(work, binding.reports_diff()),
        });
        let warnings = assessment
            .findings
            .iter()
            .filter(|finding| matches!(finding.kind, FindingKind::Mismatched | FindingKind::Move));
        let (blocker, next) = way_forward(&status, placement);
        Ok(Self {
            placement: placement.key().to_string(),
            latest_revision: placement.latest_revision.clone(),
            running_revision,
            running,
            overrides,
            works: works.collect(),
            displaced: assessment.displaced.iter().map(DisplacedObject::new).collect(),
            problems: status.problems.iter().filter(|problem| !problem.object.is_empty()).cloned().collect(),
            warnings: warnings.map(|finding| finding.detail.clone()).collect(),
            blocker,
            next,
            status,
        })
    }

    pub fn print(&self, out: &mut Out) {
        let ClusterStatus { cluster, stage, revision, binding, .. } = &self.status;
        let style = if stage.is_failure() {
            BAD
        } else if self.blocker.is_some() {
            WARN
        } else {
            GOOD
        };
        out.styled(style, format_args!("{} on {cluster}: {}", self.placement, stage.words().0));
        out.line(format_args!("Runs:    {}", self.running));
        out.line(format_args!("Binding: {binding}, at {revision}"));
        out.line(format_args!("Latest:  {}", self.latest_revision.as_deref().unwrap_or("none")));
        section(out, "Overrides", self.overrides.is_empty());
        self.overrides.iter().for_each(|report| print_override(report, out));
        section(out, "Works", self.works.is_empty());
        let row = |work: &WorkReport| {
            (PLAIN, vec![work.name.clone(), work.revision.clone().unwrap_or_default(), work.state.into()])
        };
        out.table("  ", &self.works.iter().map(row).collect::<Vec<_>>());
        if !self.displaced.is_empty() {
            section(out, "Displaced, so that they are not recreated", false);
            self.displaced.iter().for_each(|displaced| out.line(format_args!("  {}", displaced.describe())));
        }
        if !self.problems.is_empty() {
            section(out, "The member reports", false);
        }
        self.problems.iter().take(MOST_PROBLEMS).for_each(|problem| print_problem(problem, out));
        if self.problems.len() > MOST_PROBLEMS {
            out.line(format_args!("  and {} more: see -o json", self.problems.len() - MOST_PROBLEMS));
        }
        out.line("");
        self.warnings.iter().for_each(|warning| out.styled(WARN, format_args!("Warning: {warning}")));
        out.line(format_args!("Blocker: {}", self.blocker.as_deref().unwrap_or("none")));
        out.line(format_args!("Next:    {}", self.next));
    }
}

fn section(out: &mut Out, title: &str, is_empty: bool) {
    out.line("");
    out.styled(BOLD, format_args!("{title}{}", if is_empty { ": none" } else { "" }));
}

fn print_override(report: &OverrideReport, out: &mut Out) {
    let selects =
        if report.selects.is_empty() { String::new() } else { format!(", on {}", some_of(&report.selects, 3)) };
    out.line(format_args!("  {} {}{selects}", report.kind, report.snapshot));
    if let Some(remark) = &report.remark {
        out.styled(WARN, format_args!("    {}{remark}", if report.listed { "" } else { "not in the binding: " }));
    }
    for (rule, position) in report.rules.iter().zip(1..) {
        let verdict = if rule.matches { "matches" } else { "does not match" };
        out.line(format_args!("    rule {position} {verdict} ({}): {}", rule.why, shortened(&rule.action)));
    }
}

fn print_problem(problem: &Problem, out: &mut Out) {
    let style = if problem.kind == ProblemKind::Failure { BAD } else { WARN };
    out.styled(style, format_args!("  {}: {}", problem.kind.as_str(), shortened(&problem.describe())));
    let shown = |value: &str| if value.is_empty() { "absent".into() } else { shortened(value) };
    for field in problem.fields.iter().take(MOST_FIELDS) {
        out.line(format_args!(
            "    {}: hub {}, member {}",
            field.path,
            shown(&field.value_in_hub),
            shown(&field.value_in_member)
        ));
    }
}

fn running(binding: &Binding, works: &[&Work]) -> (Option<String>, String) {
    let stamped = |work: &&Work| {
        work.labels.stamps.snapshot_name(binding.placement()).unwrap_or_else(|| "an unknown revision".into())
    };
    let revisions: Vec<_> = works.iter().map(stamped).collect::<BTreeSet<_>>().into_iter().collect();
    let all_applied = works.iter().all(|work| work.report.applied == Some(true));
    match &revisions[..] {
        [] => (None, "nothing: there is no Work".into()),
        [one] if binding.reports_diff() => (None, format!("what was there before; {one} is only compared with it")),
        [one] if all_applied => (Some(one.clone()), one.clone()),
        [one] if works.iter().any(|work| work.report.applied == Some(false)) => {
            (None, format!("{one} in part: some of it failed to apply"))
        }
        [one] => (None, format!("what was there before; the member has not confirmed {one} yet")),
        several => (None, format!("a mix of {}", several.join(" and "))),
    }
}

fn work_state(work: &Work, reports_diff: bool) -> &'static str {
    let report = &work.report;
    match (reports_diff, report.diff_reported, report.applied, report.available) {
        _ if work.terminating => "terminating",
        _ if work.undecodable.is_some() => "undecodable",
        (true, Some(true), ..) => "compared",
        (true, Some(false), ..) => "diff failed",
        (true, None, ..) | (false, _, None, _) => "waiting for the member",
        (false, _, Some(false), _) => "apply failed",
        (false, _, Some(true), None) => "applied",
        (false, _, Some(true), Some(false)) => "applied, not available",
        (false, _, Some(true), Some(true)) if report.untrackable => "applied, availability not trackable",
        (false, _, Some(true), Some(true)) => "available",
    }
}

/// The blocker, and what to do next.
fn way_forward(status: &ClusterStatus, placement: &PlacementReport) -> (Option<String>, String) {
    let is_behind =
        status.held_back || placement.latest_revision.as_ref().is_some_and(|latest| *latest != status.revision);
    let other = placement
        .blocker
        .as_ref()
        .filter(|blocker| blocker.cluster != status.cluster && blocker.stage != Stage::NotStarted);
    let waits_its_turn =
        status.stage == Stage::NotStarted || status.stage.is_done() && (is_behind || status.unscheduled);
    match other {
        Some(other) if waits_its_turn => {
            let blocker =
                format!("the rollout waits for {} ({}): {}", other.cluster, other.stage.words().0, other.cause);
            (Some(blocker), format!("Fix {} first: see --cluster {0}.", other.cluster))
        }
        _ if !status.stage.is_done() => (Some(status.cause.clone()), status.stage.words().1.into()),
        _ if waits_its_turn => {
            (Some("the rollout strategy has not come to this cluster yet".into()), Stage::NotStarted.words().1.into())
        }
        _ => (None, status.stage.words().1.into()),
    }
}
