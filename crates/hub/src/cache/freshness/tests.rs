use futures::future::try_join_all;
use serde_json::{Value, json};
use workgen_core::Policy;

use super::*;
use crate::client::scripted::{Asked, Reply, Scripted};

const OVERRIDES: [&str; 4] = ["a", "b", "c", "d"];
const OVERRIDE: Kind = Kind::ClusterResourceOverrideSnapshot;
/// The watches of the inputs have come this far.
const WATERMARK: u64 = 10;

fn object(name: &str, uid: &str, version: u64) -> Value {
    let labels = json!({keys::PARENT_OVERRIDE: name});
    json!({"metadata": {"name": name, "uid": uid, "resourceVersion": version.to_string(), "labels": labels}})
}

/// The hub has made the override `a` anew and deleted `d`, and the watch has told of neither.
fn answer(asked: &Asked) -> Reply {
    let list =
        |items: Value| Reply::Json(json!({"metadata": {"resourceVersion": "99"}, "items": items}));
    match asked
        .uri
        .split('?')
        .next()
        .unwrap()
        .rsplit('/')
        .next()
        .unwrap()
    {
        "memberclusters" => list(json!([object("member", "member", 1)])),
        "clusterresourceoverridesnapshots" if asked.uri.contains("in+%28a%2Cb%2Cc") => {
            list(json!([
                object("a", "anew", 15),
                object("b", "b", 1),
                object("c", "c", 1)
            ]))
        }
        "d" => Reply::Refusal(404),
        name => Reply::Json(object(name, name, 1)),
    }
}

fn cache_on(hub: &Scripted) -> Cache {
    let source = Source::live(hub.api.clone(), Kind::GENERATORS.into());
    let cache = Cache::new(Policy::default(), source, 1 << 20, Box::new(|_, _| ()));
    let inputs = [
        (OVERRIDE, &OVERRIDES[..]),
        (Kind::MemberCluster, &["member"]),
        (Kind::ClusterResourceSnapshot, &["master"]),
    ];
    cache.update(None, |index| {
        for (kind, names) in inputs {
            index.begin_list(kind);
            names.iter().for_each(|name| {
                index
                    .ingest(kind, &object(name, name, 1).to_string(), Origin::Listed)
                    .unwrap()
            });
            index.finish_list(kind, WATERMARK);
        }
    });
    cache
}

/// Tells the index of a binding whose spec was written at this version.
fn bind(cache: &Cache, version: u64, overrides: &[&str]) -> (Binding, u64) {
    let mut binding = object(&format!("binding-{version}"), "binding", version);
    binding["apiVersion"] = Kind::ClusterResourceBinding.api_version().into();
    binding["kind"] = Kind::ClusterResourceBinding.name().into();
    binding["spec"] = json!({
        "state": "Bound", "targetCluster": "member", "resourceSnapshotName": "master",
        "clusterResourceOverrideSnapshots": overrides,
    });
    let json = binding.to_string();
    cache
        .update(None, |index| {
            index.ingest(Kind::ClusterResourceBinding, &json, Origin::Watched)
        })
        .unwrap();
    (Binding::decode(&json).unwrap(), version)
}

async fn verify(cache: &Cache, (binding, version): &(Binding, u64)) -> Result<(), ApiError> {
    verify_inputs(cache, binding, *version, true).await
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_input_costs_one_read_unless_its_watch_has_come_as_far() {
    for (version, overrides, reads) in [(WATERMARK, 3, 0), (20, 0, 2), (20, 1, 3), (20, 3, 3)] {
        let hub = Scripted::new(answer);
        let cache = cache_on(&hub);
        let binding = bind(&cache, version, &OVERRIDES[..overrides]);
        verify(&cache, &binding).await.unwrap();
        assert_eq!(
            hub.take().len(),
            reads,
            "{overrides} overrides at {version}"
        );
        verify(&cache, &binding).await.unwrap();
        assert!(hub.take().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn the_index_learns_of_an_override_that_was_made_anew_or_deleted() {
    let cache = cache_on(&Scripted::new(answer));
    verify(&cache, &bind(&cache, 20, &OVERRIDES)).await.unwrap();
    let uid = |name| {
        cache
            .read(|index| index.snapshot(OVERRIDE, &Key::new("", name)))
            .map(|meta| meta.uid.clone())
    };
    assert_eq!(
        OVERRIDES.map(uid),
        [
            Some("anew".into()),
            Some("b".into()),
            Some("c".into()),
            None
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_read_serves_the_bindings_that_were_known_when_it_began() {
    let hub = Scripted::new(answer);
    let cache = cache_on(&hub);
    let bindings: Vec<_> = (20..70)
        .map(|version| bind(&cache, version, &OVERRIDES[..3]))
        .collect();
    try_join_all(bindings.iter().map(|binding| verify(&cache, binding)))
        .await
        .unwrap();
    let first = hub.take();
    verify(&cache, &bind(&cache, 70, &OVERRIDES[..3]))
        .await
        .unwrap();
    let second = hub.take();
    assert_eq!(
        (first.len(), second.len(), second[0].at - first[0].at),
        (3, 3, SPACING)
    );
}

#[tokio::test(start_paused = true)]
async fn a_read_that_failed_proves_nothing() {
    let hub = Scripted::new(|_| Reply::Refusal(500));
    let cache = cache_on(&hub);
    let binding = bind(&cache, 20, &OVERRIDES);
    for _ in 0..2 {
        assert!(verify(&cache, &binding).await.is_err());
    }
}
