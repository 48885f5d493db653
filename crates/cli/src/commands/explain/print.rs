//! The reports as text. The JSON has all that this shortens.

use std::collections::BTreeMap;

use anstyle::Style;
use jiff::Timestamp;
use workgen_inspect::explain::cluster::ClusterReport;
use workgen_inspect::explain::issue::State;
use workgen_inspect::explain::overview::Overview;
use workgen_inspect::explain::placement::{PlacementReport, Summary};
use workgen_inspect::facts::cluster::{ClusterStatus, Stage};
use workgen_inspect::facts::problems::{Problem, ProblemKind};
use workgen_inspect::words::issue::IssueReport;
use workgen_inspect::words::overrides::OverrideReport;
use workgen_inspect::words::text::{age, count, shortened, some_of};

use crate::output::{BAD, BOLD, GOOD, Out, PLAIN, WARN, note};

const MOST_STAGES: usize = 8;
const MOST_CAUSES: usize = 5;
const MOST_ISSUES: usize = 4;
const MOST_LINES: usize = 20;
const MOST_FIELDS: usize = 5;

fn style(state: State) -> Style {
    match state {
        State::Healthy => GOOD,
        State::ReportingDiffs => PLAIN,
        State::Failed | State::Stuck => BAD,
        _ => WARN,
    }
}

fn lasted(since: Option<Timestamp>, now: Timestamp) -> String {
    since
        .map(|since| format!(" (for {})", age(since, now)))
        .unwrap_or_default()
}

pub fn not_looked_at(unread: &[String], out: &mut Out) {
    if !unread.is_empty() {
        out.line(format_args!("Not looked at: {}", unread.join(", ")));
    }
}

/// Those among `own` are printed with the placement's issues.
fn hub_issues(hub: &[IssueReport], own: &[IssueReport], now: Timestamp, out: &mut Out) {
    for issue in hub
        .iter()
        .filter(|issue| own.iter().all(|other| other.cause != issue.cause))
        .take(MOST_ISSUES)
    {
        out.styled(
            BAD,
            format_args!("Hub: {}{}", issue.cause, lasted(issue.since, now)),
        );
        out.line(format_args!("     {}", issue.next));
    }
}

pub fn overview(overview: &Overview, out: &mut Out) {
    let Overview {
        placements,
        hub,
        not_looked_at,
        now,
    } = overview;
    hub_issues(hub, &[], *now, out);
    let heading = (
        BOLD,
        ["PLACEMENT", "STATE", "CLUSTERS", "REVISION", "FOR", "WHY"]
            .map(String::from)
            .into(),
    );
    let rows = placements.iter().map(|summary| {
        let why = if hub.iter().any(|issue| issue.cause == summary.why) {
            "see above"
        } else {
            &summary.why
        };
        let cells = vec![
            summary.key().to_string(),
            summary.state.as_str().into(),
            format!("{}/{}", summary.done, summary.total),
            running_revisions(summary),
            summary.since.map_or("-".into(), |since| age(since, *now)),
            why.into(),
        ];
        (style(summary.state), cells)
    });
    if placements.is_empty() {
        out.line("There is no placement here.");
    } else {
        out.table("", &[heading].into_iter().chain(rows).collect::<Vec<_>>());
    }
    if !not_looked_at.is_empty() {
        out.flush();
        note(format_args!("not looked at: {}", not_looked_at.join(", ")));
    }
}

/// By their indices, where the names have KubeFleet's form.
fn running_revisions(summary: &Summary) -> String {
    let prefix = format!("{}-", summary.name);
    let names = summary.running.keys().map(|name| {
        name.strip_prefix(&prefix)
            .and_then(|rest| rest.strip_suffix("-snapshot"))
            .unwrap_or(name)
    });
    let mut indices = Vec::from_iter(names);
    indices.sort_by_key(|index| index.parse::<u64>().ok());
    if indices.is_empty() {
        "-".into()
    } else {
        some_of(&indices, 3)
    }
}

/// The issues after the first, each with its own next step.
fn further_issues(issues: &[IssueReport], now: Timestamp, out: &mut Out) {
    for issue in issues.iter().skip(1).take(MOST_ISSUES) {
        out.styled(
            WARN,
            format_args!(
                "Also:    {}{}",
                shortened(&issue.cause),
                lasted(issue.since, now)
            ),
        );
        out.line(format_args!("         {}", issue.next));
    }
    if issues.len() > MOST_ISSUES + 1 {
        out.line(format_args!(
            "and {} more: see -o json",
            issues.len() - MOST_ISSUES - 1
        ));
    }
}

