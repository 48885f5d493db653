//! Failures, drifts and diffs, read from the Works and so not cut at 100.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use workgen_api::{FailedPlacement, FieldDifference, ResourceId};
use workgen_core::{ObjectId, ReportedProblems, Work};

use crate::kubefleet::conditions::changed;
use crate::kubefleet::member::MemberFault;
use crate::secrets::{MASK, Secrets, WITHHELD};
use crate::words::text::some_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProblemKind {
    Failure,
    Mismatch,
    Drift,
    Diff,
}

impl ProblemKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failure => "failure",
            Self::Mismatch => "mismatch",
            Self::Drift => "drift",
            Self::Diff => "diff",
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub kind: ProblemKind,
    /// Empty for a failure of the whole binding.
    pub object: String,
    pub cause: String,
    pub since: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldDifference>,
    /// The condition that failed, which ranks failures: not applied comes before not available.
    #[serde(skip)]
    pub condition: String,
    /// The object and why the member fails on it, where that is known.
    #[serde(skip)]
    pub fault: Option<(ObjectId, MemberFault)>,
}

#[derive(Serialize)]
pub struct Group {
    pub kind: ProblemKind,
    /// As the first of them words it.
    pub cause: String,
    pub since: Option<Timestamp>,
    pub count: usize,
    pub objects: BTreeSet<String>,
    pub clusters: BTreeSet<String>,
}

impl Problem {
    pub fn of_binding(cause: &str, since: Option<Timestamp>) -> Self {
        Self {
            kind: ProblemKind::Failure,
            object: String::new(),
            cause: cause.into(),
            since,
            fields: Vec::new(),
            condition: String::new(),
            fault: None,
        }
    }

    fn failure(failed: &FailedPlacement, secrets: Secrets) -> Self {
        let id = ObjectId::reported(&failed.id);
        let condition = &failed.condition;
        let message = if id.is_secret() && !secrets.shown {
            WITHHELD.into()
        } else {
            condition.message.clone()
        };
        let cause = format!("{}=False ({}) {message}", condition.type_, condition.reason);
        Self {
            object: id.to_string(),
            condition: condition.type_.clone(),
            fault: MemberFault::of(&id, condition).map(|fault| (id.clone(), fault)),
            ..Self::of_binding(cause.trim_end(), changed(condition))
        }
    }

    fn difference(
        kind: ProblemKind,
        id: &ResourceId,
        fields: &[FieldDifference],
        since: &str,
        secrets: Secrets,
    ) -> Self {
        let id = ObjectId::reported(id);
        let mut fields = fields.to_vec();
        if id.is_secret() && !secrets.shown {
            let values = fields
                .iter_mut()
                .flat_map(|field| [&mut field.value_in_hub, &mut field.value_in_member]);
            values
                .filter(|value| !value.is_empty())
                .for_each(|value| *value = MASK.into());
        }
        let cause = match &fields[..] {
            [whole] if whole.path == "/" && whole.value_in_member.is_empty() => {
                "the member lacks the object".into()
            }
            [] => "it differs".into(),
            _ => format!(
                "it differs at {}",
                some_of(
                    &fields.iter().map(|field| &field.path).collect::<Vec<_>>(),
                    4
                )
            ),
        };
        Self {
            kind,
            object: id.to_string(),
            fields,
            ..Self::of_binding(&cause, since.parse().ok())
        }
    }

    /// Only what the member has said of the Work as it is now.
    pub fn of_work(work: &Work, reports_diff: bool, secrets: Secrets) -> Vec<Self> {
        let verdict = if reports_diff {
            work.report.diff_reported
        } else {
            work.report.applied
        };
        match (verdict, &work.report.problems) {
            (Some(_), Some(reported)) => Self::all_of(reported, reports_diff, secrets),
            _ => Vec::new(),
        }
    }

    pub fn all_of(reported: &ReportedProblems, reports_diff: bool, secrets: Secrets) -> Vec<Self> {
        let failures = if reports_diff {
            &reported.undiffable
        } else {
            &reported.failed
        };
        let drifts = reported.drifted.iter().map(|drift| {
            Self::difference(
                ProblemKind::Drift,
                &drift.id,
                &drift.observed_drifts,
                &drift.first_drifted_observed_time,
                secrets,
            )
        });
        let diffs = reported.diffed.iter().map(|diff| {
            Self::difference(
                ProblemKind::Diff,
                &diff.id,
                &diff.observed_diffs,
                &diff.first_diffed_observed_time,
                secrets,
            )
        });
        failures
            .iter()
            .map(|failed| Self::failure(failed, secrets))
            .chain(drifts)
            .chain(diffs)
            .collect()
    }

    pub fn describe(&self) -> String {
        if self.object.is_empty() {
            self.cause.clone()
        } else {
            format!("{}: {}", self.object, self.cause)
        }
    }

    /// The cause, less what only tells one cluster or object from another.
    fn gist(&self, cluster: &str) -> String {
        let name = self.object.rsplit(['/', ' ']).next().unwrap_or("");
        let is_particular = |word: &&str| {
            *word == name
                || word.ends_with(cluster)
                || word.starts_with(|c: char| c.is_ascii_digit())
        };
        let words = self
            .cause
            .split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        words
            .filter(|word| !is_particular(word))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// Failures first, then what concerns the most clusters.
pub fn group<'a>(problems: impl Iterator<Item = (&'a str, &'a Problem)>) -> Vec<Group> {
    let mut groups = BTreeMap::new();
    for (cluster, problem) in problems {
        let new = || Group {
            kind: problem.kind,
            cause: problem.cause.clone(),
            since: problem.since,
            count: 0,
            objects: BTreeSet::new(),
            clusters: BTreeSet::new(),
        };
        let group = groups
            .entry((problem.kind, problem.gist(cluster)))
            .or_insert_with(new);
        group.count += 1;
        group.since = group.since.into_iter().chain(problem.since).min();
        group.clusters.insert(cluster.into());
        group
            .objects
            .extend((!problem.object.is_empty()).then(|| problem.object.clone()));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| {
        (
            group.kind,
            std::cmp::Reverse((group.clusters.len(), group.count)),
        )
    });
    groups
}
