use std::{path::Path, process::Command};

use super::*;

/// Cargo builds no other package's binary for a test, so the first test that needs it does.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| build_product().unwrap());
    &BINARY
}

pub fn readiness(port: u16) -> Result<()> {
    let (code, body) = http_get(port, "/readyz")?;
    ensure!(code == 200, "{body}");
    Ok(())
}

pub struct Generator {
    pub process: Process,
    /// Serves metrics and probes.
    pub port: u16,
}

impl Generator {
    /// Returns once it is ready. It takes no Lease unless a flag says so.
    pub fn start(hub: &Hub, kubeconfig: &Path, flags: &[&str]) -> Self {
        let mut generator = Self::spawn(hub, kubeconfig, flags);
        generator.wait_ready();
        generator
    }

    pub fn spawn(hub: &Hub, kubeconfig: &Path, flags: &[&str]) -> Self {
        let port = free_port().unwrap();
        let mut arguments = vec!["run".to_owned(), "--qps=0".into()];
        arguments.extend(
            ["metrics", "health-probe"]
                .map(|what| format!("--{what}-bind-address=127.0.0.1:{port}")),
        );
        arguments.extend(
            (!flags.contains(&"--leader-elect=true")).then(|| "--leader-elect=false".into()),
        );
        arguments.extend(flags.iter().map(ToString::to_string));
        Self::with_arguments(hub, kubeconfig, &arguments, port)
    }

    pub fn with_arguments(hub: &Hub, kubeconfig: &Path, arguments: &[String], port: u16) -> Self {
        let mut command = Command::new(binary());
        command
            .args(arguments)
            .env_clear()
            .env("KUBECONFIG", kubeconfig);
        Self {
            process: Process::start(
                &mut command,
                &hub.folder().join(format!("{}.log", unique_name())),
            )
            .unwrap(),
            port,
        }
    }

    pub fn wait_ready(&mut self) {
        let port = self.port;
        self.process
            .wait_for("readiness", || readiness(port))
            .unwrap();
    }

    pub fn metrics(&self) -> String {
        http_get(self.port, "/metrics").unwrap().1
    }

    /// How many requests of this verb it has sent for a kind. Such a series appears only with its first request.
    pub fn requests(&self, verb: &str, kind: &str) -> f64 {
        let (metrics, name) = (self.metrics(), "workgen_api_requests_total{");
        let series = format!("{name}verb=\"{verb}\",kind=\"{kind}\"");
        assert!(sum(&metrics, name) > 0.0);
        if metrics.contains(&series) {
            sum(&metrics, &series)
        } else {
            0.0
        }
    }

    /// The sum of the series that start so. There must be one.
    #[track_caller]
    pub fn metric(&self, prefix: &str) -> f64 {
        sum(&self.metrics(), prefix)
    }

    pub fn is_idle(&self) -> Result<bool> {
        let (_, metrics) = http_get(self.port, "/metrics")?;
        Ok(sum(&metrics, "workgen_queue_depth") + sum(&metrics, "workgen_passes_running") == 0.0)
    }

    pub fn is_leader(&self) -> bool {
        self.metric("workgen_leader") == 1.0
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(text, || {
            self.process
                .log()
                .contains(text)
                .then_some(())
                .with_context(|| self.process.log_tail())
        })
        .unwrap();
    }
}

#[track_caller]
pub fn sum(metrics: &str, prefix: &str) -> f64 {
    let mut series = metrics
        .lines()
        .filter(|line| line.starts_with(prefix))
        .peekable();
    assert!(series.peek().is_some(), "there is no series {prefix}");
    series
        .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
        .sum()
}

/// Starts a generator again and again, and kills each after one write of a Work, whose reply it never gets. Returns how
/// many there were once `is_done`, which is asked all the time.
pub fn crash_after_each_write(
    hub: &Hub,
    flags: &[&str],
    mut is_done: impl FnMut() -> bool,
) -> usize {
    let proxy = Proxy::start(hub).unwrap();
    let on_writes = |fault| Rule::new("POST PUT DELETE", &["/works"], fault);
    let mut crashes = 0;
    loop {
        let first = proxy.add(on_writes(Fault::LoseReply).times(1));
        let _others = proxy.add(on_writes(Fault::Cut));
        let mut generator = Generator::start(hub, &proxy.kubeconfig, flags);
        let has_written = || {
            let is_lost = |line: &str| line.contains(r#"kind="Work",code="0""#);
            ensure!(
                generator.metrics().lines().any(is_lost) || first.hits().is_empty() && is_done()
            );
            Ok(!first.hits().is_empty())
        };
        if !wait_until("a write, or the end", has_written).unwrap() {
            return crashes;
        }
        generator.process.kill();
        crashes += 1;
    }
}
