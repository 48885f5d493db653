//! The folded part of a comment, which gets all the room that the rest has left.

use anyhow::Result;
use workgen_core::ObjectId;
use workgen_inspect::{
    diff,
    preview::{
        changes::overview::Repeats,
        report::{Action, Group, PlacementReport},
    },
    words::text::{count, some_of},
};

use super::code::{Block, span};
use crate::commands::preview::text;

/// A block that is cut shorter than this tells too little to be worth its room.
const LEAST_IN_A_BLOCK: usize = 1_200;
/// What a section's tags and its last line take, besides its summary.
const AROUND_A_SECTION: usize = 160;

/// In the order in which blocks get room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Workload,
    Repeated,
    Other,
    Definition,
}

impl Rank {
    fn of(kind: &str) -> Self {
        match kind {
            "Deployment" | "StatefulSet" | "DaemonSet" | "Job" | "CronJob" | "ReplicaSet" => {
                Self::Workload
            }
            "CustomResourceDefinition" => Self::Definition,
            _ => Self::Other,
        }
    }
}

struct Section {
    summary: String,
    blocks: Vec<(Rank, Block)>,
    /// Those of its objects that need no block.
    only_repeats: usize,
}

fn of_repeats(repeats: &Repeats) -> Result<Option<Section>> {
    let mut blocks = Vec::new();
    for repeat in repeats.list()? {
        let title = format!(
            "In {}: {}",
            count(repeat.objects.len(), "object"),
            span(&some_of(&repeat.objects, 3))
        );
        blocks.push((
            Rank::Repeated,
            Block::new(title, "diff", repeat.diff.iter().map(String::as_str)),
        ));
    }
    let summary = format!(
        "{}, shown only here",
        count(blocks.len(), "repeated change")
    );
    Ok((!blocks.is_empty()).then_some(Section {
        summary,
        blocks,
        only_repeats: 0,
    }))
}

fn of_group(
    title: &str,
    group: &Group,
    repeats: &Repeats,
    names_removals: bool,
) -> Result<Section> {
    let (mut blocks, mut only_repeats) = (Vec::new(), 0);
    for change in group
        .changes
        .iter()
        .filter(|change| names_removals || change.action != Action::Removed)
    {
        let (diff, heading) = (
            repeats.diff_without(change)?,
            format!("{} {}", <&str>::from(change.action), span(&change.object)),
        );
        // The first two lines only name the object again.
        match diff.get(2..) {
            Some(lines) => blocks.push((
                Rank::of(&change.kind),
                Block::new(heading, "diff", lines.iter().map(String::as_str)),
            )),
            None => only_repeats += 1,
        }
    }
    for manifest in &group.manifests {
        let (id, yaml) = (ObjectId::of(manifest), diff::lines(manifest.clone())?);
        blocks.push((
            Rank::of(&id.kind),
            Block::new(span(&id.to_string()), "yaml", yaml.lines()),
        ));
    }
    blocks.sort_by_key(|(rank, _)| *rank);
    // Names of placements and clusters are valid DNS names, so they hold no markup.
    let what = if group.fails {
        text::FAILS.into()
    } else {
        count(blocks.len() + only_repeats, "object")
    };
    Ok(Section {
        summary: format!("{title} on {}: {what}", some_of(&group.clusters, 10)),
        blocks,
        only_repeats,
    })
}

/// Each section's blocks as far as they fit. Within a rank the small ones come whole, and the others share the rest.
fn share_out(sections: &[Section], room: &mut usize) -> Vec<Vec<Option<String>>> {
    let mut shown: Vec<_> = sections
        .iter()
        .map(|section| vec![None; section.blocks.len()])
        .collect();
    let mut waiting = Vec::new();
    for (at, section) in sections.iter().enumerate() {
        waiting.extend(
            section
                .blocks
                .iter()
                .enumerate()
                .map(|(position, (rank, block))| (*rank, block.len(), at, position)),
        );
    }
    waiting.sort_unstable();
    let mut is_open = vec![false; sections.len()];
    for alike in waiting.chunk_by(|one, next| one.0 == next.0) {
        for (done, &(_, _, at, position)) in alike.iter().enumerate() {
            let opening = if is_open[at] {
                0
            } else {
                sections[at].summary.len() + AROUND_A_SECTION
            };
            let Some(free) = room.checked_sub(opening) else {
                continue;
            };
            let share = (free / (alike.len() - done))
                .max(LEAST_IN_A_BLOCK)
                .min(free);
            let Some(text) = sections[at].blocks[position].1.within(share) else {
                continue;
            };
            (*room, is_open[at]) = (free - text.len(), true);
            shown[at][position] = Some(text);
        }
    }
    shown
}

/// Where the objects are listed above, a group without a diff needs no section.
pub fn folded(placements: &[PlacementReport], are_listed: bool, mut room: usize) -> Result<String> {
    let repeats = Repeats::find(placements);
    let mut sections = Vec::from_iter(of_repeats(&repeats)?);
    for placement in placements {
        for group in &placement.groups {
            sections.push(of_group(&placement.title, group, &repeats, !are_listed)?);
        }
    }
    let (mut folded, mut left_out) = (String::new(), 0);
    for (section, blocks) in sections.iter().zip(share_out(&sections, &mut room)) {
        left_out += blocks.iter().filter(|block| block.is_none()).count();
        let mut body: String = blocks.into_iter().flatten().collect();
        if body.is_empty() {
            match room.checked_sub(section.summary.len() + AROUND_A_SECTION) {
                Some(rest) if !are_listed => room = rest,
                _ => continue,
            }
        }
        if section.only_repeats > 0 {
            body += &format!(
                "And {} with only the repeated changes.\n\n",
                count(section.only_repeats, "object")
            );
        }
        folded += &format!(
            "<details><summary>{}</summary>\n\n{body}</details>\n\n",
            section.summary
        );
    }
    if left_out > 0 {
        folded += &format!(
            "Left out for length: the lines of {}. `-o text` has all.\n",
            count(left_out, "object")
        );
    }
    Ok(folded)
}