/// `command` is the one that gave this report.
pub fn placement(report: &PlacementReport, command: &str, out: &mut Out) {
    let Summary {
        state,
        why,
        done,
        total,
        since,
        ..
    } = &report.summary;
    hub_issues(&report.hub, &report.issues, report.now, out);
    out.styled(
        style(*state),
        format_args!(
            "{}: {}, {done} of {} done",
            report.summary.key(),
            state.as_str(),
            count(*total, "cluster")
        ),
    );
    out.line(format_args!(
        "Latest revision: {}",
        report.latest_revision.as_deref().unwrap_or("none")
    ));
    if let Some(run) = &report.run {
        let stage = run
            .stage
            .as_ref()
            .map(|stage| format!(", at stage {stage}"))
            .unwrap_or_default();
        out.line(format_args!(
            "Update run: {}, of {}{stage}",
            run.name,
            report.goal_revision.as_deref().unwrap_or("no revision")
        ));
    }
    out.line(format_args!(
        "{}: {}{}",
        if state.is_well() { "Why" } else { "Blocker" },
        shortened(why),
        lasted(*since, report.now)
    ));
    further_issues(&report.issues, report.now, out);
    let holds = report
        .clusters
        .iter()
        .filter_map(|status| Some((status, status.hold.as_ref()?)));
    for (status, reason) in holds
        .filter(|(status, _)| !status.waits_for_hold)
        .take(MOST_ISSUES)
    {
        out.line(format_args!(
            "On {}: it is held, for {reason:?}, and no change waits for that",
            status.cluster
        ));
    }
    let hand_overs = report
        .clusters
        .iter()
        .filter_map(|status| Some((&status.cluster, status.hand_over.as_ref()?)));
    for (cluster, hand_over) in hand_overs
        .filter(|(_, hand_over)| hand_over.is_running)
        .take(MOST_ISSUES)
    {
        out.line(format_args!("On {cluster}: {}", hand_over.detail));
    }
    if *total > 0 {
        out.line("");
        print_stages(report, out);
    }
    let groups: Vec<_> = report
        .problems
        .iter()
        .filter(|group| group.kind != ProblemKind::Mismatch)
        .collect();
    if !groups.is_empty() {
        out.line("");
    }
    for group in groups.iter().take(MOST_CAUSES) {
        let [clusters, objects] = [&group.clusters, &group.objects].map(Vec::from_iter);
        let on = format!(
            "{} on {} ({})",
            count(group.count, group.kind.as_str()),
            count(clusters.len(), "cluster"),
            some_of(&clusters, 3)
        );
        let style = if group.kind == ProblemKind::Failure {
            BAD
        } else {
            WARN
        };
        out.styled(
            style,
            if objects.is_empty() {
                on
            } else {
                format!("{on}: {}", some_of(&objects, 2))
            },
        );
        out.line(format_args!(
            "    {}{}",
            shortened(&group.cause),
            lasted(group.since, report.now)
        ));
    }
    if groups.len() > MOST_CAUSES {
        out.line(format_args!(
            "and {} more causes: see -o json",
            groups.len() - MOST_CAUSES
        ));
    }
    if !report.issues.is_empty() || !report.not_looked_at.is_empty() {
        out.line("");
    }
    not_looked_at(&report.not_looked_at, out);
    if let Some(issue) = report.issues.first() {
        out.line(format_args!("Next: {}", issue.next));
        if let Some(cluster) = issue
            .clusters
            .first()
            .filter(|cluster| !cluster.starts_with('('))
        {
            out.line(format_args!("More: {command} --cluster {cluster}"));
        }
    }
}

fn print_stages(report: &PlacementReport, out: &mut Out) {
    let mut stages = BTreeMap::<_, Vec<_>>::new();
    for status in &report.clusters {
        let remark = if status.unscheduled {
            ", to be removed"
        } else if status.held_back {
            ", held back"
        } else {
            ""
        };
        stages
            .entry((status.stage, remark, &status.revision))
            .or_default()
            .push(&status.cluster);
    }
    let mut rows = vec![(
        BOLD,
        ["STAGE", "REVISION", "COUNT", "CLUSTERS"]
            .map(String::from)
            .into(),
    )];
    for ((stage, remark, revision), clusters) in stages.iter().take(MOST_STAGES) {
        rows.push((
            PLAIN,
            vec![
                format!("{stage}{remark}"),
                revision.to_string(),
                clusters.len().to_string(),
                some_of(clusters, 3),
            ],
        ));
    }
    let rest: usize = stages.values().skip(MOST_STAGES).map(Vec::len).sum();
    rows.extend((rest > 0).then(|| {
        (
            PLAIN,
            vec![
                "further on".into(),
                "various".into(),
                rest.to_string(),
                "see -o json".into(),
            ],
        )
    }));
    out.table("", &rows);
}

