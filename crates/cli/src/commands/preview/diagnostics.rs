use std::collections::BTreeMap;
use workgen_inspect::text::some_of;

use crate::{
    Verdict,
    output::{error, note, warning},
};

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

    pub fn print(&self) -> Verdict {
        for ((severity, message), clusters) in &self.0 {
            let text =
                if clusters.is_empty() { message.clone() } else { format!("{message} (on {})", some_of(clusters, 10)) };
            match severity {
                Severity::Note => note(text),
                Severity::Warning => warning(text),
                Severity::Error => error(text),
            }
        }
        Verdict::clean_if(self.0.keys().all(|(severity, _)| *severity != Severity::Error))
    }
}
