use jiff::Timestamp;
use serde::Serialize;

use super::cause::Cause;
use super::remedy::Remedy;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum State {
    Failed,
    /// The rollout can't move until something changes.
    Stuck,
    /// For a person.
    Waiting,
    RollingOut,
    /// It runs, but something is wrong.
    Degraded,
    ReportingDiffs,
    Healthy,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Stuck => "stuck",
            Self::Waiting => "waiting",
            Self::RollingOut => "rolling out",
            Self::Degraded => "degraded",
            Self::ReportingDiffs => "reporting diffs",
            Self::Healthy => "healthy",
        }
    }

    pub fn is_well(self) -> bool {
        self >= Self::ReportingDiffs
    }
}

impl From<State> for &str {
    fn from(state: State) -> Self {
        state.as_str()
    }
}

/// One thing that keeps a placement from being healthy.
#[derive(Clone, Debug)]
pub struct Issue {
    pub state: State,
    pub cause: Cause,
    pub since: Option<Timestamp>,
    pub remedy: Remedy,
    /// The clusters that it is on. None means the placement as a whole.
    pub clusters: Vec<String>,
    /// It will not pass unless someone changes something.
    pub lasting: bool,
}

impl Issue {
    pub(crate) fn new(
        state: State,
        cause: Cause,
        since: Option<Timestamp>,
        remedy: impl Into<Remedy>,
    ) -> Self {
        Self {
            state,
            cause,
            since,
            remedy: remedy.into(),
            clusters: Vec::new(),
            lasting: state <= State::Stuck,
        }
    }

    pub(crate) fn on(self, cluster: &str) -> Self {
        Self {
            clusters: vec![cluster.into()],
            ..self
        }
    }

    pub(crate) fn lasting(self, lasting: bool) -> Self {
        Self { lasting, ..self }
    }
}
