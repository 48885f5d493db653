//! A real etcd and kube-apiserver on loopback, a stand-in member and a fault proxy. Never shipped.
//!
//! Calls block, so that tests read top to bottom. The few that are async run on [`runtime`].

mod audit;
mod client;
mod etcd;
mod hub;
pub mod hub_agent;
pub mod kubefleet;
mod kubelet;
pub mod member;
pub mod network;
pub mod objects;
pub mod playground;
mod pod_network;
mod pool;
mod process;
mod proxy;
mod tools;

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use audit::Request;
pub use client::{Client, Reply, collection_path, object_path, path_of};
pub use hub::{Crds, FRUGAL_GO, Hub, HubOptions, User, read_documents};
pub use kubelet::{Kubelet, Pod, ready_status};
pub use pool::HubPool;
pub use process::{Process, free_port, http_get};
pub use proxy::{Fault, Proxy, Rule, RuleHandle};
pub use tools::{Versions, tool, tool_of};

pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap_or_else(|error| {
                eprintln!("can't start a runtime: {error}");
                std::process::exit(2)
            })
    });
    &RUNTIME
}

/// The root of the checkout.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .map(Path::to_path_buf)
        .unwrap_or_default()
}

/// Polls until `probe` succeeds, and otherwise fails with what it last said.
pub fn wait_until<T>(
    what: &str,
    mut probe: impl FnMut() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let deadline = Instant::now() + Duration::from_secs(120);
    let mut pause = Duration::from_millis(5);
    loop {
        match probe() {
            Ok(value) => return Ok(value),
            Err(error) if Instant::now() > deadline => {
                return Err(error.context(format!("gave up waiting for {what}")));
            }
            Err(_) => std::thread::sleep(pause),
        }
        pause = (pause * 2).min(Duration::from_millis(100));
    }
}

/// Builds `fleet-workgen` in the profile of the running program, and returns its path.
pub fn build_product() -> anyhow::Result<PathBuf> {
    let mut cargo =
        std::process::Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // With what `cargo run` set for this package, build scripts that watch those variables would run again.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
        .current_dir(repository())
        .args(["build", "--quiet", "--bin", "fleet-workgen"]);
    anyhow::ensure!(
        cargo
            .args((!cfg!(debug_assertions)).then_some("--release"))
            .status()?
            .success(),
        "the build failed"
    );
    // A test program is one folder further down than a binary.
    let running = std::env::current_exe()?;
    let folder = running
        .ancestors()
        .skip(1)
        .find(|folder| !folder.ends_with("deps"))
        .unwrap_or(&running);
    Ok(folder.join("fleet-workgen"))
}
