//! Healthy means that the members run what the hub holds now. Each case is a dump, with one thing changed.

use super::*;

const LONG_AGO: &str = "2126-01-01T00:00:00Z";
const A_MOMENT_AGO: &str = "2126-01-01T00:59:35Z";
const NOW: &str = "2126-01-01T01:00:00Z";

/// The example, available everywhere, with its placement and the objects that this selects.
fn settled() -> Vec<Value> {
    let mut objects = all_available();
    let mut placement = read_documents(&repository().join("examples/git/placement.yaml")).unwrap().remove(0);
    placement["metadata"]["generation"] = 1.into();
    set_condition(&mut placement, condition("ClusterResourcePlacementScheduled", "True", "Scheduled", &json!(1)));
    let selected = of_kind(&mut objects, "ClusterResourceSnapshot")["spec"]["selectedResources"].clone();
    let live: Vec<_> = selected
        .as_array()
        .unwrap()
        .iter()
        .map(|manifest| json!({"manifest": manifest, "created": LONG_AGO}))
        .collect();
    objects.push(placement);
    objects.iter_mut().for_each(|object| object["metadata"]["creationTimestamp"] = LONG_AGO.into());
    let own = |kind, name| json!({"apiVersion": "fleet-workgen/v1", "kind": kind, "metadata": {"name": name, "creationTimestamp": NOW}});
    objects.extend([own("Selection", "tickets"), own("Dump", "dump")]);
    of_kind(&mut objects, "Selection")["objects"] = live.into();
    objects
}

fn of_kind<'a>(objects: &'a mut [Value], kind: &str) -> &'a mut Value {
    objects.iter_mut().find(|object| object["kind"] == kind).unwrap()
}

fn change_the_image(objects: &mut [Value], time: &str) {
    let live = &mut of_kind(objects, "Selection")["objects"][1];
    live["manifest"]["spec"]["template"]["spec"]["containers"][0]["image"] = "box-office:2".into();
    live["changed"] = time.into();
}

fn add_an_override(objects: &mut Vec<Value>, placement: Value) {
    let mut added = of_kind(objects, "ResourceOverrideSnapshot").clone();
    (added["metadata"]["name"], added["metadata"]["creationTimestamp"]) = ("zeal-0".into(), A_MOMENT_AGO.into());
    added["spec"]["overrideSpec"]["placement"] = placement;
    added["spec"]["overrideSpec"]["policy"]["overrideRules"][1]["jsonPatchOverrides"][0]["value"] = 9.into();
    objects.push(added);
}

fn make_external(objects: &mut [Value]) {
    of_kind(objects, "ClusterResourcePlacement")["spec"]["strategy"] = json!({"type": "External"});
}

/// Every member has sent a heartbeat just now, and the hub agent last copied one long ago.
fn stop_the_hub_agent(objects: &mut Vec<Value>) {
    let heard = |time| json!({"agentStatus": [{"type": "MemberAgent", "lastReceivedHeartbeat": time}]});
    let mut records = Vec::new();
    for member in objects.iter_mut().filter(|object| object["kind"] == "MemberCluster") {
        member["status"] = heard(LONG_AGO);
        let mut record = member.clone();
        (record["kind"], record["status"]) = ("InternalMemberCluster".into(), heard(NOW));
        records.push(record);
    }
    objects.extend(records);
}

