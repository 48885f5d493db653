//! The rules. Each looks at the facts and gives its issues; a new one is added to [`of_placement`].

pub mod bindings;
pub mod hub;
pub mod members;
mod outdated;
mod rollout;
pub mod scheduling;
mod selection;
mod staged;

use super::issue::Issue;
use crate::facts::placement::PlacementFacts;

type Rule = fn(&PlacementFacts) -> Vec<Issue>;

/// Among issues of one state, those of an earlier rule come first.
const RULES: [Rule; 15] = [
    bindings::holds,
    bindings::furthest_behind,
    rollout::held_up,
    staged::held_up,
    outdated::objects,
    outdated::bindings,
    outdated::unreadable,
    scheduling::unmet,
    members::unwell,
    selection::idle,
    bindings::coming_failures,
    bindings::uncleared,
    bindings::mismatches,
    bindings::wrong_modes,
    bindings::stopped_hand_overs,
];

/// The placement's own issues, the worst first.
pub fn of_placement(placement: &PlacementFacts) -> Vec<Issue> {
    if let Some(deletion) = rollout::deletion(placement) {
        return bindings::holds(placement)
            .into_iter()
            .chain([deletion])
            .collect();
    }
    let mut issues: Vec<_> = RULES.iter().flat_map(|rule| rule(placement)).collect();
    issues.extend(staged::misfire(placement, &issues));
    if issues.is_empty() {
        issues.extend(rollout::disagreement(placement));
    }
    issues.sort_by_key(|issue| issue.state);
    issues
}
