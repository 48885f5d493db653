//! Repositories as they really are.

use super::*;

/// Names and contents.
type Files<'a> = &'a [(&'a str, &'a str)];

fn folder(files: Files) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn preview_of(folder: &tempfile::TempDir, flags: &[&str]) -> Ran {
    cli(&[
        &[
            "preview",
            "-f",
            "examples/clusters.yaml",
            folder.path().to_str().unwrap(),
        ],
        flags,
    ]
    .concat())
}

#[test]
fn what_is_no_plain_manifest_is_skipped_with_one_warning() {
    let (web, fragment) = (
        deployment("web:1").to_string(),
        with(&deployment(""), "/spec", json!({"replicas": 5})).to_string(),
    );
    let hook = "{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}";
    let cases: [(Files, &str, &str); 7] = [
        (
            &[
                ("chart/Chart.yaml", "apiVersion: v2\nname: c"),
                ("chart/templates/a.yaml", "kind: {{ .x }"),
            ],
            "helm template",
            "chart/**",
        ),
        (
            &[
                ("prod/kustomization.yaml", "patches: [{path: z.yaml}]"),
                ("prod/z.yaml", &fragment),
            ],
            "kubectl kustomize",
            "prod/",
        ),
        (
            &[(
                "kind.yaml",
                "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster",
            )],
            "kind.yaml:1: skipped",
            "kind.yaml",
        ),
        (
            &[(
                "ci/azure.yaml",
                "name: a\nmetadata: {template: t}\n---\nb: 1",
            )],
            "azure.yaml:1: skipped",
            "azure.*",
        ),
        (
            &[(
                "skaffold.yaml",
                "{apiVersion: skaffold/v4, kind: Config, metadata: {name: a}}",
            )],
            "skipped",
            "*/skaffold.yaml",
        ),
        (
            &[("tsconfig.json", "{\"a\": 1 /* why */ \"b\"}")],
            "tsconfig.json:1: skipped",
            "*.json",
        ),
        (&[("hooks/job.yaml", hook)], "generateName", "hooks"),
    ];
    for (files, advice, glob) in cases {
        let folder = folder(&[files, &[("app.yaml", &web)]].concat());
        let ran = preview_of(&folder, &[]).expect(0);
        assert_eq!(
            (manifests(&ran), ran.stderr.matches("warning:").count()),
            (vec![deployment("web:1")], 1),
            "{ran:?}"
        );
        assert_has(&ran.stderr, &[advice]);
        preview_of(&folder, &["--fail-on-warning"]).expect(1);
        assert_eq!(
            preview_of(&folder, &["--fail-on-warning", "--exclude", glob])
                .expect(0)
                .stdout,
            ran.stdout
        );
    }
}

#[test]
fn a_broken_manifest_is_still_an_error_that_says_how_to_respell_it() {
    for (text, cause) in [
        ("kind: Deployment\nmetadata: {name: a}", "no apiVersion"),
        ("apiVersion: v1\nmetadata: {name: a}", "no kind"),
        (
            "apiVersion: v1\nkind: ConfigMap\nmetdata: {name: a}",
            "metadata",
        ),
        ("apiVersion: v1\nkind: ConfigMap\ndata: {", "invalid YAML"),
        ("kind: \"b\"# why", "put a space before the #"),
        ("kind: \"it\\'s\"", "without a backslash"),
        ("kind: [cat, -]", "lone dash in quotes"),
    ] {
        assert_has(
            &preview_of(&folder(&[("a.yaml", text)]), &[])
                .expect(2)
                .stderr,
            &["a.yaml:", cause],
        );
    }
}

#[test]
fn the_documented_job_runs() {
    let guide = std::fs::read_to_string(repository().join("docs/preview.md")).unwrap();
    let script = guide
        .split_once("```sh\n")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    let (clusters, placement) = (
        std::fs::read_to_string(repository().join("examples/clusters.yaml")).unwrap(),
        placement(None, whole_namespace(), json!({})),
    );
    let template =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {k: {{ .Values.k }} }}";
    let tree = folder(&[
        ("fleet/clusters.yaml", &clusters),
        (
            "fleet/placement.yaml",
            &list(&[placement, namespace("app")]),
        ),
        ("overlays/prod/kustomization.yaml", "resources: [web.yaml]"),
        ("overlays/prod/web.yaml", &deployment("web:1").to_string()),
        (
            "charts/app/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0}",
        ),
        ("charts/app/values.yaml", "k: old"),
        ("charts/app/templates/c.yaml", template),
    ]);
    let prepare = "git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm base; \
        git update-ref refs/remotes/origin/main HEAD; echo 'k: new' > charts/app/values.yaml";
    shell(
        shared(),
        &format!(
            "cd {0}; export TMPDIR={0}; {prepare}\n{script}",
            tree.path().display()
        ),
    )
    .expect(0);
    let comment = std::fs::read_to_string(tree.path().join("comment.md")).unwrap();
    assert_has(
        &comment,
        &["1 object changed", "ConfigMap app/c", "+  k: new"],
    );
}
