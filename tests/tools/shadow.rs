use super::*;

#[test]
fn it_reports_what_lasts_and_not_another_generators_work_in_flight() {
    let mut rig = Rig::start(&[]);
    let shadow = Generator::start(
        &rig,
        &rig.kubeconfig(User::Generator).unwrap(),
        &[
            "--shadow",
            "--leader-elect=true",
            "--shadow-grace-seconds=10",
        ],
    );
    let (busy, neglected) = (
        Case::on(&rig.hub, Scope::Cluster),
        Case::on(&rig.hub, Scope::Namespaced),
    );
    busy.place_available(&parts(&["a", "b"]));
    busy.roll_out(1, &parts(&["c"]));
    busy.expect(IN_PROGRESS);

    rig.generator.process.kill();
    neglected.publish(0, &parts(&["a"]));
    neglected.bind(json!({}));
    let findings =
        |kind: &str| shadow.metric(&format!("workgen_shadow_findings{{finding=\"{kind}"));
    eventually(
        || [findings("missing"), findings("status"), findings("")],
        [1.0, 1.0, 2.0],
    );
    let log = shadow.process.log();
    assert!(
        log.contains(&neglected.name) && !log.contains(&busy.name),
        "{log}"
    );
    assert!(
        !rig.requests(&neglected.name)
            .unwrap()
            .iter()
            .any(Request::is_write)
    );
    let on_leases = rig.requests("/leases").unwrap();
    assert_eq!(
        on_leases
            .iter()
            .filter(|request| request.is_write())
            .count(),
        1,
        "only the writer publishes its settings"
    );

    rig.generator = Generator::start(&rig.hub, &rig.proxy.kubeconfig, &[]);
    eventually(|| findings(""), 0.0);
}
