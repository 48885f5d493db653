//! Every command but `run`.

mod audit;
mod documented;
mod dump;
mod explain;
mod explain_live;
mod input;
mod links;
mod preview;
mod reference;
mod render;
mod repair;
mod shadow;
mod terminal;
mod tutorial;

use crate::support::*;

/// `explain` heeds every override on a hub, and the shared one has other tests' on the whole namespace.
fn without_overrides() -> &'static Rig {
    static RIG: std::sync::LazyLock<Rig> = std::sync::LazyLock::new(|| Rig::start(&[]));
    &RIG
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// The example's clusters, snapshots and bindings at revision 0, with the Works that they render to.
fn example_hub() -> Vec<Value> {
    let files = ["clusters", "hub/revision-0", "hub/override", "hub/bindings"];
    let mut objects: Vec<_> = files
        .iter()
        .flat_map(|file| {
            read_documents(&repository().join(format!("examples/{file}.yaml"))).unwrap()
        })
        .collect();
    objects.extend(rendered(&objects));
    objects
}

fn all_available() -> Vec<Value> {
    let mut objects = example_hub();
    for work in objects.iter_mut().filter(|object| object["kind"] == "Work") {
        work["status"] = Report::Available.status(work);
    }
    objects
}

fn rendered(objects: &[Value]) -> Vec<Value> {
    let mut works = cli_with(&["render", "-f", "-", "-o", "json"], list(objects))
        .expect(0)
        .json()["items"]
        .as_array()
        .unwrap()
        .clone();
    works
        .iter_mut()
        .for_each(|work| work["metadata"]["generation"] = 1.into());
    works
}

fn secret(password: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": "app"}, "data": {"password": password}})
}
