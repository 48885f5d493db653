//! How a hub differs from what this generator would make of it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use workgen_api::{BindingStatus, ConditionType, DecodeError, Reason};

use crate::{
    Binding, Cluster, Decision, Displaced, FailureKind, Key, ModeSource, Move, Notice, NoticeKind,
    OnMismatch, Outcome, Plan, Policy, Rendering, Work, WriteCause, hand_over::Progress,
    json::to_json, summarize,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum FindingKind {
    Missing,
    Stale,
    Mismatched,
    Duplicated,
    Orphaned,
    Status,
    Move,
    Undecodable,
    /// The Works are rendered in another envelope override mode than KubeFleet's.
    Override,
}

impl FindingKind {
    pub const ALL: [Self; 9] = {
        use FindingKind::*;
        [
            Missing,
            Stale,
            Mismatched,
            Duplicated,
            Orphaned,
            Status,
            Move,
            Undecodable,
            Override,
        ]
    };

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Stale => "stale",
            Self::Mismatched => "mismatched",
            Self::Duplicated => "duplicated",
            Self::Orphaned => "orphaned",
            Self::Status => "status",
            Self::Move => "move",
            Self::Undecodable => "undecodable",
            Self::Override => "override",
        }
    }
}

impl From<FindingKind> for &str {
    fn from(kind: FindingKind) -> Self {
        kind.as_str()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub kind: FindingKind,
    pub work: Option<Key>,
    pub detail: String,
}

impl Finding {
    pub fn about(kind: FindingKind, work: &Key, detail: impl Into<String>) -> Self {
        Self {
            kind,
            work: Some(work.clone()),
            detail: detail.into(),
        }
    }

    pub fn of_move(found: &Move, snapshot: &str) -> Self {
        Self::about(
            FindingKind::Move,
            &found.to,
            format!("with {snapshot}, {found}"),
        )
    }

    fn with_hint(mut self, plan: &Plan) -> Self {
        self.detail.extend(plan.flag_hint());
        self
    }

    /// A live Work whose binding does not exist.
    fn ownerless(work: &Work, owner: &Key) -> Self {
        let detail = format!(
            "its {} {owner} is gone; a takeover leaves it",
            owner.binding_kind()
        );
        Self::about(FindingKind::Orphaned, &work.key, detail)
    }
}

/// What the controller would do about one binding, and how the hub differs from that.
#[derive(Default)]
pub struct Assessment {
    /// These two are `None` if it is gone, and only Works name it, or if it can't be decoded.
    pub binding: Option<Binding>,
    pub decision: Option<Decision>,
    pub cluster: Option<Arc<Cluster>>,
    /// Without those that are leaving.
    pub works: Vec<Arc<Work>>,
    pub departures: Vec<Progress>,
    /// For a binding that is served, or would be but for the gate.
    pub rendering: Option<Rendering>,
    /// What the controller would publish.
    pub status: Option<BindingStatus>,
    pub findings: Vec<Finding>,
    pub displaced: Vec<Displaced>,
}

impl Assessment {
    pub fn of_absent(key: &Key, works: Vec<Arc<Work>>) -> Self {
        let findings = works
            .iter()
            .filter(|work| !work.terminating)
            .map(|work| Finding::ownerless(work, key))
            .collect();
        Self {
            works,
            findings,
            ..Self::default()
        }
    }

    pub fn of_undecodable(key: &Key, cause: &DecodeError, works: Vec<Arc<Work>>) -> Self {
        let detail = Notice::undecodable_binding(key, cause).message;
        Self {
            works,
            findings: vec![Finding {
                kind: FindingKind::Undecodable,
                work: None,
                detail,
            }],
            ..Self::default()
        }
    }

