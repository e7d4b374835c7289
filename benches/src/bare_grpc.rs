//! The least that a gRPC call costs: tonic's health check, to another process over a socket pair, with one
//! thread on each side.

use anyhow::Result;
use hyper_util::rt::{TokioExecutor, TokioIo};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::task::{Context, Poll};
use std::time::Instant;
use tokio::runtime::Runtime;
use tonic::codegen::{BoxFuture, Service};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

/// Set in the process that answers.
pub(crate) const SERVER: &str = "PLUGDOCK_BENCH_GRPC_SERVER";

fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

fn io(socket: UnixStream) -> Result<TokioIo<tokio::net::UnixStream>> {
    socket.set_nonblocking(true)?;
    Ok(TokioIo::new(tokio::net::UnixStream::from_std(socket)?))
}

pub(crate) fn serve() -> Result<()> {
    runtime()?.block_on(async {
        let (socket, (_, health)) = (
            std::io::stdin().as_fd().try_clone_to_owned()?,
            tonic_health::server::health_reporter(),
        );
        let service = hyper::service::service_fn(move |request| health.clone().call(request));
        // It ends in an error when the client goes.
        let _ = hyper::server::conn::http2::Builder::new(TokioExecutor::new())
            .serve_connection(io(socket.into())?, service)
            .await;
        Ok(())
    })
}

struct Sender(hyper::client::conn::http2::SendRequest<tonic::body::Body>);

impl Service<hyper::Request<tonic::body::Body>> for Sender {
    type Response = hyper::Response<hyper::body::Incoming>;
    type Error = hyper::Error;
    type Future = BoxFuture<Self::Response, hyper::Error>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<hyper::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: hyper::Request<tonic::body::Body>) -> Self::Future {
        Box::pin(self.0.send_request(request))
    }
}

pub(crate) struct Client {
    health: HealthClient<Sender>,
    runtime: Runtime,
    server: Child,
}

impl Client {
    pub(crate) fn start() -> Result<Self> {
        let ((ours, theirs), runtime) = (UnixStream::pair()?, runtime()?);
        let server = Command::new(std::env::current_exe()?)
            .env(SERVER, "1")
            .stdin(OwnedFd::from(theirs))
            .spawn()?;
        let sender = runtime.block_on(async {
            let (sender, connection) =
                hyper::client::conn::http2::handshake(TokioExecutor::new(), io(ours)?).await?;
            tokio::spawn(connection);
            anyhow::Ok(sender)
        })?;
        Ok(Self {
            health: HealthClient::with_origin(Sender(sender), "http://bare".parse()?),
            runtime,
            server,
        })
    }

    /// Seconds for each.
    pub(crate) fn time(&mut self, calls: u32) -> Result<f64> {
        let start = Instant::now();
        self.runtime.block_on(async {
            for _ in 0..calls {
                self.health.check(HealthCheckRequest::default()).await?;
            }
            Ok(start.elapsed().as_secs_f64() / f64::from(calls))
        })
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
