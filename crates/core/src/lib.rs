//! The work generator's decisions, as pure functions. No I/O, and time is an argument.
//!
//! ```text
//! Binding + Revision + Overrides + Cluster --render--> Rendering
//! Rendering + the hub's Works --lay out, plan--> Plan (writes, deletions, Outcome)
//! Outcome + the Works' reports --summarize--> BindingStatus
//! ```
//!
//! [`decide`] says what happens to a binding, and [`step`] turns that into the controller's next action.
//!
//! Cluster-scoped and namespaced kinds are one type here: an empty namespace means cluster scope.
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

mod abandon;
pub mod audit;
mod binding;
mod decision;
pub mod hand_over;
pub mod json;
mod kubernetes;
pub mod overrides;
mod plan;
mod policy;
mod render;
mod status;
pub mod step;
mod work;

pub use abandon::PlacementLife;
pub use binding::{Binding, Disposition};
pub use decision::{Decision, Subject, decide};
pub use kubernetes::key::Key;
pub use kubernetes::{selector, validate, writers};
pub use plan::{
    Displaced, HELD, Harm, Hub, Move, Plan, Write, WriteCause, displaced, moves, plan,
    strategy_writes,
};
pub use policy::settings::{Observations, SecondWriter, Settings};
pub use policy::{
    DEFAULT_GUARDED_KINDS, DEFAULT_MAX_WORK_BYTES, Guard, Layout, OnMismatch, Policy,
};
pub use render::envelope::{Envelope, envelope_kind};
pub use render::envelope_mode::{EnvelopeMode, ModeSource, ResolvedMode};
pub use render::manifest::{MAX_DEPTH, Manifest, ObjectId};
pub use render::revision::{Part, PartBody, Revision, RevisionId, SnapshotMeta};
pub use render::{
    Cluster, Inputs, ModeDifference, PatchCache, PatchKey, Rendering, WantedWork, render,
    render_with,
};
pub use status::failure::{Failure, FailureKind, Outcome};
pub use status::notice::{Notice, NoticeKind};
pub use status::{Progress, Tally, summarize, tally};
pub use step::backoff::backoff;
pub use work::digest::{Content, Digest, fingerprint};
pub use work::marks::Marks;
pub use work::report::{Claim, Report, ReportedProblems};
pub use work::stamps::Stamps;
pub use work::{Finalizers, Spec, Work, WorkLabels};
