//! How many clusters a rolling update may touch.

use workgen_api::{CountOrPercent, RollingUpdate};

const DEFAULT_UNAVAILABLE_PERCENT: usize = 25;

/// The rollout controller removes or updates a cluster only while more are ready than must stay so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// How many clusters the policy asks for.
    pub target: usize,
    pub ready: usize,
    pub max_unavailable: usize,
}

impl Budget {
    /// `None` for an amount that KubeFleet can't read either.
    pub fn new(update: &RollingUpdate, target: usize, ready: usize) -> Option<Self> {
        let share = |percent: usize| (target * percent).div_ceil(100);
        let max_unavailable = match &update.max_unavailable {
            None => share(DEFAULT_UNAVAILABLE_PERCENT),
            Some(CountOrPercent::Count(count)) => *count,
            Some(CountOrPercent::Percent(text)) => match text.strip_suffix('%') {
                Some(percent) => share(percent.parse().ok()?),
                None => text.parse().ok()?,
            },
        };
        Some(Self {
            target,
            ready,
            max_unavailable,
        })
    }

    /// Whether ready − (target − maxUnavailable) is above 0.
    pub fn has_room(self) -> bool {
        self.ready.saturating_add(self.max_unavailable) > self.target
    }

    pub fn missing(self) -> usize {
        self.target.saturating_sub(self.ready)
    }
}
