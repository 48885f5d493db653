//! What `-f` takes.

use super::*;

fn example() -> String {
    let files = ["clusters", "hub/revision-0", "hub/override", "hub/bindings"];
    files
        .map(|file| {
            std::fs::read_to_string(repository().join(format!("examples/{file}.yaml"))).unwrap()
        })
        .join("---\n")
}

fn render(input: impl AsRef<[u8]>) -> Ran {
    cli_with(&["render", "-f", "-", "-o", "json"], input)
}

#[test]
fn every_way_of_saving_gives_the_same() {
    let text = example().replace("box-office:1.0", "büro:1.0");
    let expected = render(&text).expect(0).stdout;
    assert_has(&expected, &["büro"]);
    let objects: Vec<Value> = serde_saphyr::from_str_multiple(&text).unwrap();
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let forms: [(&str, Vec<u8>); 10] = [
        (
            "whole numbers with a point",
            list(&objects)
                .replace("Generation\":1", "Generation\":1.0")
                .into(),
        ),
        ("BOM", format!("\u{feff}{text}").into()),
        (
            "a BOM in each joined file",
            text.replace("---\n", "---\n\u{feff}").into(),
        ),
        ("CRLF", crlf.clone().into()),
        (
            "UTF-16LE",
            utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        ),
        (
            "UTF-16BE",
            utf16(&format!("\u{feff}{text}"), u16::to_be_bytes),
        ),
        (
            "empty documents",
            format!("---\n# nothing\n---\n{text}---\n...\n").into(),
        ),
        ("a List", list(&objects).into()),
        (
            "a List in a List",
            list(&[serde_json::from_str(&list(&objects)).unwrap()]).into(),
        ),
        (
            "JSON objects in a row",
            objects
                .iter()
                .map(|object| format!("{object:#}\n"))
                .collect::<String>()
                .into(),
        ),
    ];
    for (form, bytes) in forms {
        assert_eq!(render(bytes).expect(0).stdout, expected, "{form}");
    }
}

#[test]
fn scalars_anchors_and_merges_are_read_as_kubectl_reads_them() {
    let manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: odd}\nx:\n  \
        booleans: [yes, No, on, OFF, y, n, True, tRue, 'yes', !!str no]\n  \
        numbers: [010, 0o10, 0x1F, 0b11, 1_000, +1, -0, 08, 1.0, .5, 1e3, 1.e2, 9223372036854775807, !!int '7']\n  \
        texts: [1:30, 2026-01-02, 1.2.3, 0x, -x, +, ., 1e, inf, -inf, ~x, \"0.10\", !!binary aGk=, '=', '<<', '010', '1_000', '1e3']\n  \
        nulls: [~, null, NULL, 'null']\n  keys: {1: a, on: b, 1.5: c}\n  \
        base: &base {a: 1, b: 2}\n  merged: {a: 0, <<: [*base, {b: 3, c: 4}], c: 5}\n  block: |\n    one\n     two\n";
    let by_kubectl = |text: &str| {
        let mut kubectl = shared().command("kubectl").unwrap();
        output_of(
            kubectl.args(["label", "--local", "-f", "-", "-ojson", "a=b"]),
            text.as_bytes(),
        )
        .expect(0)
        .json()["x"]
            .take()
    };
    let previewed = cli_with(
        &["preview", "-f", "examples/clusters.yaml", "-"],
        manifest.replace("apiVersion: v1", "apiVersion: x.io/v1"),
    );
    assert_eq!(
        by_kubectl(&previewed.expect(0).stdout),
        by_kubectl(manifest)
    );
}

#[test]
fn errors_name_file_line_and_cause() {
    let cluster = "apiVersion: cluster.kubernetes-fleet.io/v1\nkind: MemberCluster\nmetadata: {name: a, labels: {zone: 1}}\n";
    for (input, parts) in [
        (
            b"a: 1\n---\nb: [\n".to_vec(),
            &["(standard input):", "invalid YAML"][..],
        ),
        (
            b"{\"a\": 1,\n\"b\" 2}".to_vec(),
            &["(standard input):2", "invalid JSON"],
        ),
        (
            b"\n\nkind: Work\n".to_vec(),
            &["(standard input):3", "no apiVersion"],
        ),
        (
            b"a\0:\0 \0b\0".to_vec(),
            &["(standard input):1", "save the file as UTF-8"],
        ),
        (
            b"a: 1\nb: \xe9\n".to_vec(),
            &["(standard input):2", "not UTF-8"],
        ),
        (
            format!("# one\n{cluster}").into(),
            &[
                "(standard input):2",
                "MemberCluster a",
                "metadata.labels.zone: expected a string",
            ],
        ),
        (
            b"apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A}\n- {kind: B}\n"
                .to_vec(),
            &["(standard input):5"],
        ),
        (Vec::new(), &["holds no binding"]),
    ] {
        assert_has(&render(input).expect(2).stderr, parts);
    }
    assert_has(
        &cli(&["audit", "-f", "absent.yaml"]).expect(2).stderr,
        &["can't read absent.yaml"],
    );
}

