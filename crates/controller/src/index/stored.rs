use workgen_api::{ConditionStatus, ConditionType, DecodeError, Metadata, Reason};
use workgen_core::{Binding, Disposition, Key, Policy, fingerprint, json::to_json};

/// A binding at rest. As text it takes a third of the memory, and a pass parses it in microseconds.
#[derive(Debug)]
pub struct StoredBinding {
    json: Result<Box<str>, Box<DecodeError>>,
    pub uid: Box<str>,
    /// Stands for its placement, which is what takes turns in the queue.
    pub placement: u64,
    /// Whether the binding alone shows that a pass has something to write.
    pub has_work_to_do: bool,
    /// Our conditions at the present generation, for the metrics. A reason that isn't ours is `None`.
    pub conditions: [Option<(ConditionStatus, Option<Reason>)>; 5],
}

impl StoredBinding {
    pub fn new(json: &str, key: &Key, policy: &Policy) -> Self {
        let binding = match Binding::decode(json) {
            Ok(binding) => binding,
            Err(error) => {
                let uid = Metadata::of(json).unwrap_or_default().uid.into();
                return Self {
                    json: Err(error.into()),
                    uid,
                    placement: 0,
                    has_work_to_do: false,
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
            json: Ok(to_json(&binding.object).as_str().into()),
            uid: binding.uid().into(),
            placement: fingerprint(&(key.namespace(), binding.placement())),
            has_work_to_do,
            conditions,
        }
    }

    pub fn open(&self) -> Result<Binding, DecodeError> {
        self.json.as_ref().map_err(|error| (**error).clone()).and_then(|json| Binding::decode(json))
    }
}
