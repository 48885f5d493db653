use std::{
    collections::VecDeque,
    num::NonZeroU32,
    sync::{Arc, Weak},
};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
use parking_lot::Mutex;
use workgen_api::{ConditionStatus, ConditionType, DecodeError, Metadata, Reason, keys};
use workgen_core::{Binding, Disposition, Key, Policy, fingerprint, json::to_json};

/// Text that most bindings share, which so takes no room in any.
const COMMON: &[u8] = concat!(
    r#"{"apiVersion":"placement.kubernetes-fleet.io/v1beta1","kind":"ClusterResourceBinding","metadata":{"name":"","#,
    r#""uid":"","resourceVersion":"","generation":1,"labels":{"kubernetes-fleet.io/parent-CRP":""},"finalizers":["#,
    r#""kubernetes-fleet.io/work-cleanup"],"creationTimestamp":"20"},"spec":{"applyStrategy":{"comparisonOption":"#,
    r#""PartialComparison","type":"ClientSideApply","whenToApply":"Always","whenToTakeOver":"Always"},"#,
    r#""clusterDecision":{"clusterName":"","reason":"","selected":true},"resourceOverrideSnapshots":[{"name":"","#,
    r#""namespace":""}],"resourceSnapshotName":"-snapshot","schedulingPolicySnapshotName":"","state":"Bound","#,
    r#""targetCluster":""},"status":{"conditions":[{"type":"RolloutStarted","status":"True","reason":"#,
    r#""OverriddenSucceeded","message":"All Works are ","observedGeneration":1,"lastTransitionTime":"20"},"#,
    r#"{"type":"WorkSynchronized","reason":"AllWorkSynced","AllWorkHaveBeenApplied","AllWorkAreAvailable""#,
)
.as_bytes();

/// How many of the newest versions of bindings stay open, and up to which size of their JSON.
const OPEN_VERSIONS: usize = 64;
const OPEN_BYTES: usize = 16 << 10;

#[derive(Debug)]
enum Body {
    Open(Arc<Binding>),
    /// It takes a fraction of the memory, and a pass opens it in microseconds.
    Compressed(Box<[u8]>),
    /// Why, and its placement's name.
    Undecodable(Box<(DecodeError, String)>),
}

/// The bindings that are open. One that has just changed is about to be read, and most likely to change again.
#[derive(Default)]
pub(super) struct OpenBindings(VecDeque<Weak<StoredBinding>>);

impl OpenBindings {
    pub fn add(&mut self, binding: &Arc<StoredBinding>, json: &str) {
        if json.len() > OPEN_BYTES {
            return binding.compress();
        }
        self.0.push_back(Arc::downgrade(binding));
        // A version that has been replaced meanwhile is never compressed at all.
        if self.0.len() > OPEN_VERSIONS
            && let Some(oldest) = self.0.pop_front().and_then(|oldest| oldest.upgrade())
        {
            oldest.compress();
        }
    }
}

/// A binding in the index.
#[derive(Debug)]
pub struct StoredBinding {
    body: Mutex<Body>,
    pub uid: Box<str>,
    /// Stands for its placement, which is what takes turns in the queue.
    pub placement: u64,
    /// Whether the binding alone shows that a pass has something to write.
    pub has_work_to_do: bool,
    /// Since when, in seconds of Unix time, a hold on its cluster has kept its present change back.
    pub held_since: Option<NonZeroU32>,
    /// Its generation, and the resourceVersion at which we first saw that. The spec is no newer.
    pub spec_seen: (i64, u64),
    /// Stands for our conditions, whole.
    pub our_status: u64,
    /// Our conditions at the present generation, for the metrics. A reason that isn't ours is `None`.
    pub conditions: [Option<(ConditionStatus, Option<Reason>)>; 5],
}

pub(super) fn placement_id(placement: &Key) -> u64 {
    fingerprint(placement)
}

impl StoredBinding {
    pub fn new(json: &str, key: &Key, policy: &Policy) -> Self {
        let binding = match Binding::decode(json) {
            Ok(binding) => binding,
            Err(error) => {
                let mut metadata = Metadata::of(json).unwrap_or_default();
                let placement = metadata.labels.remove(keys::PLACEMENT).unwrap_or_default();
                let uid = metadata.uid.into();
                return Self {
                    body: Body::Undecodable((error, placement).into()).into(),
                    uid,
                    placement: 0,
                    has_work_to_do: false,
                    held_since: None,
                    spec_seen: (0, 0),
                    our_status: 0,
                    conditions: [None; 5],
                };
            }
        };
        let current = |type_| {
            binding
                .current(type_)
                .map(|c| (c.status, Reason::parse(&c.reason)))
        };
        let conditions = ConditionType::OURS.map(current);
        let [overridden, synchronized, ..] =
            conditions.map(|condition| condition.map(|(status, _)| status));
        let has_work_to_do = match binding.disposition(policy) {
            Disposition::CleanUp => true,
            Disposition::Serve => {
                overridden.is_none() || synchronized == Some(ConditionStatus::Unknown)
            }
            Disposition::Gated | Disposition::Ignore => false,
        };
        Self {
            uid: binding.uid().into(),
            placement: placement_id(&Key::new(key.namespace(), binding.placement())),
            has_work_to_do,
            held_since: binding
                .held_since()
                .and_then(|since| NonZeroU32::new(since.as_second().try_into().ok()?)),
            spec_seen: (0, 0),
            our_status: fingerprint(&ConditionType::OURS.map(|type_| {
                let found = type_.find(&binding.status().conditions);
                found.map(|c| {
                    (
                        c.status,
                        &c.reason,
                        &c.message,
                        c.observed_generation,
                        &c.last_transition_time,
                    )
                })
            })),
            conditions,
            body: Body::Open(Arc::new(binding)).into(),
        }
    }

    fn compress(&self) {
        let mut body = self.body.lock();
        if let Body::Open(binding) = &*body {
            let compressed =
                compress_prepend_size_with_dict(to_json(&binding.object).as_bytes(), COMMON);
            *body = Body::Compressed(compressed.as_slice().into());
        }
    }

    pub fn placement_name(&self) -> String {
        if let Body::Undecodable(undecodable) = &*self.body.lock() {
            return undecodable.1.clone();
        }
        self.open()
            .map(|binding| binding.placement().into())
            .unwrap_or_default()
    }

    pub fn open(&self) -> Result<Arc<Binding>, DecodeError> {
        match &*self.body.lock() {
            Body::Open(binding) => Ok(binding.clone()),
            Body::Compressed(compressed) => {
                // These are our own bytes. Were they damaged, the empty text would fail to decode.
                let json =
                    decompress_size_prepended_with_dict(compressed, COMMON).unwrap_or_default();
                Binding::decode(str::from_utf8(&json).unwrap_or("")).map(Arc::new)
            }
            Body::Undecodable(undecodable) => Err(undecodable.0.clone()),
        }
    }
}
