//! Writes all that `explain -f` and `audit -f` need.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use workgen_api::rollout::Placement;
use workgen_api::{Family, Kind, Metadata, keys};
use workgen_core::json::text_at;
use workgen_core::{Cluster, Key, ObjectId};
use workgen_inspect::facts::hub::HubFacts;
use workgen_inspect::facts::unread::Unread;
use workgen_inspect::redact::Redactor;
use workgen_inspect::relevant_overrides::RelevantOverrides;
use workgen_inspect::words::text::{count, to_yaml};
use workgen_survey::Reader;
use workgen_survey::input::{HEADER, SELECTION};
use workgen_survey::selection::Selector;

use crate::Verdict;
use crate::flags::HubFlags;
use crate::output::{Out, note, warning};
use crate::target::TargetFlags;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetFlags,
    /// Keep Secrets' values, which are otherwise replaced
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    hub: HubFlags,
}

/// The redactor needs the clusters before the overrides, and those before all that they patch. A heartbeat must be
/// read before its copy.
fn in_order() -> Vec<Kind> {
    let mut kinds = Kind::ALL.to_vec();
    kinds.sort_by_key(|kind| match kind.family() {
        Family::InternalMember => 0,
        Family::Member => 1,
        Family::Override | Family::OverrideSnapshot => 2,
        // A status is read before what it tells of.
        Family::Placement | Family::PolicySnapshot | Family::UpdateRun | Family::Approval => 3,
        Family::Binding | Family::Snapshot | Family::Work => 4,
    });
    kinds
}

/// The placement that an object belongs to, for the kinds that belong to one.
fn placement_of(kind: Kind, object: &Value) -> Option<Key> {
    let (metadata, namespace) = (&object["metadata"], text_at(object, "/metadata/namespace"));
    match kind.family() {
        Family::Placement => Some(Key::new(namespace, metadata["name"].as_str()?)),
        Family::UpdateRun => Some(Key::new(
            namespace,
            object["spec"]["placementName"].as_str()?,
        )),
        Family::Work => Some(Key::new(
            metadata["labels"][keys::OWNER_NAMESPACE]
                .as_str()
                .unwrap_or(""),
            metadata["labels"][keys::PLACEMENT].as_str()?,
        )),
        _ => Some(Key::new(
            namespace,
            metadata["labels"][keys::PLACEMENT].as_str()?,
        )),
    }
}

struct Writer<'a> {
    out: &'a mut Out,
    redactor: Option<Redactor>,
    objects: usize,
}

impl Writer<'_> {
    fn write(&mut self, family: Option<Family>, mut object: Value) {
        // These tell who wrote a status last, and when a spec or a cluster's labels changed. Others tell nothing.
        let needs_managers = matches!(
            family,
            Some(Family::Member | Family::Binding | Family::Placement)
        );
        if !needs_managers && let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.remove("managedFields");
        }
        if let Some(redactor) = &mut self.redactor {
            if family == Some(Family::Member) {
                let metadata: Metadata =
                    serde_json::from_value(object["metadata"].clone()).unwrap_or_default();
                redactor.clusters.push(Cluster::of(metadata));
            }
            redactor.redact(&mut object);
        }
        match to_yaml(&object) {
            Ok(yaml) => {
                self.out.document(&format!("---\n{yaml}"));
                self.objects += 1;
            }
            Err(cause) => warning(format_args!("left out {}: {cause}", ObjectId::of(&object))),
        }
    }

    /// Writes one placement's objects, with what it selects now and only the overrides that bear on it.
    async fn write_placement(
        &mut self,
        name: &str,
        objects: Vec<(Kind, Value)>,
        reader: &Reader,
        hub: &HubFacts,
    ) -> Result<()> {
        let mut selections = Vec::new();
        for (_, object) in objects
            .iter()
            .filter(|(kind, _)| kind.family() == Family::Placement)
        {
            let Ok(Placement { metadata, spec, .. }) = serde_json::from_value(object.clone())
            else {
                continue;
            };
            let selector = Selector::new(reader, hub.agent()).await?;
            selections.push((
                Key::of(&metadata),
                selector.selected(&Key::of(&metadata), Some(&spec)).await?,
            ));
        }
        let selected = selections
            .iter()
            .flat_map(|(_, selected)| &selected.objects)
            .map(|live| &live.manifest);
        let relevant = RelevantOverrides::new(name, &objects, selected);
        for (kind, object) in objects
            .into_iter()
            .filter(|(kind, object)| relevant.keeps(*kind, object))
        {
            self.write(Some(kind.family()), object);
        }
        for (key, selected) in selections {
            self.write(
                None,
                own_document(
                    SELECTION,
                    json!({"name": key.name(), "namespace": key.namespace()}),
                    &selected,
                )?,
            );
        }
        Ok(())
    }
}

fn own_document(
    (api_version, kind): (&str, &str),
    metadata: Value,
    fields: &impl Serialize,
) -> Result<Value> {
    let mut document = serde_json::to_value(fields)?;
    (
        document["apiVersion"],
        document["kind"],
        document["metadata"],
    ) = (api_version.into(), kind.into(), metadata);
    Ok(document)
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let mut target = args.target.target()?;
    // A bare name takes the placements of that name in every scope.
    target.is_namespaced = None;
    let reader = Reader::connect(args.hub.config().await?, target.scope.clone()).await?;
    let (name, started) = (target.scope.placement.as_deref(), jiff::Timestamp::now());
    let mut writer = Writer {
        out,
        redactor: (!args.show_secrets).then(|| Redactor::new(fastrand::u128(..))),
        objects: 0,
    };
    // A whole hub is written as it is read. One placement is held until it is known which overrides bear on it.
    let (mut held, mut is_found) = (Vec::new(), false);
    for kind in in_order() {
        let each = |json: &str| {
            let object: Value = match serde_json::from_str(json) {
                Ok(object) => object,
                Err(cause) => {
                    let key = Key::of(&Metadata::of(json).unwrap_or_default());
                    return warning(format_args!("left out {kind} {key}: {cause}"));
                }
            };
            let placement = placement_of(kind, &object);
            if placement
                .as_ref()
                .is_none_or(|placement| target.includes(placement))
            {
                is_found |= placement.is_some();
                if name.is_some() {
                    held.push((kind, object))
                } else {
                    writer.write(Some(kind.family()), object)
                }
            }
        };
        reader.read(kind, false, each).await?;
    }
    let hub = reader
        .hub_facts(args.hub.leader_election_namespace.as_deref())
        .await?;
    if let Some(name) = name {
        ensure!(is_found, "there is no placement {name}");
        writer.write_placement(name, held, &reader, &hub).await?;
    }
    let objects = writer.objects;
    let withheld: Vec<_> = reader
        .unread()
        .into_iter()
        .filter(|(_, why)| *why == Unread::Forbidden)
        .map(|(kind, _)| kind.name())
        .collect();
    let mut header = own_document(
        HEADER,
        json!({"name": "dump", "creationTimestamp": format!("{started:.0}")}),
        &hub,
    )?;
    header["notPermitted"] = json!(withheld);
    out.document(&format!("---\n{}", to_yaml(&header)?));
    out.flush();
    let secrets = if args.show_secrets {
        "The dump HOLDS THE VALUES of every placed Secret"
    } else {
        "Secrets' values are replaced; all else, ConfigMaps too, is as on the hub"
    };
    note(format_args!(
        "wrote {}. {secrets}",
        count(objects, "object")
    ));
    if !withheld.is_empty() {
        note(format_args!(
            "not permitted to read: {}",
            withheld.join(", ")
        ));
    }
    Ok(Verdict::Clean)
}
