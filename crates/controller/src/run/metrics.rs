//! Every label takes its values from a fixed set: none names a binding, placement or cluster.

use std::{
    collections::{BTreeMap, HashMap},
    sync::atomic::AtomicU64,
    time::Duration,
};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
        info::Info,
    },
    registry::{Metric, Registry},
};
use workgen_api::{ConditionStatus, ConditionType, Kind, Reason};
use workgen_core::{ResolvedMode, audit::FindingKind, step::PassOutcome};
use workgen_hub::client::RequestCounts;

use crate::run::health::NotServing;

type Labelled<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

/// The state of each of our conditions on a binding. A reason that isn't ours is `None`.
type Conditions = [Option<(ConditionStatus, Option<Reason>)>; 5];

/// What became of one call of the pause's webhook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PauseAnswer {
    Paused,
    Allowed,
    /// It was too large, too slow or no review.
    BadRequest,
    /// We have no certificate, or the caller doesn't trust it.
    HandshakeFailed,
}

impl PauseAnswer {
    const ALL: [Self; 4] = [
        Self::Paused,
        Self::Allowed,
        Self::BadRequest,
        Self::HandshakeFailed,
    ];

    fn label(self) -> [(&'static str, &'static str); 1] {
        let answer = match self {
            Self::Paused => "paused",
            Self::Allowed => "allowed",
            Self::BadRequest => "bad_request",
            Self::HandshakeFailed => "handshake_failed",
        };
        [("answer", answer)]
    }
}

/// The queue and the caches at one moment.
pub struct Sample {
    pub waiting: usize,
    pub running: usize,
    pub overdue: usize,
    pub longest_wait: Duration,
    pub snapshot_bytes: u64,
    pub displaced: u64,
    pub hand_overs: usize,
    pub held_clusters: usize,
    pub held_bindings: usize,
    pub longest_held_seconds: i64,
    pub objects: [usize; Kind::GENERATORS.len()],
    pub watches: BTreeMap<Kind, bool>,
    pub bindings: HashMap<Conditions, i64>,
    pub envelope_mode: ResolvedMode,
    pub is_pin_contradicted: bool,
}

pub struct Metrics {
    registry: Registry,
    passes: Labelled<1, Counter>,
    pass_duration: Histogram,
    pub change_to_work: Histogram,
    queue_depth: Gauge,
    queue_age: Gauge<f64, AtomicU64>,
    passes_running: Gauge,
    bindings_overdue: Gauge,
    pub requests: RequestCounts,
    pub conflicts: Counter,
    pub second_writer_changes: Counter,
    pause_answers: Labelled<1, Counter>,
    bindings: Labelled<3, Gauge>,
    pub mismatched_works: Gauge,
    envelope_mode: Labelled<2, Gauge>,
    envelope_pin_contradicted: Gauge,
    pub bindings_in_wrong_mode: Gauge,
    displaced_objects: Gauge,
    hand_overs: Gauge,
    held_clusters: Gauge,
    held_bindings: Gauge,
    longest_held: Gauge,
    cache_objects: Labelled<1, Gauge>,
    snapshot_cache_bytes: Gauge,
    watch_up: Labelled<1, Gauge>,
    pub leader: Gauge,
    ready: Gauge,
    not_serving: Labelled<1, Gauge>,
    shadow_findings: Labelled<1, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        fn add_seconds(registry: &mut Registry, name: &str, help: &str) -> Histogram {
            // From 1 ms to over two hours.
            let metric = Histogram::new(exponential_buckets(0.001, 2.0, 24));
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::default();
        #[cfg(target_os = "linux")]
        registry.register_collector(Box::new(super::process_metrics::ProcessMetrics));
        let r = registry.sub_registry_with_prefix("workgen");
        r.register(
            "build",
            "The version of this program",
            Info::new([("version", env!("CARGO_PKG_VERSION"))]),
        );
        let metrics = Self {
            passes: add(r, "passes", "Passes over a binding, by outcome"),
            pass_duration: add_seconds(r, "pass_duration_seconds", "How long a pass takes"),
            change_to_work: add_seconds(
                r,
                "change_to_work_seconds",
                "From seeing a change to having written its Works",
            ),
            queue_depth: add(r, "queue_depth", "Bindings that wait for a pass"),
            queue_age: add(
                r,
                "queue_oldest_seconds",
                "How long the oldest binding in the queue has waited",
            ),
            passes_running: add(r, "passes_running", "Passes under way"),
            bindings_overdue: add(
                r,
                "bindings_overdue",
                "Bindings whose passes have hung or failed for over a minute",
            ),
            requests: add(
                r,
                "api_requests",
                "Requests to the API server. Code 0 is no answer",
            ),
            conflicts: add(
                r,
                "conflicts",
                "Writes that lost to another writer and were decided again",
            ),
            second_writer_changes: add(
                r,
                "second_writer_changes",
                "Changes of our conditions or stamps by someone else",
            ),
            pause_answers: add(
                r,
                "pause_answers",
                "Calls of the webhook that pauses KubeFleet's generator",
            ),
            bindings: add(
                r,
                "bindings",
                "Bindings by each of our conditions at their present generation",
            ),
            mismatched_works: add(
                r,
                "mismatched_works",
                "Works with the right stamps and other manifests",
            ),
            envelope_mode: add(
                r,
                "envelope_mode",
                "1 for the envelope override mode, and how it is known",
            ),
            envelope_pin_contradicted: add(
                r,
                "envelope_pin_contradicted",
                "1 while the hub's schema contradicts the pin",
            ),
            bindings_in_wrong_mode: add(
                r,
                "bindings_in_wrong_mode",
                "Bindings in another envelope override mode than KubeFleet's",
            ),
            displaced_objects: add(
                r,
                "displaced_objects",
                "Objects that KubeFleet's generator would put into another Work",
            ),
            hand_overs: add(
                r,
                "hand_overs",
                "Hand-overs of objects between Works that have started and not ended",
            ),
            held_clusters: add(
                r,
                "held_clusters",
                "Clusters that have the annotation fleet-workgen/hold",
            ),
            held_bindings: add(
                r,
                "held_bindings",
                "Bindings whose change waits for a hold on their cluster",
            ),
            longest_held: add(
                r,
                "held_oldest_seconds",
                "How long the oldest of those changes has waited",
            ),
            cache_objects: add(r, "cache_objects", "Objects in the index"),
            snapshot_cache_bytes: add(
                r,
                "snapshot_cache_bytes",
                "Size of the cached snapshot bodies",
            ),
            watch_up: add(r, "watch_up", "1 while the watch of a kind is open"),
            leader: add(r, "leader", "1 while this process is the writer"),
            ready: add(
                r,
                "ready",
                "1 while this process does its job, as the leader, a standby or a shadow",
            ),
            not_serving: add(
                r,
                "not_serving",
                "1 for the reason why this process is not ready",
            ),
            shadow_findings: add(
                r,
                "shadow_findings",
                "Lasting differences that shadow mode sees",
            ),
            registry,
        };
        // A series that exists only once it is above zero would hide its first step from rate().
        for outcome in PassOutcome::ALL {
            metrics
                .passes
                .get_or_create(&[("outcome", outcome.as_str())])
                .get();
        }
        for answer in PauseAnswer::ALL {
            metrics.pause_answers.get_or_create(&answer.label()).get();
        }
        for kind in FindingKind::ALL {
            metrics.add_findings(kind, 0);
        }
        metrics
    }
}

