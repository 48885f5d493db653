//! Where a hand-over stands.

use std::{fmt, sync::Arc};

use super::{HandOver, HandOverWrite, Health, Proposal, Purpose, record_key};
use crate::{Binding, Hub, Key, Notice, NoticeKind, Work};

#[derive(Clone, Debug)]
pub struct Progress {
    pub hand_over: Arc<HandOver>,
    pub record: Key,
    pub phase: Phase,
    /// `None` while it waits.
    pub(crate) step: Option<Step>,
    /// What to do instead if the server refuses that step.
    pub(crate) retreat: Option<Step>,
    /// The Works' reports are out of date through the hand-over alone, so the binding's status stays as it is.
    pub(crate) holds_status: bool,
    /// Other bindings' Works that it waits for.
    pub(crate) rivals: Vec<Arc<Work>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    /// That binding of the same placement has the turn.
    Queued(Key),
    /// The giver is still there, and nothing has changed on the member.
    Preparing,
    /// The giver is away.
    Passing,
    /// The giver is back, and the member has yet to report on all the Works.
    Checking,
    /// The member has left objects with the giver.
    NotTaken,
    /// The cluster is less healthy than it was.
    Unhealthy,
    /// The binding or the giver has changed.
    CalledOff,
    /// The giver leaves, and the member has yet to delete those of its objects that are not to stay.
    Trimming,
    /// The giver has left, and the member has yet to free its objects of their owner.
    Sweeping,
    Finished,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Write(HandOverWrite),
    Delete(Arc<Work>),
}

impl Step {
    /// The next of the two writes that take a Work off the hub and leave its objects on the member.
    pub(super) fn lift(giver: &Arc<Work>) -> Self {
        if giver.finalizers.has_members {
            Self::Write(HandOverWrite::finalizer(giver, false))
        } else {
            Self::Delete(giver.clone())
        }
    }
}

impl Phase {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Queued(_) => "queued",
            Self::Preparing => "preparing",
            Self::Passing => "passing",
            Self::Checking => "checking",
            Self::NotTaken | Self::Unhealthy => "stopped",
            Self::Trimming | Self::Sweeping => "releasing",
            Self::CalledOff | Self::Finished => "ending",
        }
    }

    /// It gets no further until something changes on the member, or a person steps in.
    fn is_stopped(&self) -> bool {
        matches!(self, Self::NotTaken | Self::Unhealthy)
    }
}

impl Progress {
    pub(super) fn new(
        hand_over: &Arc<HandOver>,
        record: &Key,
        phase: Phase,
        step: Option<Step>,
    ) -> Self {
        Self {
            hand_over: hand_over.clone(),
            record: record.clone(),
            phase,
            step,
            retreat: None,
            holds_status: false,
            rivals: Vec::new(),
        }
    }

    /// For a binding without a live record, whose Works need no other write.
    pub(crate) fn proposed(
        proposal: &Proposal,
        binding: &Binding,
        works: &[Arc<Work>],
        hub: &impl Hub,
    ) -> Self {
        let live: Vec<_> = works
            .iter()
            .filter(|work| work.is_live_on(&binding.spec.target_cluster))
            .collect();
        let (hand_over, record) = (
            Arc::new(HandOver::new(proposal, binding, &live)),
            record_key(&binding.member_namespace(), binding.uid()),
        );
        let is_paced = proposal.purpose == Purpose::Home;
        if let Some(other) = hub.turn_holder(binding).filter(|_| is_paced) {
            return Self::new(&hand_over, &record, Phase::Queued(other), None);
        }
        // The last record may still be terminating, and without reports there is no health to keep.
        let can_start = hub.work(&record).is_none() && (!is_paced || Health::of(&live).is_some());
        let create = || HandOverWrite::record(&record, &hand_over, &proposal.giver);
        Self::new(
            &hand_over,
            &record,
            Phase::Preparing,
            can_start.then(|| Step::Write(create())),
        )
    }

    pub fn cluster(&self) -> &str {
        self.record
            .namespace()
            .strip_prefix(workgen_api::keys::MEMBER_NAMESPACE_PREFIX)
            .unwrap_or("")
    }

    /// The warning of a hand-over that has stopped.
    pub(crate) fn notice(&self) -> Option<Notice> {
        self.phase
            .is_stopped()
            .then(|| self.as_notice(NoticeKind::HandOverStopped))
    }

    pub(crate) fn as_notice(&self, kind: NoticeKind) -> Notice {
        let remedy = self
            .remedy()
            .map(|remedy| format!(". {remedy}"))
            .unwrap_or_default();
        Notice {
            kind,
            work: Some(self.record.clone()),
            message: format!("{self}{remedy}"),
        }
    }

    /// What a person can do about it.
    pub fn remedy(&self) -> Option<String> {
        let delete = format!(
            "{} delete works.v1beta1.placement.kubernetes-fleet.io -n {} {}",
            workgen_api::keys::KUBECTL_ON_THE_HUB,
            self.record.namespace(),
            self.record.name()
        );
        match self.phase {
            Phase::NotTaken => {
                Some("It is tried again by itself. The member agent's log says why".into())
            }
            Phase::Unhealthy => Some(format!(
                "Make it well again, or let the other clusters go on by running {delete}"
            )),
            _ => None,
        }
    }
}

impl fmt::Display for HandOver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.transfers[..] {
            [] if self.released.len() == 1 => write!(f, "one object that stays")?,
            [] => write!(f, "{} objects that stay", self.released.len())?,
            [only] => write!(f, "{}", only.object)?,
            [first, others @ ..] => write!(f, "{} and {} more", first.object, others.len())?,
        }
        write!(f, " from Work {}", self.giver.name)
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The hand-over of {} ", self.hand_over)?;
        match &self.phase {
            Phase::Queued(other) => write!(f, "waits for that of binding {other}"),
            Phase::Preparing => write!(f, "begins once the member has answered"),
            Phase::Passing => write!(f, "waits for the member to take over"),
            Phase::Checking => write!(f, "waits for the member's reports"),
            Phase::NotTaken => {
                write!(
                    f,
                    "has stopped, since the member has not taken all over. The rest stays where it was"
                )
            }
            Phase::Unhealthy => write!(
                f,
                "has stopped, since the cluster is less healthy than before"
            ),
            Phase::CalledOff => write!(
                f,
                "is being ended, since the binding or that Work has changed"
            ),
            Phase::Trimming => write!(f, "waits for the member to delete the others"),
            Phase::Sweeping => write!(
                f,
                "waits for the member to let go of them. Do not delete Work {}",
                self.record
            ),
            Phase::Finished => write!(f, "is finished"),
        }
    }
}
