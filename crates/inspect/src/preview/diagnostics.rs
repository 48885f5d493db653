use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{object::Location, words::text::some_of};

/// In the order of printing, so that errors end up where a reader of a log looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

#[derive(Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    #[serde(flatten)]
    pub at: Option<Location>,
    /// It starts with the location, if there is one.
    pub message: String,
    pub clusters: Vec<String>,
}

impl Diagnostic {
    pub fn new(severity: Severity, message: String, clusters: Vec<String>) -> Self {
        Self {
            severity,
            at: Location::leading(&message),
            message,
            clusters,
        }
    }

    pub fn text(&self) -> String {
        match self.clusters.is_empty() {
            true => self.message.clone(),
            false => format!("{} (on {})", self.message, some_of(&self.clusters, 10)),
        }
    }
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

    pub fn add_on_each(&mut self, clusters: &BTreeSet<&str>, severity: Severity, message: &str) {
        clusters
            .iter()
            .for_each(|cluster| self.add_on(cluster, severity, message.into()));
    }

    /// Drops what was so before the change too, up to this severity.
    pub fn drop_known(&mut self, before: &Self, up_to: Severity) {
        self.0.retain(|key, clusters| {
            let is_known = before
                .0
                .get(key)
                .is_some_and(|known| clusters.iter().all(|cluster| known.contains(cluster)));
            key.0 > up_to || !is_known
        });
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// What two previews say. Whatever only one of them says gets that one's remark.
    pub fn of_both(
        (mut first, of_first): (Self, &str),
        (mut second, of_second): (Self, &str),
    ) -> Self {
        let is_common = |key: &_, clusters: &mut Vec<String>| second.0.get(key) == Some(clusters);
        let mut all: BTreeMap<_, _> = first.0.extract_if(.., is_common).collect();
        second.0.retain(|key, _| !all.contains_key(key));
        for (own, remark) in [(first, of_first), (second, of_second)] {
            for ((severity, message), clusters) in own.0 {
                all.insert((severity, format!("{message}{remark}")), clusters);
            }
        }
        Self(all)
    }

    pub fn into_list(self) -> Vec<Diagnostic> {
        self.0
            .into_iter()
            .map(|((severity, message), clusters)| Diagnostic::new(severity, message, clusters))
            .collect()
    }
}

/// What is wrong with one object. It is said only if the object has a part in what is previewed.
#[derive(Default)]
pub struct Faults(pub Vec<(Severity, String)>);

impl Faults {
    pub fn is_refused(&self) -> bool {
        self.0
            .iter()
            .any(|(severity, _)| *severity == Severity::Error)
    }

    pub fn report(&self, diagnostics: &mut Diagnostics) {
        self.0
            .iter()
            .for_each(|(severity, message)| diagnostics.add(*severity, message.clone()));
    }
}
