use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde_json::{Value, json};
use workgen_controller::Survey;
use workgen_core::{Binding, Decision, FailureKind, Hub, Key, Outcome, Work, plan};

use crate::{
    Verdict,
    flags::PolicyFlags,
    input,
    output::{Out, error, note, to_yaml},
};

#[derive(clap::Args)]
pub struct Args {
    /// Bindings, snapshots and MemberClusters: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required = true)]
    files: Vec<PathBuf>,
    /// YAML documents, or a JSON List
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let survey = Survey::of_dump(input::read_dump(&args.files)?, args.policy.policy());
    survey.load(None, |_| ()).await?;
    let mut keys = survey.binding_keys();
    keys.sort();
    if keys.is_empty() {
        note("the input holds no binding");
    }
    let (mut works, mut verdict) = (Vec::new(), Verdict::Clean);
    for key in keys {
        match works_of(&survey, &key).await {
            Ok(rendered) => works.extend(rendered),
            Err(cause) => {
                error(format_args!("{} {key}: {cause:#}", key.binding_kind()));
                verdict = Verdict::Faulty;
            }
        }
    }
    works.sort_by(|(a, _), (b, _)| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
    for pair in works.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        error(format_args!("two bindings want Work {}; on a hub, the second to ask fails", pair[0].0));
        verdict = Verdict::Faulty;
    }
    let works: Vec<_> = works.into_iter().map(|(_, work)| work).collect();
    match args.output {
        Format::Json => out.json(&json!({"apiVersion": "v1", "kind": "List", "items": works}))?,
        Format::Yaml => {
            for work in &works {
                out.document(&format!("---\n{}", to_yaml(work)?));
            }
        }
    }
    Ok(verdict)
}

struct EmptyHub;

impl Hub for EmptyHub {
    fn work(&self, _: &Key) -> Option<Arc<Work>> {
        None
    }

    fn has_binding(&self, _: &Key) -> bool {
        false
    }
}

async fn works_of(survey: &Survey, key: &Key) -> Result<Vec<(Key, Value)>> {
    let assessment = survey.assess(key).await?;
    let (Some(binding), Some(decision)) = (&assessment.binding, &assessment.decision) else {
        bail!("{}", assessment.findings.first().map_or("it is gone", |finding| &finding.detail));
    };
    let remark = |text: &str| note(format_args!("{} {key} {text}", key.binding_kind()));
    let name = &binding.spec.target_cluster;
    let (rendering, on_hub) = match (decision, &assessment.rendering) {
        (Decision::Serve(plan), Some(rendering)) => (rendering, plan.clone()),
        (Decision::Gated, Some(rendering)) => {
            remark("gets these Works only once RolloutStarted is set for its current generation");
            (rendering, survey.plan(binding, rendering, survey.policy()))
        }
        (Decision::ClusterMissing(_), _) => bail!("MemberCluster {name:?} is not in the input"),
        _ => {
            remark("gets no Work: it is not bound yet, or is being deleted");
            return Ok(Vec::new());
        }
    };
    if let (Err(failure), None) = (&rendering.works, &on_hub.outcome) {
        bail!("{failure}");
    }
    if let Some(hold) = on_hub.notices.iter().find(|notice| notice.work.is_none() && rendering.other_way.is_some()) {
        remark(&format!("is held. {}", hold.message));
        return Ok(Vec::new());
    }
    if rendering.works.as_ref().is_err_and(|failure| failure.kind == FailureKind::Missing)
        && on_hub.outcome == Some(Outcome::InLine)
    {
        remark("names a pruned snapshot, and keeps the Works that it has");
        return Ok(Vec::new());
    }
    let plan = plan(binding, rendering, &[], &EmptyHub, survey.policy());
    if let Some(Outcome::Failed(failure)) = plan.outcome {
        bail!("on cluster {name}: {failure}");
    }
    let existing = survey.works_of(key);
    let as_json = |mut write: workgen_core::Write| {
        write.key = envelope_work(binding, &write, &existing).unwrap_or(write.key);
        Ok((write.key.clone(), serde_json::from_slice(&write.body(binding, None)?)?))
    };
    plan.writes.into_iter().map(as_json).collect()
}

/// An envelope keeps the name of the Work that it has, if the input holds that.
fn envelope_work(binding: &Binding, write: &workgen_core::Write, existing: &[Arc<Work>]) -> Option<Key> {
    let envelope = write.manifests.as_ref()?.labels.envelope.as_ref()?;
    let is_its = |work: &&Arc<Work>| {
        work.is_live_on(&binding.spec.target_cluster) && work.labels.envelope.as_ref() == Some(envelope)
    };
    existing.iter().find(is_its).map(|work| work.key.clone())
}
