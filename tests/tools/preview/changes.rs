//! `preview --base`.

use super::*;

fn compare(old: &[Value], new: &[Value], format: &str) -> Ran {
    let base = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&base, list(old)).unwrap();
    preview(new, &["-o", format, "--base", base.path().to_str().unwrap()])
}

fn placed(objects: &[Value]) -> Vec<Value> {
    [objects, &[namespace("app"), placement(None, whole_namespace(), json!({}))]].concat()
}

#[test]
fn the_same_change_is_shown_once_and_nothing_else_is() {
    let regional = set("/spec/template/spec/containers/0/command", json!(["${MEMBER-CLUSTER-NAME}"]));
    let kept = [config_map("kept", "v"), override_of("o", &deployment(""), regional)];
    let old = placed(&[&kept[..], &[deployment("web:1"), secret("b2xk"), config_map("gone", "v")]].concat());
    let new = placed(&[&kept[..], &[deployment("web:2"), secret("bmV3"), config_map("come", "v")]].concat());
    let text = compare(&old, &new, "text").expect(0).stdout;
    assert!(text.starts_with("placement p: 1 object added; 2 objects changed; 1 object removed\n"), "{text}");
    assert_has(&text, &["# placement p on canary, north, south\n", "(masked, changed)", "removed: ConfigMap app/gone"]);
    assert_eq!(text.matches("image: web:2").count(), 1, "{text}");
    for absent in ["kept", "b2xk", "bmV3", "- canary"] {
        assert!(!text.contains(absent), "{text}");
    }
    assert_eq!(compare(&new, &new, "text").expect(0).stdout, "No cluster gets a change.\n");
    let spelt_out = placed(&[with(&deployment("web:1"), "/spec/replicas", json!(1))]);
    assert_eq!(compare(&placed(&[deployment("web:1")]), &spelt_out, "json").json()["placements"], json!([]));
}

#[test]
fn what_destroys_data_comes_first() {
    let dangers = |old: &[Value], new: &[Value]| {
        assert!(compare(old, new, "text").expect(0).stdout.starts_with("DESTROYS DATA"));
        compare(old, new, "json").json()["dangers"].to_string()
    };
    let in_app = |api_version, kind| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "namespace": "app"}});
    let claim = dangers(&placed(&[in_app("v1", "PersistentVolumeClaim")]), &placed(&[]));
    assert_has(&claim, &["PersistentVolumeClaim app/a is removed"]);
    let widget = dangers(&placed(&[in_app("x.io/v1beta1", "Widget")]), &placed(&[in_app("x.io/v1", "Widget")]));
    assert_has(&widget, &["apiVersion changes from v1beta1 to v1"]);
    let grown =
        dangers(&placed(&[deployment("a:1")]), &placed(&[deployment("a:1"), config_map("big", &"x".repeat(818_900))]));
    assert_has(&grown, &["Deployment app/web is replaced under KubeFleet's layout", "from Work p-work to p-0"]);

    let on = |names| {
        [
            namespace("app"),
            placement(None, whole_namespace(), json!({"placementType": "PickFixed", "clusterNames": names})),
        ]
    };
    let (old, new) = (on(["canary", "north"]), on(["north", "south"]));
    assert_has(&dangers(&old, &new), &["loses placement p", "Namespace app is removed", r#"["canary"]"#]);
    let report = compare(&old, &new, "json").json()["placements"][0].take();
    assert_eq!((&report["gained"], &report["lost"]), (&json!(["south"]), &json!(["canary"])));
    assert_has(&dangers(&old, &old[..1]), &["loses placement p", r#"["canary","north"]"#]);
}

#[test]
fn a_failing_placement_removes_nothing_and_a_broken_base_fails_nothing() {
    let sound = placed(&[config_map("c", "v")]);
    let broken = [&sound[..], &[override_of("o", &config_map("c", ""), set("/absent/k", "v"))]].concat();
    let report = compare(&sound, &broken, "json").expect(1).json();
    assert_eq!((&report["passes"], &report["dangers"]), (&json!(false), &json!([])));
    assert_eq!(report["placements"][0]["groups"][0]["fails"], true);
    assert_eq!(report["diagnostics"][0]["line"], 1);
    assert_has(&compare(&broken, &sound, "text").expect(0).stderr, &["note: the base has errors"]);
}

#[test]
fn markdown_fits_a_comment_and_no_text_breaks_out() {
    let hostile = "```\n````\n</details>\n# owned\n";
    let mut new: Vec<_> = (0..300).map(|n| config_map(&format!("c{n}"), &hostile.repeat(30))).collect();
    new.push(with(&config_map("a`` <img src=x> @all\n# owned", "v"), "/`</details>`", json!(1)));
    for n in 0..20 {
        let selector = json!([{"group": "", "version": "v1", "kind": "ConfigMap"}]);
        new.push(with(&placement(Some("app"), selector, json!({})), "/metadata/name", json!(format!("p{n}"))));
    }
    let comment = compare(&[], &new, "markdown").expect(0).stdout;
    assert!((30_000..65_000).contains(&comment.len()), "{}", comment.len());
    assert_has(&comment, &["Left out for length", "<details><summary>"]);

    // What is left outside of code, by CommonMark's rule that a run of backticks is closed by one as long.
    let (mut prose, mut rest) = (String::new(), comment.as_str());
    while let Some(start) = rest.find('`') {
        let code = rest[start..].trim_start_matches('`');
        let ticks = &rest[start..rest.len() - code.len()];
        prose += &rest[..start];
        rest = &code[code.find(ticks).unwrap() + ticks.len()..];
    }
    prose += rest;
    assert!(!prose.contains("owned") && !prose.contains("<img") && !prose.contains("@all"), "{prose}");
    assert_eq!(prose.matches("<details>").count(), prose.matches("</details>").count());
}
