//! Reads whether the chart's webhook can pause KubeFleet's generator.

use std::sync::Arc;

use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ServiceReference},
    core::v1::Secret,
    discovery::v1::EndpointSlice,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use serde::Serialize;
use workgen_hub::client::{Api, ApiError, Collection};

use super::fence::{ADMISSION, LABEL, list};
use crate::Reader;

/// On the webhook's configuration: the Secret with the certificate that the pods serve, in the Service's namespace.
const SECRET: &str = "fleet-workgen/secret";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PauseState {
    Standing,
    /// Its Service has no ready pod.
    Unserved,
    /// The webhook has no CA, or the pods' certificate is missing, has expired or is another CA's.
    Untrusted,
    Absent,
    /// We may not read its configuration, or its certificate.
    Unknown,
}

impl Reader {
    pub async fn pause(&self) -> PauseState {
        read(&self.api).await.unwrap_or(PauseState::Unknown)
    }
}

async fn read(api: &Api) -> Result<PauseState, ApiError> {
    let path = format!("{ADMISSION}/mutatingwebhookconfigurations");
    let Some(configuration) = list::<MutatingWebhookConfiguration>(api, path, LABEL)
        .await?
        .pop()
    else {
        return Ok(PauseState::Absent);
    };
    let Some(webhook) = configuration.webhooks.into_iter().flatten().next() else {
        return Ok(PauseState::Absent);
    };
    // A URL may have a publicly trusted certificate, and has no endpoints to look at.
    let Some(service) = webhook.client_config.service else {
        return Ok(PauseState::Standing);
    };
    let trusted = webhook.client_config.ca_bundle.unwrap_or_default().0;
    if trusted.is_empty() {
        return Ok(PauseState::Untrusted);
    }
    if !is_served(api, &service).await {
        return Ok(PauseState::Unserved);
    }
    if let Some(name) = configuration
        .metadata
        .annotations
        .unwrap_or_default()
        .get(SECRET)
    {
        let secret = api
            .find(Collection::built_in::<Secret>(Some(&service.namespace)).get(name))
            .await?;
        let data = secret.and_then(|json| serde_json::from_str::<Secret>(&json).ok()?.data);
        let chain = data
            .and_then(|mut data| data.remove("tls.crt"))
            .unwrap_or_default()
            .0;
        if !is_trusted(
            &chain,
            &trusted,
            &format!("{}.{}.svc", service.name, service.namespace),
        ) {
            return Ok(PauseState::Untrusted);
        }
    }
    Ok(PauseState::Standing)
}

async fn is_served(api: &Api, service: &ServiceReference) -> bool {
    let path = format!(
        "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices",
        service.namespace
    );
    let selector = format!("kubernetes.io/service-name={}", service.name);
    let slices: Vec<EndpointSlice> = list(api, path, &selector).await.unwrap_or_default();
    let mut endpoints = slices
        .iter()
        .flat_map(|slice| slice.endpoints.iter().flatten());
    let is_any_ready =
        endpoints.any(|endpoint| endpoint.conditions.as_ref().and_then(|c| c.ready) != Some(false));
    // Even a Service without pods has a slice, so having none to look at says nothing.
    is_any_ready || slices.is_empty()
}

/// Whether the API server would take this chain from that host. Both lists of certificates are PEM.
fn is_trusted(chain: &[u8], trusted: &[u8], host: &str) -> bool {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).flatten().collect();
    let trusted: Vec<_> = CertificateDer::pem_slice_iter(trusted).flatten().collect();
    let Some((own, intermediates)) = chain.split_first() else {
        return false;
    };
    // Go takes a certificate that is its own CA, and rustls doesn't.
    if trusted.contains(own) {
        return true;
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted);
    #[allow(
        deprecated,
        reason = "kube compiles ring in, and that is the one provider"
    )]
    let verifier = WebPkiServerVerifier::builder(Arc::new(roots)).build();
    let (Ok(verifier), Ok(host)) = (verifier, ServerName::try_from(host)) else {
        return false;
    };
    verifier
        .verify_server_cert(own, intermediates, &host, &[], UnixTime::now())
        .is_ok()
}