#[test]
fn a_difference_is_rolling_out_only_if_kubefleet_will_act_on_it() {
    type Case = (fn(&mut Vec<Value>), &'static str, &'static [&'static str]);
    let cases: [Case; 12] = [
        (|_| (), "healthy", &[]),
        (|hub| change_the_image(hub, A_MOMENT_AGO), "rolling out", &["box-office (changed)", "(for 25s)"]),
        (|hub| change_the_image(hub, "2126-01-01T00:30:00Z"), "waiting", &["has not noticed", "kubectl patch"]),
        (|hub| drop(of_kind(hub, "Selection")["objects"].as_array_mut().unwrap().pop()), "rolling out", &["(removed)"]),
        (|hub| add_an_override(hub, json!({"name": "tickets"})), "rolling out", &["tickets/zeal"]),
        (|hub| add_an_override(hub, json!({"name": "other"})), "healthy", &[]),
        (|hub| add_an_override(hub, Value::Null), "waiting", &["2 clusters", "spec.placement", "kubectl annotate"]),
        (
            |hub| {
                make_external(hub);
                change_the_image(hub, A_MOMENT_AGO);
            },
            "waiting",
            &["no update run brings", "box-office"],
        ),
        (
            |hub| {
                make_external(hub);
                add_an_override(hub, json!({"name": "tickets"}));
            },
            "waiting",
            &["it takes an update run", "tickets/zeal"],
        ),
        (
            |hub| {
                let selection = of_kind(hub, "Selection");
                selection["objects"].as_array_mut().unwrap().remove(1);
                let kind =
                    json!({"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "tickets", "name": ""});
                selection["unread"] = json!([kind]);
            },
            "degraded",
            &["you may not read its objects of kind Deployment"],
        ),
        (stop_the_hub_agent, "degraded", &["hub agent is down"]),
        (|hub| of_kind(hub, "Dump")["isLeaderless"] = true.into(), "degraded", &["no fleet-workgen leads"]),
    ];
    let settled = settled();
    for (change, state, words) in cases {
        let mut objects = settled.clone();
        change(&mut objects);
        let text = cli_with(&["explain", "tickets", "-f", "-"], list(&objects)).expect(0).stdout;
        assert_has(&text, &[&[&*format!("tickets: {state}")], words].concat());
        assert!(!text.contains("is silent"), "{text}");
    }
}

#[test]
fn the_commands_take_the_controllers_settings_and_a_dump_carries_them() {
    let rig = Rig::start(&["--envelope-overrides=wrapper", "--leader-elect=true"]);
    let case = rig.case(Scope::Cluster);
    let patches = json!([{"op": "replace", "path": "/data/k", "value": "patched"}]);
    case.place_overridden(
        &config_map_override("on-entry-0", "c", patches),
        &[vec![envelope("wrap", &[config_map("c", "0")])]],
    );
    let mismatches =
        |ran: Ran| ran.json()["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "mismatched").count();
    let audit = |flags: &[&str]| mismatches(cli_on(&rig, &[&["audit", "-o", "json"], flags].concat()));
    assert_eq!((audit(&[]), audit(&["--envelope-overrides=entries"])), (0, 1));
    let dump = cli_on(&rig, &["dump"]).expect(0).stdout;
    assert_has(&dump, &["envelopeOverrides: wrapper"]);
    assert_eq!(mismatches(cli_with(&["audit", "-o", "json", "-f", "-"], dump)), 0);
}

#[test]
fn a_placements_dump_holds_no_other_teams_override_and_keeps_references_to_secrets() {
    let case = shared().case(Scope::Cluster);
    let named = |suffix: &str| format!("{}-{suffix}", case.name);
    let mut link = config_map(&named("link"), "0");
    link["spec"] = json!({"service": {"apiVersion": "v1", "kind": "Secret", "name": "common"}});
    let patches = json!([{"op": "replace", "path": "/spec/service/name", "value": "own"}]);
    case.hub.create(&config_map_override(&named("theirs-0"), &named("other"), patches.clone())).unwrap();
    case.place_overridden(&config_map_override(&named("ours-0"), &named("link"), patches), &[vec![link]]);
    let dump = cli_on(case.hub, &["dump", &case.name]).expect(0).stdout;
    assert!(dump.contains(&named("ours-0")) && !dump.contains(&named("theirs-0")), "{dump}");
    cli_with(&["audit", "-f", "-"], dump).expect(0);
}
