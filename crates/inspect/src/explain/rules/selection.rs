//! A selector that matches nothing is no failure to KubeFleet: the placement turns green without those objects.

use workgen_api::ResourceSelector;

use crate::explain::cause::Cause;
use crate::explain::issue::{Issue, State};
use crate::explain::remedy::Advice;
use crate::facts::{placement::PlacementFacts, selected::selected_in};

pub fn idle(placement: &PlacementFacts) -> Vec<Issue> {
    let Some(goal) = &placement.goal_inputs else {
        return Vec::new();
    };
    let mut selectors = placement
        .object()
        .map(|object| object.spec.resource_selectors.clone())
        .unwrap_or_default();
    let names_nothing = |selector: &ResourceSelector| {
        let mut objects = selected_in(goal).map(|manifest| &manifest.id);
        !selector.name.is_empty()
            && objects.all(|id| id.kind != selector.kind || id.name != selector.name)
    };
    let cause = if selected_in(goal).next().is_none() {
        Cause::SelectsNothing(selectors)
    } else {
        selectors.retain(names_nothing);
        // A run may have gone back to a revision from before a selector was added.
        if selectors.is_empty() || placement.is_external() {
            return Vec::new();
        }
        Cause::IdleSelectors(selectors)
    };
    vec![Issue::new(
        State::Degraded,
        cause,
        goal.revision.parts[0].meta.created,
        Advice::FixIdleSelectors,
    )]
}
