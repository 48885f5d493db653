//! KubeFleet's `v1beta1` objects, as far as the work generator reads or writes them.
//!
//! A *binding* places one *revision* (one or more resource snapshots) on one member cluster, patched by *override
//! snapshots*. It becomes *Works*, on which the member reports. Types that are written back keep the fields they
//! don't know in `rest`.
//!
//! Internal to `fleet-workgen`: the supported interface is the binary and the chart.

mod binding;
mod cluster;
mod condition;
pub mod crd;
mod decode;
mod embedded;
mod field_tracking;
pub mod keys;
mod kind;
mod meta;
mod overrides;
mod placement;
pub mod rollout;
mod snapshot;
mod strategy;
mod work;

pub use binding::*;
pub use condition::*;
pub use decode::*;
pub use field_tracking::FieldTracking;
pub use kind::*;
pub use meta::*;
pub use overrides::*;
pub use placement::*;
pub use snapshot::*;
pub use strategy::*;
pub use work::*;

/// Fields that our types lack, kept so that a write gives them back.
pub type Rest = serde_json::Map<String, serde_json::Value>;
