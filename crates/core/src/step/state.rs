//! Where a served binding's Works stand.

use std::{collections::VecDeque, time::Instant};

use super::{Action, stall::Stall};
use crate::Outcome;

#[derive(Default)]
pub(super) enum State {
    /// The next step renders and plans.
    #[default]
    Undecided,
    /// A plan is being carried out. This never outlasts a pass.
    Writing(Box<Writing>),
    /// A write failed, and waits for its retry or for other inputs.
    Stalled(Box<Stall>),
    /// The plan for a view with this fingerprint needed no write. While it holds, a member's report needs no snapshot.
    Settled { view: u64, outcome: Outcome },
}

pub(super) struct Writing {
    pub inputs: u64,
    pub since: Instant,
    pub remaining: VecDeque<Action>,
    pub writes_manifests: bool,
    /// The status is False, or will be, so no interim status is due.
    pub has_failed: bool,
    /// The stall that this attempt may end.
    pub retries: Option<Box<Stall>>,
}

impl State {
    pub fn stall(&self) -> Option<&Stall> {
        if let Self::Stalled(stall) = self {
            Some(stall)
        } else {
            None
        }
    }

    /// Gives up the rest of a plan.
    pub fn stop_writing(&mut self) {
        if let Self::Writing(writing) = self {
            *self = writing
                .retries
                .take()
                .map_or(Self::Undecided, Self::Stalled);
        }
    }
}
