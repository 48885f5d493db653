//! The tutorial, command by command.

use std::sync::atomic::{AtomicBool, Ordering};

use workgen_testhub::playground::Playground;

use super::*;

/// Each command of the page's `console` blocks, with the output that is shown for it.
fn steps() -> Vec<(String, String)> {
    let page = std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let blocks = page
        .split("```console")
        .skip(1)
        .map(|block| block.split("```").next().unwrap());
    let steps = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    let split = |step: &str| {
        step.split_once('\n')
            .map_or((step.into(), String::new()), |(a, b)| (a.into(), b.into()))
    };
    steps.map(split).collect()
}

/// Whether the output has all that is shown, in that order. `...` stands for what the page leaves out.
fn shows(mut output: &str, shown: &str) -> bool {
    let pieces = shown
        .lines()
        .flat_map(|line| line.split("..."))
        .map(str::trim);
    pieces.filter(|piece| !piece.is_empty()).all(|piece| {
        output
            .split_once(piece)
            .map(|(_, rest)| output = rest)
            .is_some()
    })
}

/// Stops the stand-ins even if the test fails.
struct Ends<'a>(&'a AtomicBool);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let mut playground = Playground::start(binary()).unwrap();
    let environment = playground.environment.clone();
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _ends = Ends(&is_over);
        scope.spawn(|| playground.play(|| is_over.load(Ordering::Relaxed)));
        assert!(steps().len() > 10);
        for (command, shown) in steps() {
            let run = || {
                let script = format!(". {} && exec 2>&1 && {command}", environment.display());
                let mut shell = std::process::Command::new("sh");
                let ran = output_of(
                    shell
                        .args(["-c", &script])
                        .env("HOME", environment.parent().unwrap()),
                    b"",
                );
                ensure!(
                    shows(&ran.stdout, &shown),
                    "{command} printed:\n{}",
                    ran.stdout
                );
                ensure!(
                    ran.code == i32::from(shown.contains("error:")),
                    "{command}: {ran:?}"
                );
                Ok(())
            };
            // A reader takes longer to type a command than the stand-ins take to catch up.
            let only_looks =
                command.starts_with("fleet-workgen explain") || command.starts_with("kubectl get");
            if only_looks {
                wait_until(&command, run)
            } else {
                run()
            }
            .unwrap();
        }
    });
}
