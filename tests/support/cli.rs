use std::{
    io::Write,
    process::{Command, Stdio},
};

use super::*;

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn expect(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn output_of(command: &mut Command, input: &[u8]) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // A command that refuses its input may not read it all.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    output.into()
}

/// Runs the binary in the checkout, with no way to find any hub but one that the arguments name.
pub fn cli_with(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    let mut command = Command::new(binary());
    output_of(
        command
            .args(arguments)
            .current_dir(repository())
            .env_clear()
            .env("KUBECONFIG", "/dev/null"),
        input.as_ref(),
    )
}

pub fn cli(arguments: &[&str]) -> Ran {
    cli_with(arguments, "")
}

pub fn cli_on(hub: &Hub, arguments: &[&str]) -> Ran {
    let kubeconfig = hub.kubeconfig(User::Admin).unwrap();
    cli(&[arguments, &["--kubeconfig", kubeconfig.to_str().unwrap()]].concat())
}

/// The commands in the code blocks of one section of the docs.
pub fn documented_in(file: &str, heading: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join(file))
        .unwrap()
        .replace("\\\n", "");
    let section = text
        .split_once(&format!("# {heading}\n"))
        .unwrap()
        .1
        .split("\n## ")
        .next()
        .unwrap();
    let blocks = section
        .split("```sh\n")
        .skip(1)
        .map(|block| block.split("```").next().unwrap());
    let commands: Vec<_> = blocks.flat_map(str::lines).map(String::from).collect();
    assert!(!commands.is_empty(), "{heading} has no commands");
    commands
}

pub fn shell(hub: &Hub, line: &str) -> Ran {
    output_of(&mut shell_command(hub, line), b"")
}

/// A command line as a person would paste it, with kubectl, helm and the binary on the path and aimed at the hub.
pub fn shell_command(hub: &Hub, line: &str) -> Command {
    let (kubectl, helm) = (tool("kubectl").unwrap(), tool("helm").unwrap());
    let folders = [binary(), &kubectl, &helm].map(|program| program.parent().unwrap());
    let path = std::env::join_paths(
        folders
            .into_iter()
            .chain(["/usr/bin", "/bin"].map(std::path::Path::new)),
    )
    .unwrap();
    let mut command = Command::new("sh");
    command
        .args(["-ec", line])
        .current_dir(repository())
        .env_clear()
        .env("PATH", path)
        .env("HOME", hub.folder());
    command.env("KUBECONFIG", hub.kubeconfig(User::Admin).unwrap());
    command
}
