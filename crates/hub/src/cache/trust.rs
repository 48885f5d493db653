//! Shares the [`Detector`] between the tasks that feed it and those that wait for its word.

use tokio::{sync::watch, time::Instant};

use crate::cache::{
    index::Knowledge,
    restore::{Detector, Event, State},
};

pub struct Trust(watch::Sender<Standing>);

pub struct Standing {
    pub detector: Detector,
    /// Every kind has been listed.
    pub is_filled: bool,
    /// Counts how often the caches were dropped.
    pub epoch: u32,
}

impl Default for Trust {
    fn default() -> Self {
        Self(watch::Sender::new(Standing {
            detector: Detector::new(Instant::now()),
            is_filled: false,
            epoch: 0,
        }))
    }
}

impl Trust {
    pub fn look<T>(&self, look: impl FnOnce(&Standing) -> T) -> T {
        look(&self.0.borrow())
    }

    pub fn on(&self, event: Event, knowledge: impl Fn() -> Knowledge) {
        self.0
            .send_modify(|standing| standing.detector.on(event, Instant::now(), knowledge));
    }

    pub fn set_filled(&self) {
        self.0.send_modify(|standing| standing.is_filled = true);
    }

    pub fn set_dropped(&self) {
        self.0.send_modify(|standing| {
            standing.is_filled = false;
            standing.epoch += 1;
        });
    }

    /// Waits until `look` finds something.
    pub async fn until<T>(&self, look: impl Fn(&Standing) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(found) = look(&changes.borrow_and_update()) {
                return found;
            }
            // The sender is ours, so this can't fail.
            let _ = changes.changed().await;
        }
    }
}

impl Standing {
    pub fn is_unsuspected(&self) -> bool {
        matches!(self.detector.state, State::Trusted)
    }
}
