//! One request, which fails as soon as its connection has been silent for too long.

use super::{Failure, Transport};
use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use opendal::Buffer;
use opendal::raw::{Operation, ServiceOperation};
use plugdock_sdk::{Code, Result};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

/// A request's body is handed over in pieces of this size, each of which is a sign of life.
const PIECE: usize = 256 << 10;
/// Far above a page of a listing.
const MAX_ANSWER: usize = 64 << 20;
const MAX_ERROR: usize = 64 << 10;
/// Off a cloud machine, nothing answers at the metadata address.
const METADATA_PATIENCE: Duration = Duration::from_secs(1);

/// On a request: the size of the object that it makes the server copy.
#[derive(Clone, Copy, Default)]
pub(super) struct CopiedSize(pub(super) u64);

/// An object's bytes arrive as a stream. Any other answer has been read whole.
pub(crate) struct Body {
    pub(super) whole: Bytes,
    stream: Option<(reqwest::Response, OwnedSemaphorePermit)>,
    transport: Transport,
}

impl Body {
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let Some((response, _)) = &mut self.stream else { return Ok(None) };
        let bytes = next_chunk(response, self.transport.0.timeout).await?;
        self.transport.0.counters.bytes_fetched.add(bytes.as_ref().map_or(0, Bytes::len));
        Ok(bytes)
    }

    /// Frees its place among the connections.
    pub(crate) fn close(&mut self) {
        self.stream = None;
    }
}

fn stall(what: &str, patience: Duration) -> Failure {
    Failure { is_stall: true, ..Failure::passing(format!("{what} for {patience:?}")) }
}

/// The error's own text holds the URL, and that may hold a signature.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

async fn next_chunk(
    response: &mut reqwest::Response,
    patience: Duration,
) -> Result<Option<Bytes>, Failure> {
    let chunk = timeout(patience, response.chunk())
        .await
        .map_err(|_| stall("the response stalled", patience))?;
    chunk.map_err(|error| {
        Failure::passing(format!("the response was cut off: {}", root_cause(error)))
    })
}

