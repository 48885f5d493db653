//! The lists of failed, drifted and diffed objects, sorted and cut to size.

use workgen_api::{
    BindingStatus, FieldDifference, MAX_LISTED_PLACEMENTS, MAX_MESSAGE_BYTES, ResourceId,
};

use crate::{ReportedProblems, Work, json::to_go_json};

/// 1 MiB, less some room for a server that spells things longer.
const MAX_STATUS_BYTES: usize = (1 << 20) - 4096;
const MARK: &str = "... (truncated)";
/// Values are never cut below this; whole differences go instead.
const SHORTEST: usize = 64;

/// Which lists a state calls for.
#[derive(Clone, Copy)]
pub(super) struct Lists {
    pub failed: bool,
    pub drifted: bool,
    pub diffed: bool,
}

impl Lists {
    pub const NONE: Self = Self {
        failed: false,
        drifted: false,
        diffed: false,
    };

    pub fn fill(self, status: &mut BindingStatus, works: &[&Work]) {
        let problems: Vec<_> = works
            .iter()
            .filter_map(|work| work.report.problems.as_deref())
            .collect();
        if problems.is_empty() {
            return;
        }
        if self.failed {
            status.failed_placements = first_sorted(&problems, |of| &of.failed, |entry| &entry.id);
            for entry in &mut status.failed_placements {
                shorten(&mut entry.condition.message, MAX_MESSAGE_BYTES);
            }
        }
        if self.drifted {
            status.drifted_placements =
                first_sorted(&problems, |of| &of.drifted, |entry| &entry.id);
        }
        if self.diffed {
            status.diffed_placements = first_sorted(&problems, |of| &of.diffed, |entry| &entry.id);
        }
        fit(status);
    }
}

fn first_sorted<T: Clone>(
    problems: &[&ReportedProblems],
    list: fn(&ReportedProblems) -> &Vec<T>,
    id: fn(&T) -> &ResourceId,
) -> Vec<T> {
    let mut entries: Vec<&T> = problems.iter().flat_map(|of| list(of)).collect();
    entries.sort_by_cached_key(|entry| {
        let ResourceId {
            group,
            version,
            kind,
            namespace,
            name,
            envelope,
        } = id(entry);
        let envelope = envelope
            .as_ref()
            .map(|e| format!("{}/{}/{}", e.kind.as_str(), e.namespace, e.name));
        (
            format!("{group}/{version}/{kind}/{namespace}/{name}"),
            envelope,
        )
    });
    entries
        .into_iter()
        .take(MAX_LISTED_PLACEMENTS)
        .cloned()
        .collect()
}

/// Cuts text to at most `max` bytes, visibly.
pub(super) fn shorten(text: &mut String, max: usize) {
    if text.len() > max {
        text.truncate(text.floor_char_boundary(max.saturating_sub(MARK.len())));
        text.push_str(MARK);
    }
}

fn fit(status: &mut BindingStatus) {
    let fits =
        |status: &BindingStatus| to_go_json(&serde_json::json!(status)).len() <= MAX_STATUS_BYTES;
    if fits(status) {
        return;
    }
    let longest = values(status).map(|value| value.len()).max().unwrap_or(0);
    let mut cap = longest.min(MAX_STATUS_BYTES);
    while cap > SHORTEST {
        cap = (cap * 3 / 4).max(SHORTEST);
        values(status).for_each(|value| shorten(value, cap));
        if fits(status) {
            return;
        }
    }
    let mut keep = differences(status)
        .map(|list| list.len())
        .max()
        .unwrap_or(0);
    while keep > 0 && !fits(status) {
        keep /= 2;
        for list in differences(status).filter(|list| list.len() > keep + 1) {
            list.truncate(keep);
            list.push(FieldDifference {
                path: MARK.into(),
                ..Default::default()
            });
        }
    }
}

fn differences(status: &mut BindingStatus) -> impl Iterator<Item = &mut Vec<FieldDifference>> {
    let drifts = status
        .drifted_placements
        .iter_mut()
        .map(|entry| &mut entry.observed_drifts);
    drifts.chain(
        status
            .diffed_placements
            .iter_mut()
            .map(|entry| &mut entry.observed_diffs),
    )
}

fn values(status: &mut BindingStatus) -> impl Iterator<Item = &mut String> {
    let messages = status
        .failed_placements
        .iter_mut()
        .map(|entry| &mut entry.condition.message);
    let drifts = status
        .drifted_placements
        .iter_mut()
        .flat_map(|entry| &mut entry.observed_drifts);
    let diffs = status
        .diffed_placements
        .iter_mut()
        .flat_map(|entry| &mut entry.observed_diffs);
    messages.chain(
        drifts
            .chain(diffs)
            .flat_map(|d| [&mut d.path, &mut d.value_in_hub, &mut d.value_in_member]),
    )
}
