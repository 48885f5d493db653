//! How placements stand: all of them, one, or one on one cluster.

mod cluster;
mod overrides;
mod placement;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use workgen_controller::Survey;
use workgen_core::{Key, validate::is_label_value};
use workgen_inspect::{explain::cluster_status::ClusterStatus, secrets::Secrets, text::shortened};

use self::{cluster::ClusterReport, placement::PlacementReport};
use crate::{
    Verdict,
    flags::{Format, SecretsFlag, SourceFlags},
    output::{BOLD, Out, Progress},
};

// One path for each -f, or a placement named after it would be taken for a file.
#[derive(clap::Args)]
#[command(mut_arg("files", |files| files.num_args(1)))]
pub struct Args {
    /// The placement to explain [default: a line for each]
    placement: Option<String>,
    /// The namespace of a ResourcePlacement
    #[arg(short, long, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// Explain it on this cluster
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// How to print the result
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    source: SourceFlags,
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let given = args
        .placement
        .as_deref()
        .map(|text| text.split_once('/').map_or((args.namespace.as_deref(), text), |(ns, name)| (Some(ns), name)));
    if let Some((_, name)) = given {
        ensure!(is_label_value(name), "{name:?} can't be the name of a placement");
    }
    let survey = args.source.survey(given.map(|(_, name)| name)).await?;
    let placements = bindings_by_placement(&survey);
    let Some((namespace, name)) = given else {
        overview(args, &survey, placements, out).await?;
        return Ok(Verdict::Clean);
    };
    let key = Key::new(namespace.unwrap_or(""), name);
    let Some(bindings) = placements.get(&key) else { bail!("{}", not_found(&survey, &key, placements.keys())) };
    let report = PlacementReport::new(&survey, &key, statuses(&survey, bindings, args.secrets.get()).await?);
    match (&args.cluster, args.output) {
        (None, Format::Text) => report.print(out),
        (None, Format::Json) => out.json(&report)?,
        (Some(cluster), format) => {
            let report = ClusterReport::new(&survey, &report, cluster, args.secrets.get()).await?;
            if format == Format::Json { out.json(&report)? } else { report.print(out) }
        }
    }
    Ok(Verdict::Clean)
}

fn bindings_by_placement(survey: &Survey) -> BTreeMap<Key, Vec<Key>> {
    let mut placements = BTreeMap::<_, Vec<_>>::new();
    for key in survey.binding_keys() {
        let name = survey.placement_of(&key);
        let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| "(unknown)".into());
        placements.entry(Key::new(key.namespace(), &name)).or_default().push(key);
    }
    placements
}

fn not_found<'a>(survey: &Survey, key: &Key, mut others: impl Iterator<Item = &'a Key>) -> String {
    match others.find(|other| other.name() == key.name()) {
        Some(other) if other.is_namespaced() => {
            format!("there is no placement {key}, but there is one with -n {}", other.namespace())
        }
        Some(_) => format!("there is no placement {key}, but there is a cluster-scoped one: leave out -n"),
        None if survey.masters(key).is_empty() => {
            format!("there is no placement {key}: no binding or snapshot names it")
        }
        None => format!(
            "placement {key} has no binding, so the scheduler has picked no cluster: see its Scheduled condition"
        ),
    }
}

async fn statuses(survey: &Survey, bindings: &[Key], secrets: Secrets) -> Result<Vec<ClusterStatus>> {
    let mut statuses = Vec::new();
    for key in bindings {
        statuses.push(ClusterStatus::new(key, &survey.assess(key).await?, secrets));
    }
    statuses.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    Ok(statuses)
}

async fn overview(args: &Args, survey: &Survey, mut placements: BTreeMap<Key, Vec<Key>>, out: &mut Out) -> Result<()> {
    placements.retain(|key, _| args.namespace.as_deref().is_none_or(|namespace| key.namespace() == namespace));
    let (progress, mut summaries) = (Progress::default(), Vec::new());
    for (key, bindings) in &placements {
        progress.show(format_args!("explained {} of {} placements", summaries.len(), placements.len()));
        let mut statuses = statuses(survey, bindings, args.secrets.get()).await?;
        statuses.retain(|status| args.cluster.as_ref().is_none_or(|cluster| status.cluster == *cluster));
        summaries.extend((!statuses.is_empty()).then(|| PlacementReport::new(survey, key, statuses).summary));
    }
    if args.output == Format::Json {
        return out.json(&json!({"placements": summaries}));
    }
    if summaries.is_empty() {
        out.line("No placement has a binding here.");
        return Ok(());
    }
    let mut rows = vec![(BOLD, ["PLACEMENT", "STATE", "CLUSTERS", "WHY"].map(String::from).into())];
    for summary in summaries {
        let (name, clusters) =
            (Key::new(&summary.namespace, &summary.name).to_string(), format!("{}/{}", summary.done, summary.total));
        rows.push((
            summary.state.style(),
            vec![name, summary.state.as_str().into(), clusters, shortened(&summary.why)],
        ));
    }
    out.table("", &rows);
    Ok(())
}
