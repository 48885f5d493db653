//! Child processes that never outlive us.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, ensure};

use crate::wait_until;

/// A shell that runs a command if we end without dismissing it: after a panic, Ctrl-C or SIGKILL, and for statics.
pub(crate) struct Reaper(Child);

impl Reaper {
    pub fn new(command: &str, argument: impl AsRef<std::ffi::OsStr>) -> Result<Self> {
        let mut shell = Command::new("sh");
        shell
            .arg("-c")
            .arg(format!("read _ || {{ {command}; }}"))
            .arg("reaper")
            .arg(argument)
            .process_group(0);
        Ok(Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
        ))
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        let _ = self.0.stdin.take().map(|mut stdin| stdin.write_all(b"\n"));
        let _ = self.0.wait();
    }
}

pub struct Process {
    child: Child,
    log: PathBuf,
    reaper: Option<Reaper>,
}

impl Process {
    /// Its output is appended to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .process_group(0)
            .spawn();
        let child = child.with_context(|| format!("can't start {:?}", command.get_program()))?;
        let reaper = Some(Reaper::new("kill -9 \"$1\"", child.id().to_string())?);
        Ok(Self {
            child,
            log: log.into(),
            reaper,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn log_tail(&self) -> String {
        let log = self.log();
        log[log.ceil_char_boundary(log.len().saturating_sub(4000))..].into()
    }

    pub fn signal(&mut self, name: &str) -> Result<()> {
        ensure!(
            self.exited()?.is_none(),
            "the process has ended:\n{}",
            self.log_tail()
        );
        let sent = Command::new("sh")
            .arg("-c")
            .arg(format!("kill -{name} {}", self.id()))
            .status()?;
        ensure!(sent.success(), "can't send {name}");
        Ok(())
    }

    pub fn exited(&mut self) -> Result<Option<ExitStatus>> {
        let status = self.child.try_wait()?;
        // Its id may now go to another process.
        self.reaper.take_if(|_| status.is_some());
        Ok(status)
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        wait_until("a process to end", || {
            self.exited()?.context("it still runs")
        })
    }

    /// Waits for `probe`, but not for a process that has died.
    pub fn wait_for<T>(&mut self, what: &str, mut probe: impl FnMut() -> Result<T>) -> Result<T> {
        let result = wait_until(what, || match self.exited()? {
            Some(status) => Ok(Err(anyhow::anyhow!(
                "the process ended ({status}) before {what}"
            ))),
            None => probe().map(Ok),
        });
        result.flatten().with_context(|| self.log_tail())
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.reaper = None;
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A free loopback port below the range of outgoing connections, one of which might otherwise take it first.
pub fn free_port() -> Result<u16> {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..20_000)));
    let candidates =
        (0..1000).map(|_| 10_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 20_000) as u16);
    candidates
        .into_iter()
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .context("no port is free")
}

/// A plain GET on loopback: status and body.
pub fn http_get(port: u16, path: &str) -> Result<(u16, String)> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").context("no HTTP reply")?;
    Ok((
        head.split(' ').nth(1).context("no status")?.parse()?,
        body.into(),
    ))
}
