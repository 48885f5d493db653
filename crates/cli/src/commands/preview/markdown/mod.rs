//! A pull request's comment: first what changes, by name, and then as many of the diffs as fit.

mod code;
mod details;

use std::collections::BTreeSet;

use anyhow::Result;
use workgen_inspect::preview::{
    diagnostics::Severity,
    report::{Action, PlacementReport},
};

use self::code::span;
use super::{Report, text};

/// GitHub takes 65,536 characters. This leaves room for the last line, and for a heading of the job's own.
const MOST_BYTES: usize = 62_000;
const MOST_IN_A_LIST: usize = 6_000;
const MOST_IN_NAMES: usize = 26_000;

fn list(heading: &str, items: impl Iterator<Item = String>) -> String {
    let (mut shown, mut left_out) = (String::new(), 0);
    for item in items {
        if shown.len() < MOST_IN_A_LIST {
            shown += &format!("- {}\n", span(&item))
        } else {
            left_out += 1
        }
    }
    let more = if left_out > 0 {
        format!("- and {left_out} more\n")
    } else {
        String::new()
    };
    if shown.is_empty() {
        shown
    } else {
        format!("**{heading}**\n\n{shown}{more}\n")
    }
}

/// Removals come first, as they have no diff to be seen in.
fn names(placements: &[PlacementReport]) -> String {
    let mut shown = String::new();
    for (action, heading) in [
        (Action::Removed, "Removed"),
        (Action::Added, "Added"),
        (Action::Changed, "Changed"),
    ] {
        let changes = placements
            .iter()
            .flat_map(|placement| &placement.groups)
            .flat_map(|group| &group.changes);
        let objects: BTreeSet<_> = changes
            .filter(|change| change.action == action)
            .map(|change| &change.object)
            .collect();
        if objects.is_empty() {
            continue;
        }
        shown += &format!("**{heading} ({}):**", objects.len());
        for (done, object) in objects.iter().enumerate() {
            if shown.len() >= MOST_IN_NAMES {
                shown += &format!(" and {} more", objects.len() - done);
                break;
            }
            shown += &format!(" {}", span(object));
        }
        shown += "\n\n";
    }
    shown
}

fn verdict(report: &Report) -> &'static str {
    let is_allowed = report.dangers.iter().all(|danger| danger.allowed);
    match (report.passes, report.dangers.is_empty()) {
        (true, true) => "passes",
        (true, false) if is_allowed => "passes, and destroys data as allowed",
        (true, false) => "destroys data",
        (false, true) => "fails",
        (false, false) => "fails, and destroys data",
    }
}

pub fn comment(report: &Report) -> Result<String> {
    let of = |severity| {
        report
            .diagnostics
            .iter()
            .filter(move |each| each.severity == severity)
            .map(|each| each.text())
    };
    let mut comment = format!("### Fleet preview: {}\n\n", verdict(report));
    comment += &list("Destroys data", report.dangers.iter().map(text::danger));
    comment += &list("Errors", of(Severity::Error));
    if report.compared {
        comment += &list("Changes", report.placements.iter().map(text::summary));
        comment += &list("Images", report.images.iter().map(text::image));
        comment += &names(&report.placements);
        comment.extend(text::remark(report).map(|remark| remark + "\n\n"));
    }
    comment += &list(
        "Warnings and notes",
        of(Severity::Warning).chain(of(Severity::Note)),
    );
    let room = MOST_BYTES.saturating_sub(comment.len());
    Ok(comment + &details::folded(&report.placements, report.compared, room)?)
}
