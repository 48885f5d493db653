use anyhow::Result;
use workgen_inspect::{
    preview::{
        PlacementPreview,
        changes::{Danger, overview::ImageChange},
        report::{Action, PlacementReport, View},
    },
    words::text::{count, some_of, to_yaml},
};

use super::Report;
use crate::output::{BAD, BOLD, Out, print_diff};

pub const FAILS: &str = "fails, and nothing would be written";

/// What there is to say of a report as a whole, if its placements don't say it.
pub fn remark(report: &Report) -> Option<String> {
    match (
        report.ignored,
        report.placements.is_empty() && report.dangers.is_empty(),
    ) {
        (0, true) => Some("No cluster gets a change.".into()),
        (0, false) => None,
        (objects, _) => Some(format!(
            "--ignore leaves out changes to {}.",
            count(objects, "object")
        )),
    }
}

pub fn danger(danger: &Danger) -> String {
    let allowed = if danger.allowed {
        ", as --allow-data-loss allows"
    } else {
        ""
    };
    format!(
        "{} (on {}){allowed}",
        danger.message,
        some_of(&danger.clusters, 10)
    )
}

pub fn image(image: &ImageChange) -> String {
    let (objects, clusters) = (
        Vec::from_iter(&image.objects),
        Vec::from_iter(&image.clusters),
    );
    let old = image.old.as_deref().unwrap_or("(none)");
    format!(
        "{old} -> {} in {} (on {})",
        image.new,
        some_of(&objects, 3),
        some_of(&clusters, 5)
    )
}

pub fn placement(placement: &PlacementPreview, view: View, out: &mut Out) -> Result<()> {
    for group in placement.groups(view) {
        let group = group?;
        let heading = format!("# {} on {}", placement.title, group.clusters.join(", "));
        match (group.fails, view.diff && group.changes.is_empty()) {
            (true, _) => out.styled(BAD, format_args!("{heading}: {FAILS}")),
            (_, true) => out.styled(BOLD, heading + ": the overrides change nothing"),
            _ => out.styled(BOLD, heading),
        }
        for manifest in &group.manifests {
            out.document(&format!("---\n{}", to_yaml(manifest)?));
        }
        group
            .changes
            .iter()
            .for_each(|change| print_diff(out, "", &change.diff));
    }
    Ok(())
}

/// All of one placement's changes in a line.
pub fn summary(placement: &PlacementReport) -> String {
    let changes = || placement.groups.iter().flat_map(|group| &group.changes);
    let mut parts = Vec::new();
    for action in [Action::Added, Action::Changed, Action::Removed] {
        let objects: std::collections::HashSet<_> = changes()
            .filter(|change| change.action == action)
            .map(|change| &change.object)
            .collect();
        parts.extend((!objects.is_empty()).then(|| {
            format!(
                "{} {}",
                count(objects.len(), "object"),
                <&str>::from(action)
            )
        }));
    }
    let failing = placement
        .groups
        .iter()
        .find(|group| group.fails)
        .map_or(&[][..], |group| &group.clusters);
    for (verb, clusters) in [
        ("gains", &placement.gained[..]),
        ("loses", &placement.lost),
        ("fails on", failing),
    ] {
        parts.extend((!clusters.is_empty()).then(|| format!("{verb} {}", some_of(clusters, 10))));
    }
    parts.extend(placement.notes.iter().cloned());
    format!("{}: {}", placement.title, parts.join("; "))
}

pub fn changes(report: &Report, out: &mut Out) {
    report
        .dangers
        .iter()
        .for_each(|each| out.styled(BAD, format_args!("DESTROYS DATA: {}", danger(each))));
    report
        .placements
        .iter()
        .for_each(|placement| out.line(summary(placement)));
    report
        .images
        .iter()
        .for_each(|each| out.line(format_args!("image {}", image(each))));
    remark(report)
        .into_iter()
        .for_each(|remark| out.line(remark));
    for (placement, group) in report
        .placements
        .iter()
        .flat_map(|each| each.groups.iter().map(move |group| (each, group)))
    {
        out.line("");
        let heading = format!("# {} on {}", placement.title, group.clusters.join(", "));
        if group.fails {
            out.styled(BAD, format_args!("{heading}: {FAILS}"))
        } else {
            out.styled(BOLD, heading)
        }
        for change in &group.changes {
            out.line(format_args!(
                "{}: {}",
                <&str>::from(change.action),
                change.object
            ));
            print_diff(out, "", &change.diff);
        }
    }
}
