//! The apply strategy that a Work is written with. It is the binding's, but for two short exceptions.

use std::sync::Arc;

use workgen_api::{ApplyStrategy, ServerSideApplyConfig};

use super::{Hub, Write, WriteCause};
use crate::{
    Binding, WantedWork, Work,
    hand_over::{barred, bars},
    work::{
        objects::{IN_SPEC, OWNED, Token},
        strategy_token,
    },
};

pub(super) struct Strategies<'a> {
    binding: &'a Binding,
    /// Each record that may bar a Work, with its giver.
    bars: Vec<(Arc<Work>, Option<Arc<Work>>)>,
}

impl<'a> Strategies<'a> {
    pub fn new(binding: &'a Binding, hub: &impl Hub) -> Self {
        Self {
            binding,
            bars: bars(&binding.member_namespace(), hub),
        }
    }

    /// `new_manifests` is `None` if the Work keeps those that it has.
    pub fn of(
        &self,
        existing: Option<&Work>,
        new_manifests: Option<&WantedWork>,
    ) -> Option<ApplyStrategy> {
        let mut strategy = self.binding.spec.apply_strategy.clone();
        let listed: Vec<_> = match (new_manifests, existing) {
            _ if self.bars.is_empty() => Vec::new(),
            (Some(wanted), _) => wanted
                .manifests
                .iter()
                .map(|manifest| manifest.token)
                .collect(),
            (None, work) => work
                .iter()
                .flat_map(|work| work.spec.objects.having(IN_SPEC))
                .map(|found| found.0)
                .collect(),
        };
        let is_own = |object: Token| existing.is_some_and(|work| work.lists(object, OWNED));
        if listed
            .into_iter()
            .any(|object| !is_own(object) && self.is_barred(object))
        {
            strategy = Some(barred(strategy));
        }
        match existing.filter(|_| new_manifests.is_none() && !self.binding.reports_diff()) {
            Some(work) if needs_force(work, &strategy) => Some(forced(strategy)),
            _ => strategy,
        }
    }

    fn is_barred(&self, object: Token) -> bool {
        self.bars
            .iter()
            .any(|(record, _)| record.bars(object, Some(&self.binding.key)))
    }

    /// The Works whose change may end a bar.
    pub fn barring_works(&self) -> impl Iterator<Item = Arc<Work>> {
        self.bars
            .iter()
            .flat_map(|(record, giver)| giver.iter().chain([record]))
            .cloned()
    }
}

pub(super) fn lacking_strategy(
    binding: &Binding,
    works: &[Arc<Work>],
    strategies: &Strategies,
) -> Vec<Write> {
    let write = |work: &Arc<Work>| {
        let strategy = strategies.of(Some(work), None);
        (work.spec.strategy != strategy_token(strategy.as_ref())).then(|| Write {
            key: work.key.clone(),
            cause: WriteCause::Strategy,
            existing: Some(work.clone()),
            labels: work.labels.clone(),
            manifests: None,
            strategy,
        })
    };
    works
        .iter()
        .filter(|work| work.is_live_on(&binding.spec.target_cluster))
        .filter_map(write)
        .collect()
}

/// Taking an object over gives it a second field manager. The member then stops forcing its server-side applies, and
/// conflicts with its own earlier ones. One forced apply ends that, so the force lasts until the member has reported.
fn needs_force(work: &Work, strategy: &Option<ApplyStrategy>) -> bool {
    if work.report.is_current() {
        return work.report.conflicts_with_itself
            && work.spec.strategy == strategy_token(strategy.as_ref());
    }
    is_forced(work, strategy)
}

pub(super) fn is_forced(work: &Work, strategy: &Option<ApplyStrategy>) -> bool {
    work.spec.strategy != strategy_token(strategy.as_ref())
        && work.spec.strategy == strategy_token(Some(&forced(strategy.clone())))
}

/// The member applies a large object server-side under any strategy, but heeds `force` only under this one.
fn forced(strategy: Option<ApplyStrategy>) -> ApplyStrategy {
    let mut strategy = ApplyStrategy::with_schema_defaults(strategy);
    strategy.type_ = Some("ServerSideApply".into());
    let config = strategy.server_side_apply_config.take().unwrap_or_default();
    strategy.server_side_apply_config = Some(ServerSideApplyConfig {
        force: true,
        ..config
    });
    strategy
}
