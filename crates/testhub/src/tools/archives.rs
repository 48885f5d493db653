//! The projects' own release archives, checked before anything is unpacked.

use std::{env::consts, fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256, Sha512};

use super::Versions;

const ENVTEST: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";
const ETCD: &str = "https://github.com/etcd-io/etcd/releases/download/v3.5.21";
const PROMETHEUS: &str = "https://github.com/prometheus/prometheus/releases/download/v2.53.0";
const HELM: &str = "https://get.helm.sh";

pub struct Archive {
    url: String,
    /// Without one, the SHA-256 published beside the archive is used.
    sha512: Option<String>,
    programs: &'static [&'static str],
}

/// The archive for this platform that holds a program.
pub fn official(versions: Versions, program: &str) -> Result<Archive> {
    // The checksums are those of envtest for the newest and the oldest Kubernetes.
    let (platform, newest, oldest) = match (consts::OS, consts::ARCH) {
        ("linux", "x86_64") => (
            "linux-amd64",
            "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
            "d53870e1a6c9b3b50366489a9387f4e254c664955e932e3e25e2088bb437b270bfab75d241b50849233f9a34bb1f08b41567ebb81ea29352104ae0f5b1cb9e88",
        ),
        ("linux", "aarch64") => (
            "linux-arm64",
            "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
            "140748efaa394598f50175e809cd53896881ed046d93ebdfbd5442100f68b3d8d51fd22f8cf1ae06a6e43473897b789df0db6e0ae6c45c8320b000d5ee900005",
        ),
        ("macos", "x86_64") => (
            "darwin-amd64",
            "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
            "e705b35189052880afefeac72797834d2750bfcfc8971dd913cc2b5575ea7222e9cfa3ebb38a5e5deec8f06089ecc654beaf9c4fe990acf41e57758c26b3d62a",
        ),
        ("macos", "aarch64") => (
            "darwin-arm64",
            "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
            "48c1fa5555f021f8aa365faaa96b106804ce5e3022142a2a166bc91ecd5b22da79f012d20c1a4963e0236df00a214f3311cdd842de4ab19442ca1c83b3bcb859",
        ),
        (os, arch) => {
            bail!("there is no {program} for {os} on {arch}; put one in KUBEBUILDER_ASSETS")
        }
    };
    let (kubernetes, sha512, helm) = match versions {
        Versions::Newest => ("v1.34.1", newest, "v4.2.0"),
        Versions::Oldest => ("v1.30.0", oldest, "v3.14.4"),
    };
    Ok(match program {
        "helm" => Archive {
            url: format!("{HELM}/helm-{helm}-{platform}.tar.gz"),
            sha512: None,
            programs: &["helm"],
        },
        "promtool" => Archive {
            url: format!("{PROMETHEUS}/prometheus-2.53.0.{platform}.tar.gz"),
            sha512: None,
            programs: &["promtool"],
        },
        "kube-controller-manager" => {
            bail!("no archive has {program}; install micromamba, or put it in KUBEBUILDER_ASSETS")
        }
        // Later releases have moved `snapshot restore` to another program.
        "etcdctl" => Archive {
            url: format!("{ETCD}/etcd-v3.5.21-{platform}.tar.gz"),
            sha512: None,
            programs: &["etcdctl"],
        },
        _ => Archive {
            url: format!("{ENVTEST}/envtest-{kubernetes}/envtest-{kubernetes}-{platform}.tar.gz"),
            sha512: Some(sha512.into()),
            programs: &["etcd", "kube-apiserver", "kubectl"],
        },
    })
}

fn download(url: &str) -> Result<Vec<u8>> {
    // ureq needs a default crypto provider. This fails only if there is one already.
    #[allow(
        deprecated,
        reason = "kube compiles ring in, and beside a second provider rustls picks none"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let read = || {
        ureq::get(url)
            .call()?
            .body_mut()
            .with_config()
            .limit(1 << 30)
            .read_to_vec()
    };
    read().with_context(|| format!("can't download {url}"))
}

impl Archive {
    pub fn fetch(&self, folder: &Path) -> Result<()> {
        let bytes = download(&self.url)?;
        let (expected, actual) = match &self.sha512 {
            Some(sum) => (sum.clone(), hex::encode(Sha512::digest(&bytes))),
            None => {
                let (folder, file) = self.url.rsplit_once('/').unwrap_or_default();
                let sums = match folder {
                    ETCD => format!("{ETCD}/SHA256SUMS"),
                    PROMETHEUS => format!("{PROMETHEUS}/sha256sums.txt"),
                    _ => format!("{}.sha256sum", self.url),
                };
                let sums = String::from_utf8(download(&sums)?)?;
                let published = sums.lines().find(|line| line.ends_with(file)).unwrap_or("");
                (
                    published.split_whitespace().next().unwrap_or("").into(),
                    hex::encode(Sha256::digest(&bytes)),
                )
            }
        };
        ensure!(
            actual == expected,
            "{} has the checksum {actual}, not {expected}",
            self.url
        );

        fs::create_dir_all(folder)?;
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(&bytes[..])).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if let Some(name) = self
                .programs
                .iter()
                .find(|name| path.ends_with(name) && entry.header().entry_type().is_file())
            {
                // A program that is there under its name is whole.
                let partial = folder.join(format!("{name}.partial"));
                entry.unpack(&partial)?;
                fs::rename(partial, folder.join(name))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader, Write},
        net::TcpListener,
        os::unix::fs::PermissionsExt,
    };

    use super::*;

    fn tarball() -> Vec<u8> {
        let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            Default::default(),
        ));
        for path in ["release/bin/etcd", "release/README"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(4);
            header.set_mode(0o755);
            builder
                .append_data(&mut header, path, &b"body"[..])
                .unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    /// Answers one request with each body in turn.
    fn serve(bodies: Vec<Vec<u8>>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/tools.tar.gz", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for body in bodies {
                let (mut stream, _) = listener.accept().unwrap();
                BufReader::new(&stream)
                    .lines()
                    .map(Result::unwrap)
                    .find(String::is_empty);
                write!(
                    stream,
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                )
                .unwrap();
                stream.write_all(&body).unwrap();
            }
        });
        url
    }

    fn fetch(bodies: Vec<Vec<u8>>, sha512: Option<String>) -> (Result<()>, Vec<(String, u32)>) {
        let folder = tempfile::tempdir().unwrap();
        let result = Archive {
            url: serve(bodies),
            sha512,
            programs: &["etcd"],
        }
        .fetch(folder.path());
        let describe = |file: fs::DirEntry| {
            (
                file.file_name().into_string().unwrap(),
                file.metadata().unwrap().permissions().mode() & 0o100,
            )
        };
        (
            result,
            fs::read_dir(folder.path())
                .unwrap()
                .map(|file| describe(file.unwrap()))
                .collect(),
        )
    }

    #[test]
    fn a_verified_archive_gives_its_programs() {
        let published = format!("{}  tools.tar.gz\n", hex::encode(Sha256::digest(tarball())));
        let pinned = hex::encode(Sha512::digest(tarball()));
        for (result, files) in [
            fetch(vec![tarball()], Some(pinned)),
            fetch(vec![tarball(), published.into()], None),
        ] {
            result.unwrap();
            assert_eq!(files, [("etcd".into(), 0o100)]);
        }
    }

    #[test]
    fn a_wrong_checksum_unpacks_nothing() {
        for (result, files) in [
            fetch(vec![tarball()], Some("00".into())),
            fetch(vec![tarball(), "00".into()], None),
        ] {
            assert!(result.unwrap_err().to_string().contains("checksum"));
            assert_eq!(files, []);
        }
    }
}