    pub fn new(
        binding: Binding,
        cluster: Option<Arc<Cluster>>,
        works: Vec<Arc<Work>>,
        rendering: Option<Rendering>,
        decision: Decision,
        now: Timestamp,
    ) -> Self {
        let (mut findings, mut status) = (Vec::new(), None);
        match &decision {
            Decision::CleanUp(live) => {
                let detail = "its binding is being deleted; a takeover deletes it";
                findings.extend(
                    live.iter()
                        .map(|work| Finding::about(FindingKind::Orphaned, &work.key, detail)),
                );
            }
            Decision::Serve(plan) => {
                findings = work_findings(&binding, plan);
                if let Some(outcome) = plan.outcome.as_ref().filter(|_| !plan.holds_status()) {
                    let (ours, finding) = compare_status(&binding, plan, outcome, &works, now);
                    findings.extend(finding);
                    status = Some(ours);
                }
            }
            _ => {}
        }
        Self {
            binding: Some(binding),
            decision: Some(decision),
            cluster,
            works,
            rendering,
            status,
            findings,
            ..Self::default()
        }
    }

    /// What may be wrong, though the hub doesn't show whether it is.
    pub fn warning(&self) -> Option<String> {
        let used = self.rendering.as_ref()?.modes.as_ref()?.used;
        (used.source == ModeSource::Unknown && !self.findings.is_empty()).then(|| {
            format!(
                "nothing tells the envelope override mode, which matters for binding {}. This goes by {}; choose with \
                 --envelope-overrides",
                self.binding.as_ref().map(|binding| binding.key.to_string()).unwrap_or_default(),
                used.mode.kubefleet()
            )
        })
    }

