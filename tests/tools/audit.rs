use super::*;

/// A binding with a Work for a Secret and a claim and one for an envelope, as the controller left them.
fn settled() -> Vec<Value> {
    let case = shared().case(Scope::Cluster);
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "app"}});
    let snapshots = case.place(&[vec![secret("b2xk"), claim, envelope("wrap", &[])]]);
    [
        vec![case.binding()],
        case.works(),
        snapshots,
        vec![member_cluster(&case.name, json!({}))],
    ]
    .concat()
}

const BINDING: usize = 0;
const WORK: usize = 1;
const ENVELOPE_WORK: usize = 2;
const SNAPSHOT: usize = 3;

fn audit(objects: &[Value], change: impl FnOnce(&mut Vec<Value>)) -> Value {
    audit_with(&[], objects, change)
}

fn audit_with(flags: &[&str], objects: &[Value], change: impl FnOnce(&mut Vec<Value>)) -> Value {
    let mut objects = objects.to_vec();
    change(&mut objects);
    let ran = cli_with(
        &[&["audit", "--diff", "-o", "json"], flags, &["-f", "-"]].concat(),
        list(&objects),
    );
    let report = ran.json();
    ran.expect((report["findings"] != json!([])).into());
    report
}

fn kinds(report: &Value) -> Vec<&str> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn wording_time_and_progress_are_no_finding() {
    let report = audit(&settled(), |objects| {
        let conditions = &mut objects[BINDING]["status"]["conditions"];
        (
            conditions[1]["message"],
            conditions[2]["lastTransitionTime"],
        ) = ("other words".into(), EPOCH.into());
        conditions[3]["reason"] = "NotAllWorkHaveBeenApplied".into();
    });
    assert_eq!(
        (kinds(&report), &report["takeover"]["rewordStatuses"]),
        (vec![], &json!(1))
    );
}

#[test]
fn each_kind_of_difference_is_found() {
    let hub = settled();
    let missing = audit(&hub, |objects| drop(objects.remove(WORK)));
    assert_eq!(
        (kinds(&missing), &missing["takeover"]["createWorks"]),
        (vec!["missing"], &json!(1))
    );
    let stale = audit(&hub, |objects| {
        objects[WORK]["metadata"]["labels"][keys::STAMP_INDEX] = "9".into()
    });
    assert_eq!(
        (kinds(&stale), &stale["takeover"]["updateWorks"]),
        (vec!["stale"], &json!(1))
    );

    let mismatched = audit(&hub, |objects| {
        objects[WORK]["spec"]["workload"]["manifests"][0] = secret("bmV3")
    });
    assert_eq!(kinds(&mismatched), ["mismatched"]);
    let shown = mismatched.to_string();
    assert!(
        shown.contains("(masked, changed)") && !shown.contains("bmV3") && !shown.contains("b2xk"),
        "{shown}"
    );

    let copy = |objects: &mut Vec<Value>, of: usize| {
        objects.push(objects[of].clone());
        objects.last_mut().unwrap()["metadata"]["name"] = "copy".into();
    };
    assert_eq!(
        kinds(&audit(&hub, |objects| copy(objects, ENVELOPE_WORK))),
        ["duplicated", "status"]
    );
    let unwanted = audit(&hub, |objects| copy(objects, WORK));
    assert_eq!(
        (kinds(&unwanted), &unwanted["takeover"]["deleteWorks"]),
        (vec!["orphaned"], &json!(1))
    );
    let ownerless = audit(&hub, |objects| drop(objects.remove(BINDING)));
    assert_eq!(
        (kinds(&ownerless), &ownerless["takeover"]["deleteWorks"]),
        (vec!["orphaned"; 2], &json!(0))
    );

    let boasting = condition("Applied", "True", "AllWorkHaveBeenApplied", &json!(1));
    assert_eq!(
        kinds(&audit(&hub, |objects| set_condition(
            &mut objects[BINDING],
            boasting
        ))),
        ["status"]
    );
}

#[test]
fn the_text_sets_its_summary_apart_from_the_findings() {
    let mut objects = settled();
    objects.remove(WORK);
    let text = cli_with(&["audit", "-f", "-"], list(&objects))
        .expect(1)
        .stdout;
    assert!(text.starts_with("missing: Work "), "{text}");
    assert_has(
        &text,
        &[
            "\n\nChecked 1 binding and 1 Work: 1 finding.\n",
            "1 created, 0 updated, 0 deleted",
        ],
    );
}

#[test]
fn a_move_in_a_newer_or_pending_revision_is_found() {
    let mut hub = settled();
    let placement = hub[BINDING]["metadata"]["name"]
        .as_str()
        .unwrap()
        .to_owned();
    let claim = hub[SNAPSHOT]["spec"]["selectedResources"][1].clone();
    hub.extend(revision("", &placement, 1, &[vec![], vec![claim]]));
    assert_eq!(
        kinds(&audit(&hub, |_| ())),
        [""; 0],
        "the stable layout leaves it where it is"
    );
    let audit = |objects: &[Value], change: &dyn Fn(&mut Vec<Value>)| {
        audit_with(&["--layout=kubefleet"], objects, change)
    };
    let newer = audit(&hub, &|_| ());
    assert_eq!(kinds(&newer), ["move"]);
    assert_has(
        newer["findings"][0]["detail"].as_str().unwrap(),
        &["-1-snapshot", "PersistentVolumeClaim app/data"],
    );
    let pending = audit(&hub, &|objects| {
        objects[BINDING]["spec"]["resourceSnapshotName"] = master_name(&placement, 1).into();
        objects[BINDING]["metadata"]["generation"] = 2.into();
    });
    assert_eq!(pending["findings"], newer["findings"]);
}