#[test]
fn oversized_and_deeply_nested_input_is_refused() {
    let bomb: String = (1..12)
        .map(|n| {
            format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 10].join(",")
            )
        })
        .collect();
    assert_has(
        &render(format!("a0: &a0 x\n{bomb}")).expect(2).stderr,
        &["aliases expand"],
    );
    for deep in [
        "[".repeat(100_000),
        format!("{}1{}", "{\"a\":".repeat(121), "}".repeat(121)),
        "- ".repeat(100_000),
    ] {
        assert_has(
            &render(deep).expect(2).stderr,
            &["nested more than 120 levels"],
        );
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    assert_has(
        &cli(&["render", "-f", file.path().to_str().unwrap()])
            .expect(2)
            .stderr,
        &["the limit is 128 MiB"],
    );
}

#[test]
fn a_folder_may_hold_other_tools_files() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join(".git")).unwrap();
    for (name, text) in [
        ("all.YML", &*example()),
        ("values.yaml", "replicas: 1"),
        ("notes.txt", "["),
        (".git/x.yaml", "["),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let ran = cli(&[
        "render",
        "-f",
        folder.path().to_str().unwrap(),
        "-o",
        "json",
    ])
    .expect(0);
    assert_eq!(ran.stdout, render(example()).stdout);
    assert_has(&ran.stderr, &["values.yaml:1: skipped"]);
}

#[test]
fn what_a_hub_would_refuse_or_ignore_is_never_taken_silently() {
    assert_has(
        &render(example().replace("state: Bound", "state: BOUND"))
            .expect(0)
            .stderr,
        &["spec.state \"BOUND\""],
    );
    assert_has(
        &render(example().replace("tier: canary", "tier: 'canary '"))
            .expect(2)
            .stderr,
        &["the label \"tier\""],
    );
    let app = std::fs::read_to_string(repository().join("examples/git/app.yaml")).unwrap();
    let preview = |app: &str| {
        cli_with(
            &[
                "preview",
                "-f",
                "examples/clusters.yaml",
                "examples/git/placement.yaml",
                "-",
            ],
            app,
        )
    };
    assert_has(
        &preview(&app.replacen("tickets", "Tickets", 1))
            .expect(2)
            .stderr,
        &["not a valid name"],
    );
    assert_has(
        &preview(&app.replacen("tickets", "other", 1))
            .expect(0)
            .stderr,
        &["Namespace tickets is not in the input"],
    );
    assert_has(
        &preview("").expect(0).stderr,
        &["(standard input) is empty"],
    );
}

#[test]
fn what_would_take_too_much_memory_is_refused() {
    let head =
        |name: &str| format!("apiVersion: x.io/v1\nkind: Widget\nmetadata: {{name: {name}}}\n");
    let aliases = |name: &str, levels: usize| {
        let level = |n: usize| {
            format!(
                "l{n}: &l{n} [{}]\n",
                vec![format!("*l{}", n - 1); 10].join(", ")
            )
        };
        head(name) + "l0: &l0 {a: {b: 1}}\n" + &(1..=levels).map(level).collect::<String>()
    };
    let preview = |path: &str, input: &str| {
        cli_with(&["preview", "-f", "examples/clusters.yaml", path], input)
    };
    assert_has(
        &preview("-", &aliases("w", 9)).expect(2).stderr,
        &["aliases expand too far", "192 MiB"],
    );

    let folder = tempfile::tempdir().unwrap();
    for name in (0..60).map(|n| format!("w{n}")) {
        std::fs::write(
            folder.path().join(format!("{name}.yaml")),
            aliases(&name, 3),
        )
        .unwrap();
    }
    preview("-", &aliases("w", 3)).expect(0);
    assert_has(
        &preview(folder.path().to_str().unwrap(), "")
            .expect(2)
            .stderr,
        &["aliases expand too far"],
    );

    for field in ["spec", "items"] {
        let maps = vec![r#"{"a":1}"#; 260_000].join(",");
        let json = format!(
            r#"{{"apiVersion":"x.io/v1","kind":"Widget","metadata":{{"name":"w"}},"{field}":[{maps}]}}"#
        );
        assert_has(
            &preview("-", &json).expect(2).stderr,
            &["this object is too large"],
        );
    }
    let yaml = head("w") + "spec:\n" + &"- a: 1\n".repeat(260_000);
    assert_has(
        &preview("-", &yaml).expect(2).stderr,
        &["this object is too large"],
    );
}
