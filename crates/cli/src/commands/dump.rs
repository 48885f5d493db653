//! Writes all that `explain -f` and `audit -f` need.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use workgen_api::{Kind, Metadata, Resource, keys};
use workgen_controller::{Reader, Unread};
use workgen_core::{Cluster, Key, json::text_at};
use workgen_inspect::{
    redact::Redactor,
    text::{count, to_yaml},
};

use crate::{
    Verdict,
    input::HEADER,
    kubeconfig::HubFlags,
    output::{Out, note, warning},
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

/// The redactor needs the clusters before the overrides, and those before all that they patch.
fn in_order() -> impl Iterator<Item = Resource> {
    let mut all: Vec<_> = Resource::RELATED.into_iter().chain(Kind::ALL.map(Resource::from)).collect();
    all.sort_by_key(|resource| (*resource != Kind::MemberCluster.into(), !resource.kind.contains("Override")));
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

pub async fn run(args: &Args, out: &mut Out) -> Result<Verdict> {
    let mut target = args.target.target()?;
    // A bare name takes the placements of that name in every scope.
    target.is_namespaced = None;
    let reader = Reader::connect(args.hub.config().await?, target.scope.clone()).await?;
    let (mut redactor, mut placements, mut objects) = (Redactor::new(fastrand::u128(..)), BTreeSet::new(), 0);
    for resource in in_order() {
        let mut write = |json: &str| {
            let mut object: Value = serde_json::from_str(json)?;
            let placement = placement_of(resource, &object);
            if placement.as_ref().is_some_and(|placement| !target.includes(placement)) {
                return Ok(());
            }
            placements.extend(placement);
            if resource == Kind::MemberCluster.into() {
                let Metadata { name, labels, .. } = Metadata::of(json)?;
                redactor.clusters.push(Cluster { name, labels });
            }
            // Only a binding's tell anything: who wrote its status last.
            if let Some(metadata) =
                object["metadata"].as_object_mut().filter(|_| resource.family() != "ResourceBinding")
            {
                metadata.remove("managedFields");
            }
            if !args.show_secrets {
                redactor.redact(&mut object);
            }
            out.document(&format!("---\n{}", to_yaml(&object)?));
            objects += 1;
            anyhow::Ok(())
        };
        let each = |json: &str| {
            if let Err(cause) = write(json) {
                warning(format_args!(
                    "left out {} {}: {cause}",
                    resource.kind,
                    Key::of(&Metadata::of(json).unwrap_or_default())
                ));
            }
        };
        reader.read(resource, false, each).await?;
    }
    let name = target.scope.placement.as_deref();
    ensure!(name.is_none() || !placements.is_empty(), "there is no placement {}", name.unwrap_or(""));
    let withheld: Vec<_> =
        reader.unread().into_iter().filter(|(_, why)| *why == Unread::Forbidden).map(|(kind, _)| kind).collect();
    let metadata = json!({"name": "dump", "creationTimestamp": format!("{:.0}", jiff::Timestamp::now())});
    let header = json!({"apiVersion": HEADER.0, "kind": HEADER.1, "metadata": metadata, "notPermitted": withheld});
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
