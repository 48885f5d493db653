use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Rest;

pub const MAX_MESSAGE_BYTES: usize = 32_768;

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    #[schemars(length(max = 316))]
    pub type_: String,
    pub status: ConditionStatus,
    #[schemars(
        length(min = 1, max = 1024),
        pattern(r"^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$")
    )]
    pub reason: String,
    #[serde(default)]
    #[schemars(length(max = 32768))]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub observed_generation: Option<i64>,
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: String,
    #[serde(flatten)]
    #[schemars(skip)]
    pub rest: Rest,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

impl ConditionStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

impl Condition {
    /// True or False, if the condition says so about this generation.
    pub fn verdict_at(&self, generation: i64) -> Option<bool> {
        (self.observed_generation.unwrap_or(0) == generation
            && self.status != ConditionStatus::Unknown)
            .then_some(self.status == ConditionStatus::True)
    }
}

macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => stringify!($variant)),* }
            }

            pub fn parse(text: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|known| known.as_str() == text)
            }
        }
    };
}

named_enum! {
    /// The rollout controller's condition, then ours in their order.
    ConditionType { RolloutStarted, Overridden, WorkSynchronized, Applied, Available, DiffReported }
}

impl ConditionType {
    pub const OURS: [Self; 5] = [
        Self::Overridden,
        Self::WorkSynchronized,
        Self::Applied,
        Self::Available,
        Self::DiffReported,
    ];

    pub fn find(self, conditions: &[Condition]) -> Option<&Condition> {
        conditions
            .iter()
            .find(|condition| condition.type_ == self.as_str())
    }
}

named_enum! {
    /// The reasons of our conditions on a binding.
    Reason {
        OverriddenSucceeded, NoOverrideSpecified, OverriddenFailed,
        AllWorkSynced, WorkNotSynchronizedYet, SyncWorkFailed,
        ApplyInProgress, NotAllWorkHaveBeenApplied, AllWorkHaveBeenApplied,
        NotAllWorkAreAvailable, AllWorkAreAvailable, NotAllWorkAreAvailabilityTrackable,
        DiffReportInProgress, NotAllWorkHaveDiffReported, AllWorkHaveDiffReported,
    }
}

impl Reason {
    /// The condition that a reason belongs to, and the status that goes with it.
    pub fn meaning(self) -> (ConditionType, ConditionStatus) {
        use {ConditionStatus::*, ConditionType::*};
        match self {
            Self::OverriddenSucceeded | Self::NoOverrideSpecified => (Overridden, True),
            Self::OverriddenFailed => (Overridden, False),
            Self::AllWorkSynced => (WorkSynchronized, True),
            Self::WorkNotSynchronizedYet => (WorkSynchronized, Unknown),
            Self::SyncWorkFailed => (WorkSynchronized, False),
            Self::ApplyInProgress | Self::NotAllWorkHaveBeenApplied => (Applied, False),
            Self::AllWorkHaveBeenApplied => (Applied, True),
            Self::NotAllWorkAreAvailable => (Available, False),
            Self::AllWorkAreAvailable | Self::NotAllWorkAreAvailabilityTrackable => {
                (Available, True)
            }
            Self::DiffReportInProgress | Self::NotAllWorkHaveDiffReported => (DiffReported, False),
            Self::AllWorkHaveDiffReported => (DiffReported, True),
        }
    }
}
