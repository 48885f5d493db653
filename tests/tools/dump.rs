//! The settings that the commands take from the controller, and what a dump carries.

use super::*;

#[test]
fn the_commands_take_the_controllers_settings_and_a_dump_carries_them() {
    let rig = Rig::start(&["--envelope-overrides=wrapper", "--leader-elect=true"]);
    let case = rig.case(Scope::Cluster);
    let patches = json!([{"op": "replace", "path": "/data/k", "value": "patched"}]);
    case.place_overridden(
        &config_map_override("on-entry-0", "c", patches),
        &[vec![envelope("wrap", &[config_map("c", "0")])]],
    );
    let mismatches = |ran: Ran| {
        ran.json()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["kind"] == "mismatched")
            .count()
    };
    let audit =
        |flags: &[&str]| mismatches(cli_on(&rig, &[&["audit", "-o", "json"], flags].concat()));
    assert_eq!(
        (audit(&[]), audit(&["--envelope-overrides=entries"])),
        (0, 1)
    );
    let dump = cli_on(&rig, &["dump"]).expect(0).stdout;
    assert_has(&dump, &["envelopeOverrides: wrapper"]);
    assert_eq!(
        mismatches(cli_with(&["audit", "-o", "json", "-f", "-"], dump)),
        0
    );
}

#[test]
fn a_placements_dump_holds_no_other_teams_override_and_keeps_references_to_secrets() {
    let case = shared().case(Scope::Cluster);
    let named = |suffix: &str| format!("{}-{suffix}", case.name);
    let mut link = config_map(&named("link"), "0");
    link["spec"] = json!({"service": {"apiVersion": "v1", "kind": "Secret", "name": "common"}});
    let patches = json!([{"op": "replace", "path": "/spec/service/name", "value": "own"}]);
    case.hub
        .create(&config_map_override(
            &named("theirs-0"),
            &named("other"),
            patches.clone(),
        ))
        .unwrap();
    case.place_overridden(
        &config_map_override(&named("ours-0"), &named("link"), patches),
        &[vec![link]],
    );
    let dump = cli_on(case.hub, &["dump", &case.name]).expect(0).stdout;
    assert!(
        dump.contains(&named("ours-0")) && !dump.contains(&named("theirs-0")),
        "{dump}"
    );
    cli_with(&["audit", "-f", "-"], dump).expect(0);
}
