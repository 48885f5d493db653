//! How this program was called, for the commands that it suggests.

use std::path::Path;

use workgen_inspect::words::command::quoted;

/// `kubectl workgen` when it is installed as the plugin `kubectl-workgen`.
pub fn program() -> String {
    let path = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&path)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    name.strip_prefix("kubectl-")
        .map_or("fleet-workgen".into(), |plugin| {
            format!("kubectl {}", plugin.replace('-', " ").replace('_', "-"))
        })
}

/// The same command line, with the same hub or dump, less the flags of `--wait`.
pub fn without_waiting() -> String {
    let (mut words, mut arguments) = (vec![program()], std::env::args_os().skip(1));
    while let Some(argument) = arguments.next() {
        let argument = argument.to_string_lossy();
        match argument
            .split_once('=')
            .map_or((&*argument, false), |(flag, _)| (flag, true))
        {
            ("--timeout" | "--after-revision" | "--until", false) => drop(arguments.next()),
            ("--wait" | "--timeout" | "--after-revision" | "--until", _) => {}
            _ => words.push(quoted(&argument)),
        }
    }
    words.join(" ")
}