/// A loopback or a metadata address, which no proxy can reach for us.
fn is_nearby(host: &str) -> bool {
    is_metadata(host)
        || host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn is_metadata(host: &str) -> bool {
    host.starts_with("169.254.") || host == "metadata.google.internal"
}

impl Transport {
    fn client(&self, is_secure: bool, is_nearby: bool) -> Result<&reqwest::Client> {
        let build = || {
            // It is there already if the embedder has chosen one. rustls prefers aws-lc, for its
            // post-quantum key exchange, but that takes minutes more to build.
            #[allow(deprecated)]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let mut builder = reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .user_agent(concat!("plugdock/", env!("CARGO_PKG_VERSION")));
            builder = if is_nearby { builder.no_proxy() } else { builder };
            builder = if is_secure { builder } else { builder.tls_certs_only([]) };
            builder.build().map_err(|error| {
                Code::FailedPrecondition
                    .because(format!("cannot set up HTTP: {}", root_cause(error)))
            })
        };
        self.0.clients[usize::from(is_secure)][usize::from(is_nearby)]
            .get_or_init(build)
            .as_ref()
            .map_err(Clone::clone)
    }

    /// Sent bytes may wait long in the socket of a slow link, and a server that copies says nothing
    /// meanwhile. An endpoint that has never answered gets no such credit.
    fn patience(&self, request: &Request<Buffer>) -> Duration {
        let operation =
            request.extensions().get::<ServiceOperation>().map_or("", |operation| operation.0);
        let factor = match request.extensions().get::<Operation>() {
            _ if request.uri().host().is_some_and(is_metadata) => return METADATA_PATIENCE,
            _ if !self.0.has_answered.load(Relaxed) => 1,
            Some(Operation::Copy) => {
                let CopiedSize(size) = request.extensions().get().copied().unwrap_or_default();
                2 + (size >> 20).min(28) as u32
            }
            _ if operation == "CompleteMultipartUpload"
                || operation.starts_with("BatchDelete")
                || operation == "DeleteObjects" =>
            {
                8
            }
            _ => 1 + (request.body().len() / (1 << 20)).min(15) as u32,
        };
        self.0.timeout * factor
    }

    fn body(&self, buffer: &Buffer, progress: Arc<AtomicU64>) -> reqwest::Body {
        let pieces = Iterator::flat_map(buffer.clone(), |bytes: Bytes| {
            (0..bytes.len())
                .step_by(PIECE)
                .map(move |start| bytes.slice(start..bytes.len().min(start + PIECE)))
        });
        let spill = self.0.spill.clone();
        reqwest::Body::wrap_stream(stream::iter(pieces.map(move |piece| {
            progress.fetch_add(1, Relaxed);
            spill.read_back(piece)
        })))
    }

    /// The outer error is one that another attempt would meet too.
    pub(super) async fn attempt(
        &self,
        request: &Request<Buffer>,
    ) -> Result<Result<Response<Body>, Failure>> {
        let (uri, progress) = (request.uri(), Arc::new(AtomicU64::new(0)));
        let (host, port) = (
            uri.host().unwrap_or_default(),
            uri.port().map(|port| format!(":{port}")).unwrap_or_default(),
        );
        let client = self.client(uri.scheme_str() == Some("https"), is_nearby(host))?;
        let mut outgoing = client
            .request(request.method().clone(), uri.to_string())
            .headers(request.headers().clone());
        if !request.body().is_empty() {
            if !request.headers().contains_key(http::header::CONTENT_LENGTH) {
                outgoing = outgoing.header(http::header::CONTENT_LENGTH, request.body().len());
            }
            outgoing = outgoing.body(self.body(request.body(), progress.clone()));
        }
        // Google asks for a type with an upload, and its tokens sign no header.
        if request.extensions().get() == Some(&ServiceOperation("InsertObject"))
            && !request.headers().contains_key(http::header::CONTENT_TYPE)
        {
            outgoing = outgoing.header(http::header::CONTENT_TYPE, "application/octet-stream");
        }
        let slot = self.0.slots.clone().acquire_owned().await.map_err(|_| Code::Internal)?;
        let (patience, mut sending) = (self.patience(request), std::pin::pin!(outgoing.send()));
        self.0.counters.requests.add(1);
        let response = loop {
            let before = progress.load(Relaxed);
            match timeout(patience, &mut sending).await {
                Ok(Ok(response)) => break response,
                Ok(Err(error)) => {
                    let (is_builder, may_have_landed, cause) =
                        (error.is_builder(), !error.is_connect(), root_cause(error));
                    let failure = Failure {
                        may_have_landed,
                        ..Failure::passing(format!("cannot reach {host}{port}: {cause}"))
                    };
                    let is_lasting = is_builder || cause.contains("certificate");
                    return if is_lasting {
                        Err(failure.error.with_code(Code::FailedPrecondition))
                    } else {
                        Ok(Err(failure))
                    };
                }
                Err(_) if progress.load(Relaxed) == before => {
                    return Ok(Err(stall(&format!("{host}{port} did not answer"), patience)));
                }
                Err(_) => {}
            }
        };
        self.0.has_answered.fetch_or(request.extensions().get::<Operation>().is_some(), Relaxed);
        self.receive(request, response, slot, patience).await
    }

    async fn receive(
        &self,
        request: &Request<Buffer>,
        mut incoming: reqwest::Response,
        slot: OwnedSemaphorePermit,
        patience: Duration,
    ) -> Result<Result<Response<Body>, Failure>> {
        let mut response =
            Response::new(Body { whole: Bytes::new(), stream: None, transport: self.clone() });
        (*response.status_mut(), *response.headers_mut()) =
            (incoming.status(), std::mem::take(incoming.headers_mut()));
        let is_success = response.status().is_success();
        if is_success && request.extensions().get() == Some(&Operation::Read) {
            response.body_mut().stream = Some((incoming, slot));
            return Ok(Ok(response));
        }
        let mut whole = Vec::new();
        while is_success || whole.len() < MAX_ERROR {
            match next_chunk(&mut incoming, patience).await {
                Ok(Some(_)) if whole.len() > MAX_ANSWER => {
                    return Err(Code::ResourceExhausted
                        .because("the server's answer is larger than the limit of 64 MiB"));
                }
                Ok(Some(bytes)) => whole.extend_from_slice(&bytes),
                Err(failure) if is_success => return Ok(Err(failure)),
                _ => break,
            }
        }
        response.body_mut().whole = whole.into();
        Ok(Ok(response))
    }
}
