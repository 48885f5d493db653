use std::fs;

use crate::support::*;

#[test]
fn the_checked_in_crds_are_current() {
    let fresh = tempfile::tempdir().unwrap();
    cli(&["crds", "--output-dir", fresh.path().to_str().unwrap()]).expect(0);
    let files = |folder: &std::path::Path| {
        let mut files: Vec<_> = fs::read_dir(folder)
            .unwrap()
            .map(|file| file.unwrap().path())
            .collect();
        files.sort();
        files
            .iter()
            .map(|file| {
                (
                    file.file_name().unwrap().to_owned(),
                    fs::read_to_string(file).unwrap(),
                )
            })
            .collect::<Vec<_>>()
    };
    for folder in ["crds", "charts/fleet-workgen/files/crds"] {
        assert!(
            files(&repository().join(folder)) == files(fresh.path()),
            "{folder} is stale: run `just crds`"
        );
    }
}

#[test]
fn kubectl_installs_them_and_shows_the_conditions() {
    let hub = start_hub(Crds::Given(Vec::new()));
    let kubectl = |arguments: &[&str], input: &str| {
        output_of(
            hub.command("kubectl").unwrap().args(arguments),
            input.as_bytes(),
        )
    };
    kubectl(&["apply", "-f", "-"], &cli(&["crds"]).stdout).expect(0);
    eventually(
        || {
            kubectl(
                &[
                    "get",
                    "crb,rb,crs,cluster,works,clusterresourceoverridesnapshots",
                ],
                "",
            )
            .code
        },
        0,
    );

    let rig = Rig::on(hub, &[]);
    let case = rig.case(Scope::Cluster);
    case.publish(0, &parts(&["a"]));
    case.bind(json!({"applyStrategy": {"type": "ReportDiff"}}));
    case.expect(DIFF_IN_PROGRESS);
    let table = output_of(rig.command("kubectl").unwrap().args(["get", "crb"]), b"").stdout;
    let words: Vec<Vec<_>> = table
        .lines()
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(
        words[0][2..7],
        [
            "OVERRIDDEN",
            "WORKSYNCHRONIZED",
            "APPLIED",
            "AVAILABLE",
            "DIFFREPORTED"
        ]
    );
    assert_eq!(words[1][2..5], ["True", "True", "False"]);
}
