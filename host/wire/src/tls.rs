//! Certificates and keys.

use plugdock::{Code, Error, Result, Uri};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

const MAX_LEN: u64 = 16 << 20;

// rustls prefers aws-lc, for its post-quantum key exchange, but that takes minutes more to build.
#[allow(deprecated)]
pub(crate) fn provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

/// The parser's own errors quote lines, which may be a key's.
fn parse<T>(path: &Path, what: &str, parse: impl FnOnce(&[u8]) -> Option<T>) -> Result<T> {
    let failed = |cause: &str| {
        Code::InvalidArgument.because(format!("cannot read {}: {cause}", Uri::new(path)))
    };
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_LEN).read_to_end(&mut bytes))
        .map_err(|error| failed(Error::from(error).message()))?;
    parse(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .ok_or_else(|| failed(&format!("it holds no {what} as PEM in UTF-8")))
}

pub(crate) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    parse(path, "certificate", |bytes| {
        CertificateDer::pem_slice_iter(bytes)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|all| !all.is_empty())
    })
}

pub(crate) fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let (chain, key) = (
        certificates(chain)?,
        parse(key, "unencrypted private key", |bytes| PrivateKeyDer::from_pem_slice(bytes).ok())?,
    );
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| {
            Code::InvalidArgument
                .because(format!("the certificate and the key cannot be used together: {error}"))
        })?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}
