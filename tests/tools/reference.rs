//! The reference of flags and values is made from the binary and the chart, so that it can't drift.

use super::*;

const COMMANDS_HEADING: &str = "Commands:\n";

fn reference() -> String {
    let mut page = String::from(
        "# Flags and values\n\nThis page is made from `--help` and the chart by `just reference`. \
         [Commands](commands.md) says how they work together.\n",
    );
    let help = cli(&["--help"]).expect(0).stdout;
    let listed = help
        .split_once(COMMANDS_HEADING)
        .unwrap()
        .1
        .lines()
        .map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|command| *command != "help") {
        page += &format!(
            "\n## {command}\n\n```text\n{}```\n",
            cli(&[command, "-h"]).expect(0).stdout
        );
    }
    let values =
        std::fs::read_to_string(repository().join("charts/fleet-workgen/values.yaml")).unwrap();
    page + &format!("\n## Chart values\n\n```yaml\n{values}```\n")
}

#[test]
fn the_reference_is_current() {
    let path = repository().join("docs/reference.md");
    let wanted = reference();
    if std::env::var_os("WORKGEN_WRITE_REFERENCE").is_some() {
        std::fs::write(&path, &wanted).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == wanted,
        "docs/reference.md is out of date: run `just reference`"
    );
}
