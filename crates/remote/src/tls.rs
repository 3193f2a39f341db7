//! Which servers' certificates are trusted: what the system trusts, and what a bundle adds.

use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_storage::shown;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::keys::invalid;

pub fn configuration(bundle: Option<&str>) -> Result<ClientConfig> {
    let bundle = bundle.map_or(Ok(Vec::new()), read_bundle)?;
    #[allow(
        deprecated,
        reason = "aws-lc, the other provider, takes minutes to build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let usual = Verifier::new_with_extra_roots(bundle.clone(), Arc::clone(&provider));
    let usual = usual.map_err(invalid)?;
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    Ok((builder.map_err(invalid)?.dangerous())
        .with_custom_certificate_verifier(Arc::new(WithBundle { usual, bundle }))
        .with_no_client_auth())
}

fn read_bundle(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let unusable =
        |why: &dyn std::fmt::Display| invalid(format!("CA bundle {}: {why}", shown(path)));
    let pem = std::fs::read(path).map_err(|error| unusable(&error))?;
    match CertificateDer::pem_slice_iter(&pem).collect::<std::result::Result<Vec<_>, _>>() {
        Ok(bundle) if bundle.is_empty() => Err(unusable(&"it holds no certificate")),
        bundle => bundle.map_err(|error| unusable(&error)),
    }
}

/// `openssl req -x509` marks a self-signed certificate as an authority's, and rustls lets no server
/// present such a one. OpenSSL does if that very certificate is in the bundle, and so does this.
#[derive(Debug)]
struct WithBundle {
    usual: Verifier,
    bundle: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for WithBundle {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> std::result::Result<ServerCertVerified, Error> {
        match (self.usual).verify_server_cert(presented, intermediates, name, ocsp, now) {
            // The dates are checked before this, and the name after it. The error's type is private.
            Err(Error::InvalidCertificate(CertificateError::Other(why)))
                if format!("{why:?}").contains("CaUsedAsEndEntity")
                    && self.bundle.contains(presented) =>
            {
                verify_server_name(&presented.try_into()?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, Error> {
        (self.usual).verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, Error> {
        (self.usual).verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
