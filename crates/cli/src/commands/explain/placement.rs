//! One placement on one screen, however many clusters it has.

use std::collections::BTreeMap;

use anstyle::Style;
use serde::Serialize;
use workgen_controller::Survey;
use workgen_core::Key;
use workgen_inspect::{
    explain::cluster_status::{ClusterStatus, Stage},
    explain::problems::{self, Group, ProblemKind},
    text::count,
    text::shortened,
    text::some_of,
};

use crate::output::{BAD, BOLD, GOOD, Out, PLAIN, WARN};

const MOST_STAGES: usize = 8;
const MOST_CAUSES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum State {
    Healthy,
    ReportingDiffs,
    RollingOut,
    Failed,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::ReportingDiffs => "reporting diffs",
            Self::RollingOut => "rolling out",
            Self::Failed => "failed",
        }
    }

    pub fn style(self) -> Style {
        match self {
            Self::Healthy => GOOD,
            Self::ReportingDiffs => PLAIN,
            Self::RollingOut => WARN,
            Self::Failed => BAD,
        }
    }
}

impl From<State> for &str {
    fn from(state: State) -> Self {
        state.as_str()
    }
}

#[derive(Serialize)]
pub struct Summary {
    pub name: String,
    pub namespace: String,
    pub state: State,
    pub why: String,
    /// Clusters that have come to the end of the rollout.
    pub done: usize,
    pub total: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlacementReport {
    #[serde(flatten)]
    pub summary: Summary,
    pub latest_revision: Option<String>,
    /// The cluster that is furthest behind, if any is.
    pub blocker: Option<ClusterStatus>,
    problems: Vec<Group>,
    pub clusters: Vec<ClusterStatus>,
}

impl PlacementReport {
    pub fn new(survey: &Survey, key: &Key, clusters: Vec<ClusterStatus>) -> Self {
        let latest_revision = survey.masters(key).last().map(|master| master.key.name().to_owned());
        let is_behind =
            |status: &ClusterStatus| latest_revision.as_ref().is_some_and(|latest| status.revision != *latest);
        // One that the rollout has reached explains more than one that it is holding back.
        let unfinished = clusters.iter().filter(|status| !status.stage.is_done());
        let blocker =
            unfinished.min_by_key(|status| (!status.stage.is_failure(), status.held_back, status.stage)).cloned();
        let problems = problems::group(
            clusters.iter().flat_map(|s| s.problems.iter().map(|problem| (s.cluster.as_str(), problem))),
        );
        let done = clusters.iter().filter(|status| status.is_done() && !is_behind(status)).count();

        let on =
            |kind| clusters.iter().filter(|status| status.problems.iter().any(|problem| problem.kind == kind)).count();
        let (state, why) = match &blocker {
            Some(blocker) => {
                let alike = clusters.iter().filter(|status| status.stage == blocker.stage).count() - 1;
                let others = if alike > 0 { format!(" and {alike} more") } else { String::new() };
                let state = if blocker.stage.is_failure() { State::Failed } else { State::RollingOut };
                (state, format!("{} on {}{others}: {}", blocker.stage.words().0, blocker.cluster, blocker.cause))
            }
            None if done < clusters.len() => {
                let waiting = count(clusters.len() - done, "cluster");
                (
                    State::RollingOut,
                    format!("the rollout strategy has yet to update or remove {waiting}; none is failing"),
                )
            }
            None if clusters.iter().any(|status| status.stage == Stage::Compared) => {
                (State::ReportingDiffs, format!("{} with diffs", count(on(ProblemKind::Diff), "cluster")))
            }
            None if on(ProblemKind::Drift) > 0 => {
                (State::Healthy, format!("available; {} with drifts", count(on(ProblemKind::Drift), "cluster")))
            }
            None => (State::Healthy, "available everywhere".into()),
        };
        let summary = Summary {
            name: key.name().into(),
            namespace: key.namespace().into(),
            state,
            why,
            done,
            total: clusters.len(),
        };
        Self { summary, latest_revision, blocker, problems, clusters }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.summary.namespace, &self.summary.name)
    }

    pub fn print(&self, out: &mut Out) {
        let Summary { state, why, done, total, .. } = &self.summary;
        out.styled(
            state.style(),
            format_args!("{}: {}, {done} of {} done", self.key(), state.as_str(), count(*total, "cluster")),
        );
        out.line(format_args!("Latest revision: {}", self.latest_revision.as_deref().unwrap_or("none")));
        out.line(format_args!("{}: {}", if self.blocker.is_some() { "Blocker" } else { "Why" }, shortened(why)));
        out.line("");
        self.print_stages(out);
        if !self.problems.is_empty() {
            out.line("");
        }
        for group in self.problems.iter().take(MOST_CAUSES) {
            let (clusters, objects): (Vec<_>, Vec<_>) =
                (group.clusters.iter().collect(), group.objects.iter().collect());
            let on = format!(
                "{} on {} ({})",
                count(group.count, group.kind.as_str()),
                count(clusters.len(), "cluster"),
                some_of(&clusters, 3)
            );
            let style = if group.kind == ProblemKind::Failure { BAD } else { WARN };
            out.styled(style, if objects.is_empty() { on } else { format!("{on}: {}", some_of(&objects, 2)) });
            out.line(format_args!("    {}", shortened(&group.cause)));
        }
        if self.problems.len() > MOST_CAUSES {
            out.line(format_args!("and {} more causes: see -o json", self.problems.len() - MOST_CAUSES));
        }
        if let Some(blocker) = &self.blocker {
            let Summary { name, namespace, .. } = &self.summary;
            let namespace = if namespace.is_empty() { String::new() } else { format!(" -n {namespace}") };
            out.line("");
            out.line(format_args!("Next: fleet-workgen explain {name}{namespace} --cluster {}", blocker.cluster));
        }
    }

    fn print_stages(&self, out: &mut Out) {
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        for status in &self.clusters {
            let remark = if status.unscheduled {
                ", to be removed"
            } else if status.held_back {
                ", held back"
            } else {
                ""
            };
            stages.entry((status.stage, remark, &status.revision)).or_default().push(&status.cluster);
        }
        let mut rows = vec![(BOLD, ["STAGE", "REVISION", "COUNT", "CLUSTERS"].map(String::from).into())];
        for ((stage, remark, revision), clusters) in stages.iter().take(MOST_STAGES) {
            rows.push((
                PLAIN,
                vec![
                    format!("{}{remark}", stage.words().0),
                    revision.to_string(),
                    clusters.len().to_string(),
                    some_of(clusters, 3),
                ],
            ));
        }
        let rest: usize = stages.values().skip(MOST_STAGES).map(Vec::len).sum();
        rows.extend(
            (rest > 0)
                .then(|| (PLAIN, vec!["further on".into(), "various".into(), rest.to_string(), "see -o json".into()])),
        );
        out.table("", &rows);
    }
}
