use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};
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

/// A binding at rest. As compressed text it takes a fraction of the memory, and a pass opens it in microseconds.
#[derive(Debug)]
pub struct StoredBinding {
    /// Or why it can't be decoded, and its placement's name.
    json: Result<Box<[u8]>, Box<(DecodeError, String)>>,
    pub uid: Box<str>,
    /// Stands for its placement, which is what takes turns in the queue.
    pub placement: u64,
    /// Whether the binding alone shows that a pass has something to write.
    pub has_work_to_do: bool,
    /// Its generation, and the resourceVersion at which we first saw that. The spec is no newer.
    pub spec_seen: (i64, u64),
    /// Stands for our conditions, whole.
    pub our_status: u64,
    /// Our conditions at the present generation, for the metrics. A reason that isn't ours is `None`.
    pub conditions: [Option<(ConditionStatus, Option<Reason>)>; 5],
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
                    json: Err((error, placement).into()),
                    uid,
                    placement: 0,
                    has_work_to_do: false,
                    spec_seen: (0, 0),
                    our_status: 0,
                    conditions: [None; 5],
                };
            }
        };
        let current = |type_| binding.current(type_).map(|c| (c.status, Reason::parse(&c.reason)));
        let conditions = ConditionType::OURS.map(current);
        let [overridden, synchronized, ..] = conditions.map(|condition| condition.map(|(status, _)| status));
        let has_work_to_do = match binding.disposition(policy) {
            Disposition::CleanUp => true,
            Disposition::Serve => overridden.is_none() || synchronized == Some(ConditionStatus::Unknown),
            Disposition::Gated | Disposition::Ignore => false,
        };
        Self {
            json: Ok(compress_prepend_size_with_dict(to_json(&binding.object).as_bytes(), COMMON).as_slice().into()),
            uid: binding.uid().into(),
            placement: fingerprint(&(key.namespace(), binding.placement())),
            has_work_to_do,
            spec_seen: (0, 0),
            our_status: fingerprint(&ConditionType::OURS.map(|type_| {
                let found = type_.find(&binding.status().conditions);
                found.map(|c| (c.status, &c.reason, &c.message, c.observed_generation, &c.last_transition_time))
            })),
            conditions,
        }
    }

    pub fn placement_name(&self) -> String {
        match &self.json {
            Ok(_) => self.open().map(|binding| binding.placement().into()).unwrap_or_default(),
            Err(error) => error.1.clone(),
        }
    }

    pub fn open(&self) -> Result<Binding, DecodeError> {
        let compressed = self.json.as_ref().map_err(|error| error.0.clone())?;
        // These are our own bytes. Were they damaged, the empty text would fail to decode.
        let json = decompress_size_prepended_with_dict(compressed, COMMON).unwrap_or_default();
        Binding::decode(str::from_utf8(&json).unwrap_or(""))
    }
}
