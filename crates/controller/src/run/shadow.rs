//! Shadow mode: the audit, kept current by the watches. It holds no [`crate::client::Api`] that it could write with.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{info, warn};
use workgen_core::{
    Key,
    audit::{Finding, FindingKind},
    fingerprint,
    step::PassOutcome,
};
use workgen_hub::{cache::assess::assess, client::backoff};

use crate::run::{
    controller::Controller,
    workers::{Handler, label_span},
};

pub struct Shadow {
    controller: Arc<Controller>,
    /// A difference that is younger may be another generator's work in flight.
    grace: Duration,
    observations: Mutex<HashMap<Key, Vec<Observation>>>,
}

struct Observation {
    id: u64,
    kind: FindingKind,
    since: Instant,
    reported: bool,
}

impl Shadow {
    pub fn new(controller: Arc<Controller>, grace: Duration) -> Self {
        Self {
            controller,
            grace,
            observations: Mutex::default(),
        }
    }

    fn count(&self, kind: FindingKind, change: i64) {
        self.controller.metrics.add_findings(kind, change);
        if kind == FindingKind::Mismatched {
            self.controller.metrics.mismatched_works.inc_by(change);
        }
        if kind == FindingKind::Override {
            self.controller
                .metrics
                .bindings_in_wrong_mode
                .inc_by(change);
        }
    }

    /// `context` stands for what the other generator reacts to: when that changes, it gets its grace anew.
    fn record(&self, key: &Key, context: u64, findings: &[Finding]) -> Option<Instant> {
        let now = Instant::now();
        let mut all = self.observations.lock();
        let mut earlier = all.remove(key).unwrap_or_default();
        let mut current = Vec::new();
        for finding in findings {
            let (id, kind) = (fingerprint(&(context, finding)), finding.kind);
            let seen = earlier
                .iter()
                .position(|observation| observation.id == id)
                .map(|at| earlier.swap_remove(at));
            let mut observation = seen.unwrap_or(Observation {
                id,
                kind,
                since: now,
                reported: false,
            });
            if !observation.reported && now >= observation.since + self.grace {
                observation.reported = true;
                self.count(kind, 1);
                warn!(
                    finding = kind.as_str(),
                    work = finding.work.as_ref().map(tracing::field::display),
                    "{}",
                    finding.detail
                );
            }
            current.push(observation);
        }
        for ended in earlier.iter().filter(|observation| observation.reported) {
            self.count(ended.kind, -1);
            info!(finding = ended.kind.as_str(), "a difference has ended");
        }
        let next = current
            .iter()
            .filter(|observation| !observation.reported)
            .map(|observation| observation.since + self.grace)
            .min();
        if !current.is_empty() {
            all.insert(key.clone(), current);
        }
        next
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        let all = self.observations.lock();
        all.values()
            .flatten()
            .filter(|observation| observation.reported)
            .for_each(|observation| self.count(observation.kind, -1));
    }
}

impl Handler for Shadow {
    async fn pass(&self, key: &Key, _queued: Instant) -> (PassOutcome, Option<Instant>) {
        self.controller.cache.trusted().await;
        let assessment = match assess(&self.controller.cache, key, true).await {
            Ok(assessment) => assessment,
            Err(error) => {
                warn!("the comparison failed and will be repeated: {error}");
                return (
                    PassOutcome::Error,
                    Some(Instant::now() + backoff::delay(u32::MAX, Duration::from_secs(10))),
                );
            }
        };
        let binding = assessment
            .binding
            .as_ref()
            .inspect(|binding| label_span(binding));
        let context = fingerprint(&binding.map(|binding| (binding.uid(), binding.generation())));
        let outcome = match (assessment.plan(), assessment.findings.is_empty()) {
            (_, false) => PassOutcome::Waiting,
            (Some(_), true) => PassOutcome::InLine,
            (None, true) => PassOutcome::Skipped,
        };
        (outcome, self.record(key, context, &assessment.findings))
    }
}
