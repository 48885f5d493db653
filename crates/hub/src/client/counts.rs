use prometheus_client::{
    encoding::EncodeLabelSet,
    metrics::{counter::Counter, family::Family},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct RequestLabels {
    pub verb: &'static str,
    pub kind: &'static str,
    /// 0 if there was no answer.
    pub code: u16,
}

/// Clones share their counts.
pub type RequestCounts = Family<RequestLabels, Counter>;
