use workgen_api::{
    Condition, ConditionStatus, ConditionType, DiffedPlacement, DriftedPlacement, EnvelopeId,
    FailedPlacement, ManifestCondition, ResourceId, WorkStatus,
};

use crate::work::objects::Token;

/// What a member says of a Work. A verdict is `None` unless it is True or False at the Work's present generation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub applied: Option<bool>,
    pub available: Option<bool>,
    pub diff_reported: Option<bool>,
    /// The member can't tell whether some of the objects are available.
    pub untrackable: bool,
    /// Applying has failed on fields that the member agent itself holds, and on nobody else's.
    pub conflicts_with_itself: bool,
    pub problems: Option<Box<ReportedProblems>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReportedProblems {
    pub failed: Vec<FailedPlacement>,
    pub drifted: Vec<DriftedPlacement>,
    pub diffed: Vec<DiffedPlacement>,
    /// Objects that the member could not compare. A binding's status has no list for them.
    pub undiffable: Vec<FailedPlacement>,
    /// At any generation.
    pub claims: Vec<Claim>,
}

/// The member's word that an object belongs to another Work, so that it can't be applied from this one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Claim {
    pub(crate) object: Token,
    /// That Work's name.
    pub(crate) owner: String,
}

impl Claim {
    pub const REASON: &str = "FailedToTakeOver";

    /// The member prints the object's ownerReferences as Go does, as in `[{… Kind:AppliedWork Name:app-0 UID:…}]`. It prints
    /// none under `allowCoOwnership`.
    pub fn owner_in(message: &str) -> Option<&str> {
        message
            .split_once("Kind:AppliedWork Name:")?
            .1
            .split([' ', '}'])
            .next()
    }
}

/// The field manager under which the member agent applies.
const MEMBERS_MANAGER: &str = "work-api-agent";

/// The API server says `conflict with "a"` for one field, and `conflicts with "a"` for each manager of several.
fn conflicting_managers(message: &str) -> impl Iterator<Item = &str> {
    let rests = ["conflict with \"", "conflicts with \""]
        .into_iter()
        .flat_map(|opening| message.split(opening).skip(1));
    rests.filter_map(|rest| rest.split('"').next())
}

impl Report {
    pub(crate) fn new(status: WorkStatus, generation: i64, envelope: Option<&EnvelopeId>) -> Self {
        let verdict = |type_: ConditionType| {
            type_
                .find(&status.conditions)
                .and_then(|c| c.verdict_at(generation))
        };
        let mut report = Self {
            applied: verdict(ConditionType::Applied),
            available: verdict(ConditionType::Available),
            diff_reported: verdict(ConditionType::DiffReported),
            untrackable: ConditionType::Available
                .find(&status.conditions)
                .is_some_and(|available| {
                    matches!(
                        &*available.reason,
                        "WorkNotTrackable" | "SomeManifestsAreNotAvailabilityTrackable"
                    )
                }),
            conflicts_with_itself: false,
            problems: None,
        };
        let mut problems = ReportedProblems::default();
        for manifest in status.manifest_conditions {
            problems.add(manifest, &report, envelope);
        }
        let failures = problems
            .failed
            .iter()
            .map(|failed| failed.condition.message.as_str());
        let managers: Vec<_> = failures.flat_map(conflicting_managers).collect();
        report.conflicts_with_itself =
            !managers.is_empty() && managers.iter().all(|manager| *manager == MEMBERS_MANAGER);
        report.problems = (problems != ReportedProblems::default()).then(|| Box::new(problems));
        report
    }

    /// What is left of it once the Work has a new generation.
    pub(crate) fn outdated(&self) -> Self {
        let lasting = self.problems.as_deref().map(|problems| ReportedProblems {
            failed: Vec::new(),
            undiffable: Vec::new(),
            ..problems.clone()
        });
        let problems = lasting
            .filter(|problems| *problems != ReportedProblems::default())
            .map(Box::new);
        Self {
            untrackable: self.untrackable,
            problems,
            ..Self::default()
        }
    }

    /// Whether the member has dealt with the Work as it is now.
    pub fn is_current(&self) -> bool {
        self.applied.is_some() || self.diff_reported.is_some()
    }

    pub fn verdict(&self, type_: ConditionType) -> Option<bool> {
        match type_ {
            ConditionType::Applied => self.applied,
            ConditionType::Available => self.available,
            ConditionType::DiffReported => self.diff_reported,
            _ => None,
        }
    }
}

impl ReportedProblems {
    fn add(&mut self, manifest: ManifestCondition, work: &Report, envelope: Option<&EnvelopeId>) {
        let ManifestCondition {
            identifier,
            conditions,
            drift_details,
            diff_details,
            ..
        } = manifest;
        let id = || ResourceId {
            group: identifier.group.clone(),
            version: identifier.version.clone(),
            kind: identifier.kind.clone(),
            namespace: identifier.namespace.clone(),
            name: identifier.name.clone(),
            envelope: envelope.cloned(),
        };
        let failure = |type_: ConditionType| {
            let condition = type_
                .find(&conditions)
                .filter(|condition| condition.status == ConditionStatus::False)?;
            let observed_generation = condition
                .observed_generation
                .filter(|generation| *generation != 0);
            let condition = Condition {
                observed_generation,
                rest: Default::default(),
                ..condition.clone()
            };
            Some(FailedPlacement {
                id: id(),
                condition,
            })
        };
        if work.applied == Some(false) || work.available == Some(false) {
            self.failed.extend(
                failure(ConditionType::Applied).or_else(|| failure(ConditionType::Available)),
            );
        }
        let refusal = ConditionType::Applied
            .find(&conditions)
            .filter(|applied| applied.reason == Claim::REASON);
        if let Some(owner) = refusal.and_then(|refusal| Claim::owner_in(&refusal.message)) {
            let object = Token::new(
                &identifier.group,
                &identifier.kind,
                &identifier.namespace,
                &identifier.name,
            );
            self.claims.push(Claim {
                object,
                owner: owner.into(),
            });
        }
        if work.diff_reported == Some(false) {
            self.undiffable.extend(failure(ConditionType::DiffReported));
        }
        self.drifted
            .extend(drift_details.map(|drift| DriftedPlacement {
                id: id(),
                observation_time: drift.observation_time,
                first_drifted_observed_time: drift.first_drifted_observed_time,
                target_cluster_observed_generation: drift.observed_in_member_cluster_generation,
                observed_drifts: drift.observed_drifts,
            }));
        self.diffed.extend(diff_details.map(|diff| DiffedPlacement {
            id: id(),
            observation_time: diff.observation_time,
            first_diffed_observed_time: diff.first_diffed_observed_time,
            target_cluster_observed_generation: diff.observed_in_member_cluster_generation,
            observed_diffs: diff.observed_diffs,
        }));
    }
}
