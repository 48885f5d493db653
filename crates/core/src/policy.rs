use std::{convert::Infallible, str::FromStr};

pub const DEFAULT_GUARDED_KINDS: &str =
    "Namespace,CustomResourceDefinition,PersistentVolume,PersistentVolumeClaim,StatefulSet";
pub const DEFAULT_MAX_WORK_BYTES: usize = 1_500_000;

/// The operator's choices that bear on decisions.
#[derive(Clone, Debug)]
pub struct Policy {
    pub rollout_gate: bool,
    pub on_mismatch: OnMismatch,
    pub guard: Guard,
    pub max_work_bytes: usize,
}

impl Default for Policy {
    fn default() -> Self {
        let Ok(guard) = DEFAULT_GUARDED_KINDS.parse();
        Self { rollout_gate: true, on_mismatch: OnMismatch::Report, guard, max_work_bytes: DEFAULT_MAX_WORK_BYTES }
    }
}

/// What to do with a Work whose stamps are right and whose manifests are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnMismatch {
    Report,
    Repair,
}

/// The kinds that must not pass from one Work to another without consent.
#[derive(Clone, Debug)]
pub struct Guard(Vec<String>);

impl Guard {
    pub fn covers(&self, kind: &str) -> bool {
        self.0.iter().any(|guarded| guarded == "*" || guarded.eq_ignore_ascii_case(kind))
    }
}

impl FromStr for Guard {
    type Err = Infallible;

    fn from_str(kinds: &str) -> Result<Self, Infallible> {
        Ok(Self(kinds.split(',').map(str::trim).filter(|kind| !kind.is_empty()).map(String::from).collect()))
    }
}
