//! The webhook's certificate, which the kubelet or cert-manager may replace at any time.

use std::{error::Error, fs, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;
use tracing::{info, warn};

#[derive(PartialEq, Eq)]
struct Files {
    chain: Vec<u8>,
    key: Vec<u8>,
}

#[derive(Default)]
struct Loaded {
    /// What the last read gave, so that each change is parsed and logged once.
    last_read: Option<Result<Files, String>>,
    /// From the last pair that was usable. A renewal may replace one file before the other.
    acceptor: Option<TlsAcceptor>,
}

pub struct Certificate {
    folder: PathBuf,
    loaded: Mutex<Loaded>,
}

impl Certificate {
    /// Missing or broken files are only a warning: behind the fence, a controller that doesn't start stops every rollout.
    pub fn load(folder: PathBuf) -> Self {
        let certificate = Self {
            folder,
            loaded: Mutex::default(),
        };
        certificate.acceptor();
        certificate
    }

    /// Reads the files again for each connection. Connections are rare, and this needs no watcher and no timer.
    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        let (read, mut loaded) = (self.read(), self.loaded.lock());
        if loaded.last_read.as_ref() != Some(&read) {
            let parsed = match &read {
                Ok(files) => files.acceptor().map_err(|error| error.to_string()),
                Err(error) => Err(error.clone()),
            };
            match parsed {
                Ok(acceptor) => {
                    info!(
                        "loaded the pause's certificate from {}",
                        self.folder.display()
                    );
                    loaded.acceptor = Some(acceptor);
                }
                Err(cause) => warn!(
                    "can't use the pause's certificate in {}: {cause}",
                    self.folder.display()
                ),
            }
            loaded.last_read = Some(read);
        }
        loaded.acceptor.clone()
    }

    fn read(&self) -> Result<Files, String> {
        let read =
            |name| fs::read(self.folder.join(name)).map_err(|error| format!("{name}: {error}"));
        Ok(Files {
            chain: read("tls.crt")?,
            key: read("tls.key")?,
        })
    }
}

impl Files {
    fn acceptor(&self) -> Result<TlsAcceptor, Box<dyn Error>> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.chain).collect();
        let chain = chain.map_err(|error| format!("tls.crt: {error}"))?;
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|error| format!("tls.key: {error}"))?;
        #[allow(
            deprecated,
            reason = "kube compiles ring in, and that is the one provider"
        )]
        let config = ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        Ok(Arc::new(config).into())
    }
}
