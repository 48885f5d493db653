use std::{collections::HashMap, path::PathBuf};

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde_json::Value;
use workgen_core::{Decision, Key, ModeSource, Outcome, Rendering};
use workgen_inspect::{audit::other_mode_changes, secrets::Secrets, words::text::to_yaml};
use workgen_survey::{Survey, input};

use crate::{
    Verdict,
    flags::PolicyFlags,
    output::{Out, error, note, plain_error},
};

#[derive(clap::Args)]
pub struct Args {
    /// Bindings, snapshots, MemberClusters and any existing Works: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required = true)]
    files: Vec<PathBuf>,
    /// YAML documents, or a JSON List
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    policy: PolicyFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let files = input::read_dump(&args.files, crate::output::warning)?;
    let policy = args.policy.over(&files.facts.hub);
    let survey = Survey::of_dump(files.dump, files.facts, policy);
    let mut keys = survey.binding_keys();
    keys.sort();
    if keys.is_empty() {
        note("the input holds no binding");
    }
    // A first round finds the order, so that the second can print each Work without keeping any.
    let (mut order, mut verdict) = (Vec::new(), Verdict::Clean);
    for key in &keys {
        let remark = |text: &str| {
            let (sentence, diff) = text.split_once('\n').unwrap_or((text, ""));
            note(format_args!("{} {key} {sentence}", key.binding_kind()));
            diff.lines().for_each(plain_error);
        };
        match works_of(&survey, key, remark).await {
            Ok(works) => order.extend(works.into_iter().map(|(work, _)| (work, key))),
            Err(cause) => {
                error(format_args!("{} {key}: {cause:#}", key.binding_kind()));
                verdict = Verdict::Faulty;
            }
        }
    }
    order.sort_by(|(a, _), (b, _)| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
    for pair in order.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
        error(format_args!(
            "two bindings want Work {}; on a hub, the second to ask fails",
            pair[0].0
        ));
        verdict = Verdict::Faulty;
    }
    let is_json = args.output == Format::Json;
    if is_json {
        out.document("{\n  \"apiVersion\": \"v1\",\n  \"items\": [");
    }
    let mut separator = "\n";
    for of_one_binding in order.chunk_by(|a, b| a.1 == b.1) {
        let bodies: HashMap<_, _> = works_of(&survey, of_one_binding[0].1, |_| ())
            .await?
            .into_iter()
            .collect();
        for body in of_one_binding
            .iter()
            .filter_map(|(work, _)| bodies.get(work))
        {
            let work: Value = serde_json::from_slice(body)?;
            out.document(&match args.output {
                Format::Json => format!(
                    "{separator}    {}",
                    format!("{work:#}").replace('\n', "\n    ")
                ),
                Format::Yaml => format!("---\n{}", to_yaml(&work)?),
            });
            separator = ",\n";
        }
    }
    if is_json {
        out.document(if order.is_empty() { "" } else { "\n  " });
        out.document("],\n  \"kind\": \"List\"\n}\n");
    }
    Ok(verdict)
}

/// Says how the envelope override mode was chosen, if it matters and neither a flag nor a hub has told it.
fn remark_on_mode(rendering: &Rendering) -> Result<Option<String>> {
    let Some(used) = rendering.modes.as_ref().map(|modes| modes.used) else {
        return Ok(None);
    };
    Ok(match used.source {
        ModeSource::Overrides | ModeSource::Works => {
            Some(format!("is rendered in the envelope override mode {used}"))
        }
        ModeSource::Unknown => Some(format!(
            "is rendered for {}, since nothing tells the envelope override mode; choose with --envelope-overrides. \
             Under {} this differs:\n{}",
            used.mode.kubefleet(),
            used.mode.other().kubefleet(),
            other_mode_changes(rendering, Secrets { shown: false })?.join("\n")
        )),
        ModeSource::Pin | ModeSource::Schema | ModeSource::Standalone => None,
    })
}

async fn works_of(
    survey: &Survey,
    key: &Key,
    remark: impl Fn(&str),
) -> Result<Vec<(Key, Vec<u8>)>> {
    let assessment = survey.assess(key).await?;
    let (Some(binding), Some(decision)) = (&assessment.binding, &assessment.decision) else {
        bail!(
            "{}",
            assessment
                .findings
                .first()
                .map_or("it is gone", |finding| &finding.detail)
        );
    };
    let name = &binding.spec.target_cluster;
    let (rendering, on_hub) = match (decision, &assessment.rendering) {
        (Decision::Serve(plan), Some(rendering)) => (rendering, (**plan).clone()),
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
    if let Some(text) = remark_on_mode(rendering)? {
        remark(&text);
    }
    if rendering
        .works
        .as_ref()
        .is_err_and(|failure| failure.kind.is_absence())
        && on_hub.outcome == Some(Outcome::InLine)
    {
        remark("names a pruned snapshot, and keeps the Works that it has");
        return Ok(Vec::new());
    }
    // The controller tolerates an override that fails for Works which are right already, but there is nothing to show.
    if let (Err(failure), _) | (_, Some(Outcome::Failed(failure))) =
        (&rendering.works, &on_hub.outcome)
    {
        bail!("on cluster {name}: {failure}");
    }
    if let Some(unknown) = on_hub.notices.first().filter(|_| on_hub.outcome.is_none()) {
        bail!("{}", unknown.message);
    }
    on_hub
        .creations(binding)
        .map(|write| Ok((write.key.clone(), write.body(None)?)))
        .collect()
}
