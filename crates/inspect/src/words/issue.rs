//! An issue as it is printed.

use jiff::Timestamp;
use serde::Serialize;

use super::command::HubAccess;
use crate::explain::issue::{Issue, State};

#[derive(Clone, Debug, Serialize)]
pub struct IssueReport {
    pub state: State,
    pub cause: String,
    pub since: Option<Timestamp>,
    pub next: String,
    /// The clusters that it is on. None means the placement as a whole.
    pub clusters: Vec<String>,
    /// It will not pass unless someone changes something.
    pub lasting: bool,
}

pub fn in_words(issues: &[Issue], hub: &HubAccess) -> Vec<IssueReport> {
    let report = |issue: &Issue| IssueReport {
        state: issue.state,
        cause: issue.cause.to_string(),
        since: issue.since,
        next: issue.remedy.in_words(hub),
        clusters: issue.clusters.clone(),
        lasting: issue.lasting,
    };
    issues.iter().map(report).collect()
}
