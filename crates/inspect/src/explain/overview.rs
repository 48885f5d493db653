//! Many placements in one report.

use jiff::Timestamp;
use serde::Serialize;

use super::placement::{self, Summary};
use super::{cluster, rules::hub};
use crate::facts::{Facts, placement::PlacementFacts};
use crate::words::gaps;
use crate::words::issue::{IssueReport, in_words};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// The worst first.
    pub placements: Vec<Summary>,
    pub hub: Vec<IssueReport>,
    pub not_looked_at: Vec<String>,
    pub now: Timestamp,
}

impl Overview {
    pub fn new(facts: &Facts) -> Self {
        Self {
            placements: Vec::new(),
            hub: in_words(&hub::issues(facts), &facts.access),
            not_looked_at: gaps::withheld(&facts.gaps),
            now: facts.now,
        }
    }

    /// With a cluster, it is judged on that one, and left out if it is not there.
    pub fn add(&mut self, facts: &PlacementFacts, only_on: Option<&str>) {
        let summary = match only_on {
            Some(name) => cluster::summary(facts, name),
            None => Some(placement::report(facts).summary),
        };
        if let Some(summary) = summary {
            let position = self
                .placements
                .partition_point(|other| other.state <= summary.state);
            self.placements.insert(position, summary);
        }
        // What stands in brackets may differ between placements, and once is enough.
        let subject = |text: &str| text.split('(').next().map(String::from);
        for unread in placement::not_looked_at(facts) {
            if self
                .not_looked_at
                .iter()
                .all(|known| subject(known) != subject(&unread))
            {
                self.not_looked_at.push(unread);
            }
        }
    }
}
