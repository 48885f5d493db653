//! A pull request's comment. Whatever comes from the files stands in a code span or a fence that it can't close.

use anyhow::Result;
use workgen_inspect::{
    preview::{diagnostics::Severity, report::Group},
    text::{count, some_of, to_yaml},
};

use super::{Report, text};
use crate::output::escape;

/// GitHub takes 65,536 characters. This leaves room for the last line, and for a heading of the job's own.
const MOST_BYTES: usize = 62_000;
const MOST_IN_A_LIST: usize = 12_000;
const MOST_IN_A_FENCE: usize = 10_000;
const MOST_IN_A_SPAN: usize = 600;

fn cut(text: &str, most: usize) -> String {
    if text.len() > most { format!("{} ... (cut)", &text[..text.floor_char_boundary(most)]) } else { text.into() }
}

fn backticks_around(text: &str, least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn span(text: &str) -> String {
    let text = cut(&escape(text, &[]), MOST_IN_A_SPAN);
    let ticks = backticks_around(&text, 1);
    format!("{ticks} {text} {ticks}")
}

fn fence(language: &str, text: &str) -> String {
    let text = cut(&escape(text, &['\n', '\t']), MOST_IN_A_FENCE);
    let ticks = backticks_around(&text, 3);
    format!("{ticks}{language}\n{}\n{ticks}\n", text.trim_end_matches('\n'))
}

fn list(heading: &str, items: impl Iterator<Item = String>) -> String {
    let (mut shown, mut left_out) = (String::new(), 0);
    for item in items {
        if shown.len() < MOST_IN_A_LIST { shown += &format!("- {}\n", span(&item)) } else { left_out += 1 }
    }
    let more = if left_out > 0 { format!("- and {left_out} more\n") } else { String::new() };
    if shown.is_empty() { shown } else { format!("**{heading}**\n\n{shown}{more}\n") }
}

fn details(title: &str, group: &Group) -> Result<String> {
    let mut blocks = Vec::new();
    for change in &group.changes {
        let diff = if change.diff.is_empty() { String::new() } else { fence("diff", &change.diff.join("\n")) };
        blocks.push(format!("{} {}\n\n{diff}\n", <&str>::from(change.action), span(&change.object)));
    }
    for manifest in &group.manifests {
        blocks.push(fence("yaml", &to_yaml(manifest)?) + "\n");
    }
    let (mut body, mut shown) = (String::new(), 0);
    while let Some(block) = blocks.get(shown).filter(|_| body.len() < MOST_IN_A_LIST) {
        body += block;
        shown += 1;
    }
    if shown < blocks.len() {
        body += &format!("And {}.\n\n", count(blocks.len() - shown, "more object"));
    }
    // Names of placements and clusters are valid DNS names, so they hold no markup.
    let what = if group.fails { text::FAILS.into() } else { count(blocks.len(), "object") };
    Ok(format!(
        "<details><summary>{title} on {}: {what}</summary>\n\n{body}</details>\n\n",
        some_of(&group.clusters, 10)
    ))
}

pub fn comment(report: &Report) -> Result<String> {
    let of = |severity| report.diagnostics.iter().filter(move |each| each.severity == severity).map(|each| each.text());
    let dangers =
        report.dangers.iter().map(|danger| format!("{} (on {})", danger.message, some_of(&danger.clusters, 10)));
    let mut comment = format!("### Fleet preview: {}\n\n", if report.passes { "passes" } else { "fails" });
    comment += &list("Destroys data", dangers);
    comment += &list("Errors", of(Severity::Error));
    if report.compared {
        comment += &list("Changes", report.placements.iter().map(text::summary));
        if report.placements.is_empty() && report.dangers.is_empty() {
            comment += &format!("{}\n\n", text::NO_CHANGE);
        }
    }
    comment += &list("Warnings and notes", of(Severity::Warning).chain(of(Severity::Note)));
    let mut left_out = 0;
    for placement in &report.placements {
        for group in &placement.groups {
            let folded = details(&placement.title, group)?;
            if comment.len() + folded.len() <= MOST_BYTES { comment += &folded } else { left_out += 1 }
        }
    }
    if left_out > 0 {
        comment += &format!("Left out for length: {}. `-o text` has all.\n", count(left_out, "group"));
    }
    Ok(comment)
}