pub fn cluster(report: &ClusterReport, out: &mut Out) {
    let ClusterStatus {
        cluster,
        stage,
        revision,
        binding,
        ..
    } = &report.status;
    hub_issues(&report.hub, &report.issues, report.now, out);
    let but = if stage.is_done() && report.status.held_back {
        ", but held back".into()
    } else if stage.is_done() && !report.state.is_well() {
        format!(", but {}", report.state.as_str())
    } else {
        String::new()
    };
    out.styled(
        style(report.state),
        format_args!("{} on {cluster}: {stage}{but}", report.placement),
    );
    if *stage != Stage::NotScheduled {
        out.line(format_args!("Runs:    {}", report.running));
        out.line(format_args!(
            "Binding: {binding}, at {}",
            if revision.is_empty() {
                "no revision"
            } else {
                revision
            }
        ));
        out.line(format_args!(
            "Latest:  {}",
            report.latest_revision.as_deref().unwrap_or("none")
        ));
        section(out, "Overrides", report.overrides.is_empty());
        report
            .overrides
            .iter()
            .for_each(|report| print_override(report, out));
        section(out, "Works", report.works.is_empty());
        let rows = report.works.iter().map(|work| {
            (
                PLAIN,
                vec![
                    work.name.clone(),
                    work.revision.clone().unwrap_or_default(),
                    work.state.into(),
                ],
            )
        });
        out.table("  ", &rows.collect::<Vec<_>>());
    }
    list(out, "Objects", &report.objects, |object, out| {
        out.line(format_args!("  {object}"))
    });
    list(
        out,
        "Displaced, so that they are not recreated",
        &report.displaced,
        |displaced, out| out.line(format_args!("  {}", displaced.describe())),
    );
    list(
        out,
        "Hand-over",
        report.status.hand_over.as_slice(),
        |hand_over, out| out.line(format_args!("  {}", hand_over.detail)),
    );
    list(
        out,
        "The member reports",
        &report.problems,
        |problem, out| print_problem(problem, report.now, out),
    );
    out.line("");
    not_looked_at(&report.not_looked_at, out);
    let since = report.issues.first().and_then(|issue| issue.since);
    out.line(format_args!(
        "Blocker: {}{}",
        report.blocker.as_deref().unwrap_or("none"),
        lasted(since, report.now)
    ));
    out.line(format_args!("Next:    {}", report.next));
    further_issues(&report.issues, report.now, out);
}

fn list<T>(out: &mut Out, title: &str, items: &[T], print: impl Fn(&T, &mut Out)) {
    if !items.is_empty() {
        section(out, title, false);
    }
    items
        .iter()
        .take(MOST_LINES)
        .for_each(|item| print(item, out));
    if items.len() > MOST_LINES {
        out.line(format_args!(
            "  and {} more: see -o json",
            items.len() - MOST_LINES
        ));
    }
}

fn section(out: &mut Out, title: &str, is_empty: bool) {
    out.line("");
    out.styled(
        BOLD,
        format_args!("{title}{}", if is_empty { ": none" } else { "" }),
    );
}

fn print_override(report: &OverrideReport, out: &mut Out) {
    let selects = if report.selects.is_empty() {
        String::new()
    } else {
        format!(", on {}", some_of(&report.selects, 3))
    };
    out.line(format_args!(
        "  {} {}{selects}",
        report.kind, report.snapshot
    ));
    if let Some(remark) = &report.remark {
        out.styled(
            WARN,
            format_args!(
                "    {}{remark}",
                if report.listed {
                    ""
                } else {
                    "not in the binding: "
                }
            ),
        );
    }
    for (rule, position) in report.rules.iter().zip(1..) {
        let verdict = if rule.matches {
            "matches"
        } else {
            "does not match"
        };
        out.line(format_args!(
            "    rule {position} {verdict} ({}): {}",
            rule.why,
            shortened(&rule.action)
        ));
    }
}

fn print_problem(problem: &Problem, now: Timestamp, out: &mut Out) {
    let style = if problem.kind == ProblemKind::Failure {
        BAD
    } else {
        WARN
    };
    out.styled(
        style,
        format_args!(
            "  {}: {}{}",
            problem.kind.as_str(),
            shortened(&problem.describe()),
            lasted(problem.since, now)
        ),
    );
    let shown = |value: &str| {
        if value.is_empty() {
            "absent".into()
        } else {
            shortened(value)
        }
    };
    for field in problem.fields.iter().take(MOST_FIELDS) {
        out.line(format_args!(
            "    {}: hub {}, member {}",
            field.path,
            shown(&field.value_in_hub),
            shown(&field.value_in_member)
        ));
    }
}
