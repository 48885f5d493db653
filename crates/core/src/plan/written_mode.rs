//! Works that were written in the other envelope override mode, as before an upgrade of KubeFleet.

use std::sync::Arc;

use super::{Hub, arrange, matching::Slot};
use crate::{
    Binding, Failure, ModeDifference, ModeSource, Policy, Rendering, ResolvedMode, WantedWork, Work,
};

/// How the live Works compare with a rendering.
#[derive(PartialEq, Eq)]
enum Fit {
    /// They are these and no others, in stamps and manifests.
    Exact,
    /// Some are missing or of another revision, and none that has the stamps has other manifests.
    Incomplete,
    Mismatched,
    /// It can't be rendered or laid out.
    Unusable,
}

impl Rendering {
    /// The rendering in the mode that the Works were written in, if that is the other one and no pin forbids it. To plan
    /// from that keeps a change of mode from rewriting any Work outside a rollout.
    pub fn as_written(
        &self,
        binding: &Binding,
        works: &[Arc<Work>],
        hub: &impl Hub,
        policy: &Policy,
    ) -> Option<Self> {
        let modes = self.modes.as_ref()?;
        if modes.used.source == ModeSource::Pin
            || !self.is_written_in_other_mode(binding, works, hub, policy)
        {
            return None;
        }
        let swapped = ModeDifference {
            used: ResolvedMode {
                mode: modes.used.mode.other(),
                source: ModeSource::Works,
            },
            signs: modes.signs,
            in_other_mode: self.works.clone(),
        };
        Some(Self {
            works: modes.in_other_mode.clone(),
            modes: Some(swapped.into()),
            reads_labels: self.reads_labels,
        })
    }

    pub(super) fn is_written_in_other_mode(
        &self,
        binding: &Binding,
        works: &[Arc<Work>],
        hub: &impl Hub,
        policy: &Policy,
    ) -> bool {
        let Some(modes) = &self.modes else {
            return false;
        };
        let fit = |wanted| fit(binding, wanted, works, hub, policy);
        match fit(&modes.in_other_mode) {
            Fit::Exact => fit(&self.works) != Fit::Exact,
            // A Work was deleted, or the last leader stopped halfway. The rest must be in the mode of those that are there.
            Fit::Incomplete => fit(&self.works) == Fit::Mismatched,
            Fit::Mismatched | Fit::Unusable => false,
        }
    }
}

fn fit(
    binding: &Binding,
    wanted: &Result<Vec<Arc<WantedWork>>, Failure>,
    works: &[Arc<Work>],
    hub: &impl Hub,
    policy: &Policy,
) -> Fit {
    let Some(laid_out) = wanted
        .as_ref()
        .ok()
        .and_then(|wanted| arrange(binding, wanted, works, hub, policy).ok())
    else {
        return Fit::Unusable;
    };
    let is_written = |slot: &Slot| {
        slot.existing.as_ref().is_some_and(|work| {
            work.labels
                .stamps
                .vouch_for(&slot.wanted.labels.stamps, binding.placement())
                && work.has_manifests_of(&slot.wanted)
        })
    };
    let live = works
        .iter()
        .filter(|work| work.is_live_on(&binding.spec.target_cluster))
        .count();
    if laid_out.slots.len() == live && laid_out.slots.iter().all(is_written) {
        Fit::Exact
    } else if laid_out.slots.iter().any(Slot::is_mismatch) {
        Fit::Mismatched
    } else {
        Fit::Incomplete
    }
}
