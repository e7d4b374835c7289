//! Offers a machine's devices to clients.

pub(crate) mod exchange;
mod listening;
mod session;

use crate::tls;
use crate::token::Token;
use plugdock::{Code, Error, Host, Result};
use session::Limits;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

/// Gathers a server's settings. It needs a token.
#[derive(Clone)]
pub struct ServerBuilder {
    address: SocketAddr,
    token: Option<Result<Token>>,
    tls: Option<[PathBuf; 2]>,
    limits: Limits,
}

/// A server that has its address, and has yet to run.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    token: Token,
    tls: Option<tokio_rustls::TlsAcceptor>,
    limits: Limits,
}

impl ServerBuilder {
    /// Where to listen. The default is `127.0.0.1:7070`, and any address but loopback needs TLS.
    pub fn address(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// What clients must show: from 16 to 4,096 printable ASCII characters.
    pub fn token(self, token: &str) -> Self {
        Self { token: Some(Token::new(token)), ..self }
    }

    /// Reads the token from a file.
    pub fn token_file(self, path: impl Into<PathBuf>) -> Self {
        Self { token: Some(Token::read(&path.into())), ..self }
    }

    /// Speaks TLS, with a chain of certificates and their key, both in PEM files.
    pub fn tls(self, certificates: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { tls: Some([certificates.into(), key.into()]), ..self }
    }

    /// How many clients it serves at once. The default is 64.
    pub fn max_connections(self, connections: usize) -> Self {
        Self { limits: Limits { connections, ..self.limits }, ..self }
    }

    /// How many bytes each client's tensors and ops may take. The default is 16 GiB.
    pub fn memory_per_client(self, memory: u64) -> Self {
        Self { limits: Limits { memory, ..self.limits }, ..self }
    }

    /// After how long a client that answers no ping loses its tensors. The default is 60 seconds.
    pub fn client_timeout(self, client_timeout: Duration) -> Self {
        Self { limits: Limits { client_timeout, ..self.limits }, ..self }
    }

    /// How long clients that hold tensors get to finish once the server is told to stop. The default is 30 seconds.
    pub fn drain(self, drain: Duration) -> Self {
        Self { limits: Limits { drain, ..self.limits }, ..self }
    }

    /// Checks the settings, and takes the address.
    pub fn bind(self) -> Result<Server> {
        let Self { address, token, tls, limits } = self;
        let refuse = |reason: String| Err(Code::InvalidArgument.because(reason));
        let Some(token) = token.transpose()? else {
            return refuse("a server needs a token".into());
        };
        if tls.is_none() && !address.ip().to_canonical().is_loopback() {
            return refuse(format!(
                "{address} is not a loopback address, so it needs TLS: give a certificate and its key"
            ));
        } else if !(1..=1 << 20).contains(&limits.connections) {
            return refuse("the limit on connections must be from 1 to 1,048,576".into());
        } else if !(Duration::from_millis(10)..=Duration::from_secs(7 * 86_400))
            .contains(&limits.client_timeout)
        {
            return refuse("the timeout for clients must be from 10 ms to 7 days".into());
        }
        let tls = tls.map(|[certificates, key]| tls::acceptor(&certificates, &key)).transpose()?;
        let listener = TcpListener::bind(address).map_err(|error| {
            Error::from(error).context(format_args!("cannot listen on {address}"))
        })?;
        Ok(Server { address: listener.local_addr()?, listener, token, tls, limits })
    }
}

impl Server {
    /// Starts a server's settings.
    pub fn builder() -> ServerBuilder {
        let limits = Limits {
            connections: 64,
            memory: 16 << 30,
            client_timeout: Duration::from_secs(60),
            drain: Duration::from_secs(30),
        };
        ServerBuilder {
            address: (Ipv4Addr::LOCALHOST, 7070).into(),
            token: None,
            tls: None,
            limits,
        }
    }

    /// Where it listens, with the port that it got if it asked for 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `should_stop`, which is asked 50 times a second, and then drains. Each client gets a host of
    /// its own from `new_host`, and so instances of its own. It blocks, so do not call it from async code.
    pub fn run(
        self,
        new_host: impl Fn() -> Result<Host> + Send + Sync + 'static,
        should_stop: impl Fn() -> bool,
    ) -> Result<()> {
        listening::run(self, Box::new(new_host), should_stop)
    }
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}
