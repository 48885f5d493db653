use crate::text::some_of;
use std::collections::BTreeMap;

/// In the order of printing, so that errors end up where a reader of a log looks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// Each message once, with the clusters that it holds for.
#[derive(Default)]
pub struct Diagnostics(BTreeMap<(Severity, String), Vec<String>>);

impl Diagnostics {
    pub fn add(&mut self, severity: Severity, message: String) {
        self.0.entry((severity, message)).or_default();
    }

    pub fn add_on(&mut self, cluster: &str, severity: Severity, message: String) {
        let clusters = self.0.entry((severity, message)).or_default();
        if clusters.last().is_none_or(|last| last != cluster) {
            clusters.push(cluster.into());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Severity, String)> {
        self.0.iter().map(|((severity, message), clusters)| match clusters.is_empty() {
            true => (*severity, message.clone()),
            false => (*severity, format!("{message} (on {})", some_of(clusters, 10))),
        })
    }
}
