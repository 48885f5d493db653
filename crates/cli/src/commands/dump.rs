//! Writes all that `explain -f` and `audit -f` need.

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};
use workgen_api::{Metadata, Resource, keys, rollout::Placement};
use workgen_core::{Cluster, Key, ObjectId, json::text_at};
use workgen_inspect::{
    explain::hub::HubFacts,
    redact::Redactor,
    relevant_overrides::RelevantOverrides,
    words::text::{count, to_yaml},
};
use workgen_survey::{
    Reader, Unread,
    input::{HEADER, SELECTION},
    selection::Selector,
};

use crate::{
    Verdict,
    flags::HubFlags,
    output::{Out, note, warning},
    source::hub_facts,
    target::TargetFlags,
};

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
fn in_order() -> impl Iterator<Item = Resource> {
    let mut all: Vec<_> = Resource::all().collect();
    all.sort_by_key(|resource| (!resource.kind.ends_with("MemberCluster"), !resource.kind.contains("Override")));
    all.into_iter()
}

/// The placement that an object belongs to, for the kinds that belong to one.
fn placement_of(resource: Resource, object: &Value) -> Option<Key> {
    let (metadata, namespace) = (&object["metadata"], text_at(object, "/metadata/namespace"));
    match resource.family() {
        "ResourcePlacement" => Some(Key::new(namespace, metadata["name"].as_str()?)),
        "StagedUpdateRun" => Some(Key::new(namespace, object["spec"]["placementName"].as_str()?)),
        "Work" => Some(Key::new(
            metadata["labels"][keys::OWNER_NAMESPACE].as_str().unwrap_or(""),
            metadata["labels"][keys::PLACEMENT].as_str()?,
        )),
        _ => Some(Key::new(namespace, metadata["labels"][keys::PLACEMENT].as_str()?)),
    }
}

struct Writer<'a> {
    out: &'a mut Out,
    redactor: Option<Redactor>,
    objects: usize,
}

impl Writer<'_> {
    fn write(&mut self, mut object: Value) {
        let kind = text_at(&object, "/kind").to_owned();
        // These tell who wrote a status last, and when a spec or a cluster's labels changed. Others tell nothing.
        let needs_managers =
            kind == "MemberCluster" || kind.ends_with("ResourceBinding") || kind.ends_with("ResourcePlacement");
        if let Some(metadata) = object["metadata"].as_object_mut().filter(|_| !needs_managers) {
            metadata.remove("managedFields");
        }
        if let Some(redactor) = &mut self.redactor {
            if kind == "MemberCluster" {
                let Metadata { name, labels, .. } =
                    serde_json::from_value(object["metadata"].clone()).unwrap_or_default();
                redactor.clusters.push(Cluster { name, labels });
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
        objects: Vec<(Resource, Value)>,
        reader: &Reader,
        hub: &HubFacts,
    ) -> Result<()> {
        let mut selections = Vec::new();
        for (_, object) in objects.iter().filter(|(resource, _)| resource.family() == "ResourcePlacement") {
            let Ok(Placement { metadata, spec, .. }) = serde_json::from_value(object.clone()) else { continue };
            let selector = Selector::new(reader, hub.agent_flags.clone()).await?;
            selections.push((Key::of(&metadata), selector.selected(&Key::of(&metadata), Some(&spec)).await?));
        }
        let selected = selections.iter().flat_map(|(_, selected)| &selected.objects).map(|live| &live.manifest);
        let relevant = RelevantOverrides::new(name, &objects, selected);
        for (_, object) in objects.into_iter().filter(|(resource, object)| relevant.keeps(*resource, object)) {
            self.write(object);
        }
        for (key, selected) in selections {
            self.write(own_document(SELECTION, json!({"name": key.name(), "namespace": key.namespace()}), &selected)?);
        }
        Ok(())
    }
}

fn own_document((api_version, kind): (&str, &str), metadata: Value, fields: &impl Serialize) -> Result<Value> {
    let mut document = serde_json::to_value(fields)?;
    (document["apiVersion"], document["kind"], document["metadata"]) = (api_version.into(), kind.into(), metadata);
    Ok(document)
}

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let mut target = args.target.target()?;
    // A bare name takes the placements of that name in every scope.
    target.is_namespaced = None;
    let reader = Reader::connect(args.hub.config().await?, target.scope.clone()).await?;
    let (name, started) = (target.scope.placement.as_deref(), jiff::Timestamp::now());
    let mut writer =
        Writer { out, redactor: (!args.show_secrets).then(|| Redactor::new(fastrand::u128(..))), objects: 0 };
    // A whole hub is written as it is read. One placement is held until it is known which overrides bear on it.
    let (mut held, mut is_found) = (Vec::new(), false);
    for resource in in_order() {
        let each = |json: &str| {
            let object: Value = match serde_json::from_str(json) {
                Ok(object) => object,
                Err(cause) => {
                    let key = Key::of(&Metadata::of(json).unwrap_or_default());
                    return warning(format_args!("left out {} {key}: {cause}", resource.kind));
                }
            };
            let placement = placement_of(resource, &object);
            if placement.as_ref().is_none_or(|placement| target.includes(placement)) {
                is_found |= placement.is_some();
                if name.is_some() { held.push((resource, object)) } else { writer.write(object) }
            }
        };
        reader.read(resource, false, each).await?;
    }
    let hub = hub_facts(&reader, &args.hub).await?;
    if let Some(name) = name {
        ensure!(is_found, "there is no placement {name}");
        writer.write_placement(name, held, &reader, &hub).await?;
    }
    let objects = writer.objects;
    let withheld: Vec<_> =
        reader.unread().into_iter().filter(|(_, why)| *why == Unread::Forbidden).map(|(kind, _)| kind).collect();
    let mut header = own_document(HEADER, json!({"name": "dump", "creationTimestamp": format!("{started:.0}")}), &hub)?;
    header["notPermitted"] = json!(withheld);
    out.document(&format!("---\n{}", to_yaml(&header)?));
    out.flush();
    let secrets = if args.show_secrets {
        "The dump HOLDS THE VALUES of every placed Secret"
    } else {
        "Secrets' values are replaced; all else, ConfigMaps too, is as on the hub"
    };
    note(format_args!("wrote {}. {secrets}", count(objects, "object")));
    if !withheld.is_empty() {
        note(format_args!("not permitted to read: {}", withheld.join(", ")));
    }
    Ok(Verdict::Clean)
}
