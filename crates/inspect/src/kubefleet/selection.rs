//! What a placement's resource selectors reach.

use workgen_api::{Labels, ResourceSelector, SelectionScope};
use workgen_core::selector::{InvalidSelector, matches};
use workgen_core::{Key, ObjectId};

/// How much of a namespace a selector takes, if it is of namespaces.
pub fn scope_of(selector: &ResourceSelector) -> Option<SelectionScope> {
    let is_of_namespaces = selector.group.is_empty() && selector.kind == "Namespace";
    is_of_namespaces.then(|| selector.selection_scope.unwrap_or_default())
}

/// Whether it takes all that is in the namespaces that it selects.
pub fn takes_contents(selector: &ResourceSelector) -> bool {
    scope_of(selector) == Some(SelectionScope::NamespaceWithResources)
}

/// The namespace in which a placement's selectors of namespaced kinds look. It is empty if there is none.
pub fn opened_namespace<'a>(placement: &'a Key, selectors: &'a [ResourceSelector]) -> &'a str {
    let opens = |selector: &&ResourceSelector| {
        scope_of(selector) == Some(SelectionScope::NamespaceWithResourceSelectors)
    };
    selectors
        .iter()
        .find(opens)
        .map_or(placement.namespace(), |selector| &selector.name)
}

pub fn matches_labels(
    selector: &ResourceSelector,
    labels: &Labels,
) -> Result<bool, InvalidSelector> {
    selector
        .label_selector
        .as_ref()
        .map_or(Ok(true), |wanted| matches(wanted, labels))
}

/// Whether a placement selects an object if the labels fit. An object without a name stands for any of its kind.
pub fn may_select(placement: &Key, selectors: &[ResourceSelector], id: &ObjectId) -> bool {
    let is_in_reach = match id.namespace.as_str() {
        "" => !placement.is_namespaced(),
        namespace => namespace == opened_namespace(placement, selectors),
    };
    selectors.iter().any(|selector| {
        let names =
            |name: &str| selector.name.is_empty() || name.is_empty() || selector.name == name;
        let is_of_its_kind = selector.group == id.group && selector.kind == id.kind;
        let is_in_its_namespace =
            takes_contents(selector) && !id.namespace.is_empty() && names(&id.namespace);
        is_in_reach && is_of_its_kind && names(&id.name) || is_in_its_namespace
    })
}
