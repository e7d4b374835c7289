//! Connecting to a task, and opening a session there.

use super::{CONNECTION_WINDOW, MAX_MESSAGE, STREAM_WINDOW};
use crate::grpc::{Http2, root_cause};
use crate::policy::Task;
use crate::proto::{Reply, Request, devices_client::DevicesClient};
use crate::tls;
use crate::token::Token;
use futures_util::Stream;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use plugdock::{Code, Error, Result};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, ClientConfig, RootCertStore};
use tonic::{Status, Streaming};

/// All that can be found wrong before a packet is sent.
pub(super) struct Plan {
    pub(super) task: Task,
    token: Token,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

fn option_of(task: &Task, key: &str) -> String {
    format!("job.{}.{key}", task.name.split(['/', ':']).nth(2).unwrap_or_default())
}

impl Plan {
    pub(super) fn new(task: &Task) -> Result<Self> {
        let token = match (&task.token, &task.token_file) {
            (Some(text), _) => {
                Token::new(text).map_err(|error| error.context(option_of(task, "token")))
            }
            (None, Some(path)) => Token::read(path)
                .map_err(|error| Code::Unauthenticated.because(error.message().to_owned())),
            (None, None) => Err(Code::Unauthenticated.because(format!(
                "a server always wants a token; set {0} or {0}_file",
                option_of(task, "token")
            ))),
        }?;
        let host = task.address.rsplit_once(':').unwrap_or_default().0.trim_matches(['[', ']']);
        let is_loopback = host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback());
        let tls = (task.ca.is_some() || !is_loopback).then(|| {
            let name = ServerName::try_from(host.to_owned());
            let name = name.map_err(|_| {
                Code::InvalidArgument.because(format!("{host:?} is not the name of a machine"))
            })?;
            Ok::<_, Error>((connector(task)?, name))
        });
        Ok(Self { task: task.clone(), token, tls: tls.transpose()? })
    }

    pub(super) fn unreachable(&self, cause: impl std::fmt::Display) -> Error {
        Code::Unavailable.because(format!("cannot reach {}: {cause}", self.task.address))
    }

    pub(super) async fn connect(&self) -> Result<TcpStream> {
        let found = tokio::net::lookup_host(&self.task.address)
            .await
            .map_err(|error| self.unreachable(error))?;
        // Whatever `localhost` is made to mean, a token leaves this machine only under TLS.
        let allowed: Vec<SocketAddr> = found
            .filter(|address| self.tls.is_some() || address.ip().to_canonical().is_loopback())
            .collect();
        let socket = TcpStream::connect(&allowed[..])
            .await
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket));
        socket.map_err(|error| self.unreachable(Error::from(error)))
    }

    pub(super) async fn open_session(
        &self,
        socket: TcpStream,
        requests: impl Stream<Item = Request> + Send + 'static,
    ) -> Result<Streaming<Reply>> {
        let Some((connector, name)) = &self.tls else {
            return self.speak(socket, "http", requests).await;
        };
        let secured = connector.connect(name.clone(), socket).await.map_err(|error| match error
            .get_ref()
            .and_then(|cause| cause.downcast_ref())
        {
            Some(rustls::Error::InvalidCertificate(_)) => Code::Unauthenticated.because(format!(
                "{} is not trusted: {error}; see {}",
                self.task.address,
                option_of(&self.task, "ca")
            )),
            _ => self.unreachable(format_args!("TLS failed: {error}")),
        })?;
        self.speak(secured, "https", requests).await
    }

    async fn speak(
        &self,
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        scheme: &str,
        requests: impl Stream<Item = Request> + Send + 'static,
    ) -> Result<Streaming<Reply>> {
        let Task { address, timeout, .. } = &self.task;
        let (sender, connection) = hyper::client::conn::http2::Builder::new(TokioExecutor::new())
            .timer(TokioTimer::new())
            .keep_alive_interval(*timeout / 4)
            .keep_alive_timeout(*timeout - *timeout / 4)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(256 << 10)
            .handshake(TokioIo::new(io))
            .await
            .map_err(|error| self.unreachable(root_cause(&error)))?;
        tokio::spawn(connection);
        let origin =
            format!("{scheme}://{address}").parse().map_err(|error| self.unreachable(error))?;
        let mut client = DevicesClient::with_origin(Http2(sender), origin)
            .max_decoding_message_size(MAX_MESSAGE);
        let mut request = tonic::Request::new(requests);
        self.token.add_to(request.metadata_mut());
        client
            .session(request)
            .await
            .map(tonic::Response::into_inner)
            .map_err(|status| self.refusal(&status))
    }

    fn refusal(&self, status: &Status) -> Error {
        let code = match status.code() {
            tonic::Code::Unauthenticated => Code::Unauthenticated,
            tonic::Code::ResourceExhausted => Code::ResourceExhausted,
            _ if std::error::Error::source(status).is_some() && self.tls.is_none() => {
                let hint = format!("if it uses TLS, set {}", option_of(&self.task, "ca"));
                return self.unreachable(format_args!("{} ({hint})", root_cause(status)));
            }
            _ => return self.unreachable(root_cause(status)),
        };
        code.because(format!("{} refused: {}", self.task.address, status.message()))
    }
}

fn connector(task: &Task) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &task.ca {
        Some(path) => tls::certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let config =
        ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions();
    let mut config = config
        .map_err(|error| Code::Internal.because(error.to_string()))?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into()];
    Ok(Arc::new(config).into())
}
