use super::*;

#[test]
fn repair_asks_takes_one_cluster_at_a_time_and_never_goes_past_a_broken_one() {
    let rig = without_overrides();
    let (first, second) = (rig.case(Scope::Cluster), rig.case(Scope::Cluster));
    first.place_available(&parts(&["right"]));
    let bound = rig
        .create(&binding("", &second.name, &first.name, &second.name))
        .unwrap();
    rig.open_gate(&path_of(&bound)).unwrap();
    second.expect(IN_PROGRESS);
    for case in [&first, &second] {
        let edit = |work: &mut Value| {
            work["spec"]["workload"]["manifests"][0]["data"]["k"] = "edited".into()
        };
        rig.update(&path_of(&case.works()[0]), edit).unwrap();
        case.report(Report::Available);
        case.expect(AVAILABLE);
    }
    let (kubeconfig, name) = (rig.kubeconfig(User::Admin).unwrap(), first.name.clone());
    let repair = |more: &[&str], answer: &str| {
        cli_with(
            &[
                &[
                    "repair",
                    &name,
                    "--kubeconfig",
                    kubeconfig.to_str().unwrap(),
                ],
                more,
            ]
            .concat(),
            answer,
        )
    };
    let values = || [first.values(), second.values()].concat();
    assert_has(
        &repair(&["--dry-run"], "").expect(0).stdout,
        &[&first.name, &second.name, "-  k: edited", "+  k: right"],
    );
    assert_has(
        &repair(&[], "n\n").expect(1).stdout,
        &["Nothing was changed"],
    );
    assert_has(&repair(&[], "").expect(2).stderr, &["give --yes"]);
    assert_eq!(values(), ["edited", "edited"]);

    std::thread::scope(|scope| {
        let running = scope.spawn(|| repair(&[], "y\n"));
        eventually(values, ["right", "edited"]);
        first.report(Report::ApplyFailed);
        assert_has(
            &running.join().unwrap().expect(1).stdout,
            &["Stopped after 0 of 2", "apply failed"],
        );
    });
    assert_has(
        &repair(&["--yes"], "").expect(1).stdout,
        &["To go on regardless"],
    );
    assert_eq!(values(), ["right", "edited"]);

    first.report(Report::Available);
    first.expect(AVAILABLE);
    std::thread::scope(|scope| {
        let running = scope.spawn(|| repair(&["--yes"], ""));
        eventually(values, ["right", "right"]);
        second.report(Report::Available);
        running.join().unwrap().expect(0);
    });
    assert_has(
        &repair(&[], "").expect(0).stdout,
        &["No Work is mismatched"],
    );
}
