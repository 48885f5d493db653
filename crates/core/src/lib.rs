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

pub mod audit;
mod backoff;
mod binding;
mod decision;
mod digest;
mod envelope;
mod envelope_mode;
mod failure;
pub mod hand_over;
pub mod json;
mod key;
mod load;
mod manifest;
mod marks;
mod notice;
mod objects;
pub mod overrides;
mod plan;
mod policy;
mod render;
mod report;
mod revision;
pub mod selector;
mod settings;
mod stamps;
mod status;
pub mod step;
pub mod validate;
mod work;
mod work_body;
pub mod writers;

pub use backoff::backoff;
pub use binding::{Binding, Disposition};
pub use decision::{Decision, Subject, decide};
pub use digest::{Content, Digest, fingerprint};
pub use envelope::{Envelope, envelope_kind};
pub use envelope_mode::{EnvelopeMode, ModeSource, ResolvedMode};
pub use failure::{Failure, FailureKind, Outcome};
pub use key::Key;
pub use manifest::{MAX_DEPTH, Manifest, ObjectId};
pub use marks::Marks;
pub use notice::{Notice, NoticeKind};
pub use plan::{Displaced, Harm, Hub, Move, Plan, Write, WriteCause, displaced, moves, plan, strategy_writes};
pub use policy::{DEFAULT_GUARDED_KINDS, DEFAULT_MAX_WORK_BYTES, Guard, Layout, OnMismatch, Policy};
pub use render::{Cluster, Inputs, ModeDifference, PatchCache, PatchKey, Rendering, WantedWork, render, render_with};
pub use report::{Claim, Report, ReportedProblems};
pub use revision::{Part, PartBody, Revision, RevisionId, SnapshotMeta};
pub use settings::{Observations, SecondWriter, Settings};
pub use stamps::Stamps;
pub use status::{Progress, summarize};
pub use work::{Finalizers, Spec, Work, WorkLabels};