impl Metrics {
    pub fn count_pass(&self, outcome: PassOutcome, seconds: f64) {
        self.passes
            .get_or_create(&[("outcome", outcome.as_str())])
            .inc();
        self.pass_duration.observe(seconds);
    }

    /// These are kept up by the passes of one term.
    pub fn forget_term(&self) {
        self.mismatched_works.set(0);
        self.bindings_in_wrong_mode.set(0);
    }

    pub fn count_pause_answer(&self, answer: PauseAnswer) {
        self.pause_answers.get_or_create(&answer.label()).inc();
    }

    pub fn add_findings(&self, kind: FindingKind, change: i64) {
        self.shadow_findings
            .get_or_create(&[("finding", kind.as_str())])
            .inc_by(change);
    }

    pub fn scrape(&self, health: Result<(), NotServing>, sample: Option<Sample>) -> String {
        self.ready.set(health.is_ok().into());
        for reason in NotServing::ALL.map(NotServing::label) {
            let holds = health.is_err_and(|why| why.label() == reason);
            self.not_serving
                .get_or_create(&[("reason", reason)])
                .set(holds.into());
        }
        if let Some(sample) = sample {
            self.queue_depth.set(sample.waiting as i64);
            self.passes_running.set(sample.running as i64);
            self.bindings_overdue.set(sample.overdue as i64);
            self.queue_age.set(sample.longest_wait.as_secs_f64());
            self.snapshot_cache_bytes.set(sample.snapshot_bytes as i64);
            self.displaced_objects.set(sample.displaced as i64);
            self.hand_overs.set(sample.hand_overs as i64);
            self.held_clusters.set(sample.held_clusters as i64);
            self.held_bindings.set(sample.held_bindings as i64);
            self.longest_held.set(sample.longest_held_seconds);
            let ResolvedMode { mode, source } = sample.envelope_mode;
            self.envelope_mode.clear();
            self.envelope_mode
                .get_or_create(&[("mode", mode.as_str()), ("source", source.as_str())])
                .set(1);
            self.envelope_pin_contradicted
                .set(sample.is_pin_contradicted.into());
            self.count_objects(&sample);
        }
        let mut text = String::new();
        // Writing to a String can't fail.
        let _ = encode(&mut text, &self.registry);
        text
    }

    fn count_objects(&self, sample: &Sample) {
        for (kind, count) in Kind::GENERATORS.into_iter().zip(sample.objects) {
            self.cache_objects
                .get_or_create(&[("kind", kind.name())])
                .set(count as i64);
        }
        for (kind, is_open) in &sample.watches {
            self.watch_up
                .get_or_create(&[("kind", kind.name())])
                .set(i64::from(*is_open));
        }
        self.bindings.clear();
        let known = Reason::ALL
            .iter()
            .map(|reason| (reason.meaning().0, (reason.meaning().1, Some(*reason)), 0));
        let seen = sample.bindings.iter().flat_map(|(conditions, count)| {
            ConditionType::OURS
                .into_iter()
                .zip(conditions)
                .filter_map(|(type_, state)| Some((type_, (*state)?, *count)))
        });
        for (type_, (status, reason), count) in known.chain(seen) {
            let reason = reason.map_or("Other", Reason::as_str);
            let labels = [
                ("condition", type_.as_str()),
                ("status", status.as_str()),
                ("reason", reason),
            ];
            self.bindings.get_or_create(&labels).inc_by(count);
        }
    }
}