    pub fn plan(&self) -> Option<&Plan> {
        if let Some(Decision::Serve(plan)) = &self.decision {
            Some(plan)
        } else {
            None
        }
    }
}

/// What a plan would change about the Works, and what it finds wrong with them.
fn work_findings(binding: &Binding, plan: &Plan) -> Vec<Finding> {
    let snapshot = &binding.spec.resource_snapshot_name;
    let writes = plan.writes.iter().filter_map(|write| {
        let (kind, detail) = match write.cause {
            WriteCause::Missing => (FindingKind::Missing, format!("{snapshot} calls for it")),
            WriteCause::Outdated => (
                FindingKind::Stale,
                format!("its manifests and stamps are not those for {snapshot}"),
            ),
            WriteCause::Repair => (
                FindingKind::Mismatched,
                format!("it has the stamps of {snapshot} but other manifests"),
            ),
            WriteCause::Layout => (
                FindingKind::Stale,
                format!("objects of {snapshot} are due to join or leave it"),
            ),
            // They change nothing on the member, and a hub that an earlier release served lacks some.
            WriteCause::Marks => return None,
            WriteCause::Strategy => (
                FindingKind::Stale,
                "its apply strategy is not the binding's".into(),
            ),
            WriteCause::Labels => (
                FindingKind::Stale,
                format!("its labels or stamps are not those for {snapshot}"),
            ),
        };
        Some(Finding::about(kind, &write.key, detail))
    });
    let deletes = (plan.deletes.iter()).map(|work| {
        Finding::about(
            FindingKind::Orphaned,
            &work.key,
            "its binding no longer wants it; a takeover deletes it",
        )
    });
    // The search for moves finds evictions one by one, and hand-overs are reported apart.
    let is_finding = |notice: &&Notice| {
        !matches!(
            notice.kind,
            NoticeKind::ObjectsEvicted | NoticeKind::HandOverStopped | NoticeKind::ClusterHeld
        )
    };
    let notices = plan.notices.iter().filter(is_finding).map(|notice| {
        let kind = match notice.kind {
            NoticeKind::WorkMismatch => FindingKind::Mismatched,
            NoticeKind::DuplicateEnvelopeWorks => FindingKind::Duplicated,
            NoticeKind::EnvelopeModeContradicted => FindingKind::Override,
            _ => FindingKind::Undecodable,
        };
        Finding {
            kind,
            work: notice.work.clone(),
            detail: notice.message.clone(),
        }
    });
    writes
        .chain(deletes)
        .chain(notices)
        .map(|finding| finding.with_hint(plan))
        .collect()
}

/// The same choices, but with every mismatch planned as a write, which shows the manifests that were wanted.
pub fn repairing(policy: &Policy) -> Policy {
    Policy {
        on_mismatch: OnMismatch::Repair,
        ..policy.clone()
    }
}

/// The status that a takeover would publish, and whether the stored one differs from it in substance.
fn compare_status(
    binding: &Binding,
    plan: &Plan,
    outcome: &Outcome,
    works: &[Arc<Work>],
    now: Timestamp,
) -> (BindingStatus, Option<Finding>) {
    // What the member said of a Work that is about to change would no longer count.
    let changing = plan.writes.iter().any(|write| write.cause.changes_spec());
    let staying = works
        .iter()
        .filter(|work| !changing && plan.deletes.iter().all(|gone| gone.key != work.key));
    let ours = summarize(
        binding,
        outcome,
        &staying.cloned().collect::<Vec<_>>(),
        &[],
        now,
    );
    let stored = binding.status();

    let mut differences = Vec::new();
    for type_ in ConditionType::OURS {
        let (theirs, ours) = (
            gist(stored, type_, binding.generation()),
            gist(&ours, type_, binding.generation()),
        );
        if theirs != ours {
            differences.push(format!(
                "{} is {theirs}, and would be {ours}",
                type_.as_str()
            ));
        }
    }
    let lists = [
        (
            "failedPlacements",
            same_entries(&stored.failed_placements, &ours.failed_placements),
        ),
        (
            "driftedPlacements",
            same_entries(&stored.drifted_placements, &ours.drifted_placements),
        ),
        (
            "diffedPlacements",
            same_entries(&stored.diffed_placements, &ours.diffed_placements),
        ),
    ];
    differences.extend(
        lists
            .iter()
            .filter(|(_, same)| !same)
            .map(|(name, _)| format!("{name} would differ")),
    );
    let because = match outcome {
        Outcome::Failed(failure) if failure.kind != FailureKind::Refused => format!(" ({failure})"),
        _ => String::new(),
    };
    let detail = differences.join("; ") + &because;
    let finding = Finding {
        kind: FindingKind::Status,
        work: None,
        detail,
    }
    .with_hint(plan);
    (ours, (!differences.is_empty()).then_some(finding))
}

/// A condition less its message and time, with "in progress" and "not all yet" taken as one.
fn gist(status: &BindingStatus, type_: ConditionType, generation: i64) -> String {
    let Some(condition) = type_.find(&status.conditions) else {
        return "absent".into();
    };
    let reason = match Reason::parse(&condition.reason) {
        Some(Reason::ApplyInProgress) => Reason::NotAllWorkHaveBeenApplied.as_str(),
        Some(Reason::DiffReportInProgress) => Reason::NotAllWorkHaveDiffReported.as_str(),
        _ => &condition.reason,
    };
    let stale = if condition.observed_generation == Some(generation) {
        ""
    } else {
        " for an earlier generation"
    };
    format!("{} ({reason}){stale}", condition.status.as_str())
}

fn same_entries<T: Serialize>(theirs: &[T], ours: &[T]) -> bool {
    let gists = |entries: &[T]| {
        let mut gists: Vec<_> = (entries.iter())
            .map(|entry| {
                let mut entry = serde_json::json!(entry);
                let unimportant = |name: &str| name.ends_with("Time") || name == "message";
                for pointer in ["", "/condition"] {
                    if let Some(fields) = entry
                        .pointer_mut(pointer)
                        .and_then(|part| part.as_object_mut())
                    {
                        fields.retain(|name, _| !unimportant(name));
                    }
                }
                to_json(&entry)
            })
            .collect();
        gists.sort();
        gists
    };
    gists(theirs) == gists(ours)
}
