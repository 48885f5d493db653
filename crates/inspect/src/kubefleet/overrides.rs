//! Which overrides a binding lists: those for its placement that select one of its objects and match its cluster.

use workgen_core::{Cluster, Key, ObjectId, overrides::Override, selector::rule_matches};

/// A snapshot is named as its override, with an index.
pub fn override_of(snapshot: &Key) -> Key {
    let name = snapshot
        .name()
        .rsplit_once('-')
        .map_or(snapshot.name(), |(name, _)| name);
    Key::new(snapshot.namespace(), name)
}

/// The hub agent must know the scope of an envelope's entry, which for one without a namespace takes the hub's CRD.
pub fn can_select(
    id: &ObjectId,
    is_entry: bool,
    hub_has_kind: impl FnOnce(&ObjectId) -> bool,
) -> bool {
    !is_entry || !id.namespace.is_empty() || hub_has_kind(id)
}

/// A rule that can't be evaluated counts, since it fails the binding.
pub fn matches_cluster(body: &Override, cluster: &Cluster) -> bool {
    body.rules()
        .iter()
        .any(|rule| rule_matches(rule.cluster_selector.as_ref(), &cluster.labels) != Ok(false))
}

/// Overrides are listed, and so run, by their snapshots' namespaces and names.
pub fn listing_order(body: &Override) -> (String, String) {
    (body.key.namespace().into(), body.key.name().into())
}
