//! Keeps all changes of manifests from a cluster that is held.

use std::sync::Arc;

use super::{Hub, Plan, WriteCause};
use crate::{Binding, Notice, NoticeKind, Outcome, Work};

/// Starts the message of a binding that waits for a hold. The metrics and the commands know such a binding by it.
pub const HELD: &str = "A change waits, since the cluster is held";

/// What to say of a binding that would change Works on a held cluster: its own, or one that it has left.
pub(crate) fn held<'a>(
    clusters: impl IntoIterator<Item = &'a str>,
    hub: &impl Hub,
) -> Option<Notice> {
    let (cluster, reason) = clusters
        .into_iter()
        .find_map(|cluster| Some((cluster, hub.hold(cluster)?)))?;
    let reason = if reason.is_empty() {
        "no reason is given"
    } else {
        &reason
    };
    Some(Notice {
        kind: NoticeKind::ClusterHeld,
        work: None,
        message: format!("{HELD}: {cluster}, for {reason:?}"),
    })
}

impl Plan {
    /// The same plan, or the strategy alone if it would change manifests on a held cluster.
    pub(super) fn heeding_holds(
        mut self,
        binding: &Binding,
        works: &[Arc<Work>],
        hub: &impl Hub,
    ) -> Self {
        let own = binding.spec.target_cluster.as_str();
        if hub.hold(own).is_some() {
            self.proposal
                .take_if(|proposal| !proposal.precedes_revision());
        }
        let keeps_manifests = |cause| {
            matches!(
                cause,
                WriteCause::Strategy | WriteCause::Labels | WriteCause::Marks
            )
        };
        let changes_own = self.proposal.is_some()
            || self
                .writes
                .iter()
                .any(|write| !keeps_manifests(write.cause));
        let changed = changes_own
            .then_some(own)
            .into_iter()
            .chain(self.deletes.iter().map(|work| work.cluster()));
        let Some(notice) = held(changed, hub) else {
            return self;
        };
        let waiting = Self::strategy_only(
            binding,
            works,
            hub,
            Outcome::Waiting(notice.message.clone()),
        );
        Self {
            notices: vec![notice],
            wanted: self.wanted,
            ..waiting
        }
    }
}
