//! The Markdown, and `--ignore`.

use super::*;

/// A chart's release: CRDs that outgrow any comment, a version label on everything, and one workload.
fn release(version: &str) -> Vec<Value> {
    let mut objects: Vec<_> = (0..36)
        .map(|n| config_map(&format!("c{n}"), "same"))
        .collect();
    objects.push(deployment(&format!("web:{version}")));
    for n in 0..8 {
        let fields: serde_json::Map<_, _> = (0..150)
            .map(|f| {
                (
                    format!("f{f}"),
                    json!({"type": "string", "description": format!("Field {f} of {n}, as of {version}")}),
                )
            })
            .collect();
        let definition = crd("x.io", &format!("Kind{n}"), "Namespaced", "v1");
        objects.push(with(
            &definition,
            "/spec/versions/0/schema/openAPIV3Schema/properties",
            fields.into(),
        ));
    }
    objects
        .iter()
        .map(|object| {
            with(
                object,
                "/metadata/labels",
                json!({"app.kubernetes.io/version": format!("v{version}")}),
            )
        })
        .collect()
}

#[test]
fn an_upgrade_names_everything_and_spends_its_room_on_workloads_first() {
    let (old, new) = (
        [release("1"), vec![config_map("gone", "v")]].concat(),
        release("2"),
    );
    let comment = compare(&old, &new, "markdown").expect(0).stdout;
    let (names, diffs) = comment.split_once("<details>").unwrap();
    assert_has(
        names,
        &[
            "web:1 -> web:2 in Deployment app/web",
            "**Removed (1):** ` ConfigMap app/gone `",
            "**Changed (45):**",
        ],
    );
    new.iter().for_each(|object| {
        assert_has(
            names,
            &[&format!(
                "{} `",
                object["metadata"]["name"].as_str().unwrap()
            )],
        )
    });
    assert_eq!(
        diffs.matches("app.kubernetes.io/version: v2").count(),
        1,
        "{diffs}"
    );
    assert_has(
        diffs,
        &[
            "In 45 objects",
            "And 36 objects with only the repeated changes",
            "more lines are left out",
        ],
    );
    assert!(diffs.find("image: web:2").unwrap() < diffs.find("as of 2").unwrap());
    (0..8).for_each(|n| assert_has(diffs, &[&format!("Field 0 of {n}, as of 2")]));
    assert!(
        (60_000..65_000).contains(&comment.len()),
        "{}",
        comment.len()
    );
}

#[test]
fn what_is_ignored_leaves_the_diff_and_is_counted() {
    let flags = [
        "--ignore",
        "CustomResourceDefinition",
        "--ignore",
        "app.kubernetes.io/version",
    ];
    let text = compare_with(&release("1"), &release("2"), &flags)
        .expect(0)
        .stdout;
    assert_has(
        &text,
        &[
            "everything: 1 object changed\n",
            "image: web:2",
            "--ignore leaves out changes to 45 objects",
        ],
    );
    assert!(!text.contains("v2") && !text.contains("Kind0"), "{text}");
    let broken = with(&deployment("web:1"), "/spec/replicas", json!("two"));
    compare_with(
        &[deployment("web:1")],
        &[broken],
        &["--ignore", "Deployment"],
    )
    .expect(1);
    let hidden = compare_with(&[secret("b2xk")], &[secret("bmV3")], &["--ignore", "kind"])
        .expect(0)
        .stdout;
    assert!(
        hidden.contains("(masked, changed)") && !hidden.contains("bmV3"),
        "{hidden}"
    );
}

#[test]
fn markdown_fits_a_comment_and_no_text_breaks_out() {
    let hostile = "```\n````\n</details>\n# owned\n";
    let mut new: Vec<_> = (0..300)
        .map(|n| config_map(&format!("c{n}"), &hostile.repeat(30)))
        .collect();
    new.push(with(
        &config_map("a`` <img src=x> @all\n# owned", "v"),
        "/`</details>`",
        json!(1),
    ));
    for n in 0..20 {
        let selector = json!([{"group": "", "version": "v1", "kind": "ConfigMap"}]);
        new.push(with(
            &placement(Some("app"), selector, json!({})),
            "/metadata/name",
            json!(format!("p{n}")),
        ));
    }
    let comment = compare(&[], &new, "markdown").expect(0).stdout;
    assert!(
        (30_000..65_000).contains(&comment.len()),
        "{}",
        comment.len()
    );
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
    assert!(
        !prose.contains("owned") && !prose.contains("<img") && !prose.contains("@all"),
        "{prose}"
    );
    assert_eq!(
        prose.matches("<details>").count(),
        prose.matches("</details>").count()
    );
}
