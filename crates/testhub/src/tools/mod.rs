//! Finds etcd, kube-apiserver, kubectl, helm and promtool, and fetches them if need be.

mod archives;
mod debian;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

/// The two ends of what we support.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Versions {
    /// Kubernetes 1.34 and Helm 4.
    #[default]
    Newest,
    /// Kubernetes 1.30 and Helm 3.14. There is only kube-apiserver and helm.
    Oldest,
}

impl Versions {
    fn conda_packages(self) -> &'static [&'static str] {
        match self {
            Self::Newest => &[
                "kubernetes-server=1.34.3",
                "kubernetes-client=1.34.3",
                "etcd=3.4.16",
                "kubernetes-helm=4.2.0",
            ],
            Self::Oldest => &["kubernetes-server=1.30.3", "kubernetes-helm=3.14.4"],
        }
    }

    fn folder_name(self) -> &'static str {
        match self {
            Self::Newest => "kubernetes-1.34",
            Self::Oldest => "kubernetes-1.30",
        }
    }
}

pub fn tool(name: &str) -> Result<PathBuf> {
    tool_of(Versions::Newest, name)
}

pub fn tool_of(versions: Versions, name: &str) -> Result<PathBuf> {
    let given = env::var_os("KUBEBUILDER_ASSETS").map(|folder| Path::new(&folder).join(name));
    if let Some(path) = given.filter(|path| versions == Versions::Newest && path.is_file()) {
        return Ok(path);
    }
    let cache = cache_folder()?.join(versions.folder_name());
    fs::create_dir_all(&cache)?;
    // Several test programs may start at once.
    let lock = fs::File::create(cache.join("lock"))?;
    lock.lock()?;
    let (conda, archives) = (cache.join("conda"), cache.join("archives"));
    let complete = conda.join("complete");
    let find = || {
        let in_conda = complete.exists().then(|| conda.join("bin").join(name));
        in_conda
            .into_iter()
            .chain([archives.join(name)])
            .find(|path| path.is_file())
    };
    if find().is_none() {
        eprintln!("fetching {name} into {}", cache.display());
        let installed = match name {
            // conda-forge's build of Prometheus leaves it out.
            "promtool" => on_path("apt-get").map(|_| debian::unpack_promtool(&archives)),
            _ => package_manager().map(|manager| {
                install_with(&manager, &conda, versions)?;
                Ok(fs::write(&complete, "")?)
            }),
        };
        if let Some(Err(error)) = &installed {
            eprintln!("{error:#}; trying the official archives");
        }
        if !matches!(installed, Some(Ok(()))) {
            archives::official(versions, name)?.fetch(&archives)?;
        }
    }
    find().with_context(|| format!("{name} is not in {}", cache.display()))
}

fn cache_folder() -> Result<PathBuf> {
    if let Some(folder) = env::var_os("WORKGEN_TOOLS") {
        return Ok(folder.into());
    }
    let caches = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(caches
        .context("set WORKGEN_TOOLS to a folder for the hub's programs")?
        .join("fleet-workgen"))
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(name))
        .find(|file| file.is_file())
}

fn package_manager() -> Option<PathBuf> {
    ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(on_path)
}

fn install_with(manager: &Path, prefix: &Path, versions: Versions) -> Result<()> {
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let mut create = Command::new(manager);
    create.args([
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ]);
    let output = create
        .arg(prefix)
        .args(versions.conda_packages())
        .output()?;
    ensure!(
        output.status.success(),
        "{} failed: {}",
        manager.display(),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
