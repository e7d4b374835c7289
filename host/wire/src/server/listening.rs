//! Taking connections, and draining them.

use super::Server;
use super::session::{Entrance, NewHost, Sessions};
use crate::proto::devices_server::{self, DevicesServer};
use crate::remote::{CONNECTION_WINDOW, MAX_MESSAGE, STREAM_WINDOW};
use crate::sync::TICK;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use plugdock::Result;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tonic::codegen::Service;
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};

/// Connections with no session: probes, and whoever has no token. The oldest makes room for a new one, so they
/// cannot keep a client out.
const MAX_STRANGERS: usize = 128;
/// How long sessions get to free their devices once their connections have been cut.
const CLOSING: Duration = Duration::from_secs(5);

struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    sessions: Arc<Sessions>,
    health: HealthReporter,
    /// The oldest first, each with what its sessions hold a clone of.
    connections: VecDeque<(JoinHandle<()>, Arc<()>)>,
}

pub(super) fn run(server: Server, new_host: NewHost, should_stop: impl Fn() -> bool) -> Result<()> {
    let Server { listener, token, tls, limits, .. } = server;
    let threads =
        std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 4).clamp(1, 4));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .thread_name("plugdock-serve")
        .enable_all()
        .build()?;
    let sessions = Arc::new(Sessions::new(token, limits, new_host));
    listener.set_nonblocking(true)?;
    runtime.block_on(async {
        let (socket, health) = (TcpListener::from_std(listener)?, HealthReporter::new());
        let mut listener = Listener {
            socket,
            tls,
            sessions: sessions.clone(),
            health,
            connections: VecDeque::new(),
        };
        listener.report(ServingStatus::Serving).await;
        listener.accept_until(should_stop).await;
        tracing::info!("draining {} clients", sessions.count());
        sessions.drain();
        // It goes on listening, to say so.
        listener.report(ServingStatus::NotServing).await;
        let started = Instant::now();
        listener.accept_until(|| sessions.count() == 0 || started.elapsed() >= limits.drain).await;
        // For the last replies to leave.
        tokio::time::sleep(TICK).await;
        Ok::<_, std::io::Error>(())
    })?;
    if let count @ 1.. = sessions.count() {
        tracing::warn!("cutting off {count} clients that did not finish within {:?}", limits.drain);
    }
    drop(runtime);
    let started = Instant::now();
    while sessions.count() > 0 && started.elapsed() < CLOSING {
        std::thread::sleep(TICK);
    }
    Ok(())
}

impl Listener {
    async fn report(&self, status: ServingStatus) {
        for service in ["", devices_server::SERVICE_NAME] {
            self.health.set_service_status(service, status).await;
        }
    }

    async fn accept_until(&mut self, is_done: impl Fn() -> bool) {
        while !is_done() {
            match tokio::time::timeout(TICK, self.socket.accept()).await {
                Ok(Ok((socket, client))) => self.admit(socket, client),
                // Descriptors may have run out, and come back.
                Ok(Err(_)) => tokio::time::sleep(TICK).await,
                Err(_) => {}
            }
        }
    }

    fn admit(&mut self, socket: TcpStream, client: SocketAddr) {
        self.connections.retain(|(task, _)| !task.is_finished());
        let strangers: Vec<_> = (0..self.connections.len())
            .filter(|index| Arc::strong_count(&self.connections[*index].1) == 1)
            .collect();
        if strangers.len() >= MAX_STRANGERS {
            self.connections.remove(strangers[0]).into_iter().for_each(|(task, _)| task.abort());
        }
        let (in_session, tls, health) = (Arc::new(()), self.tls.clone(), self.health.clone());
        let entrance = Entrance {
            sessions: self.sessions.clone(),
            client,
            in_session: Arc::downgrade(&in_session),
        };
        let task = tokio::spawn(async move {
            let _ = socket.set_nodelay(true);
            let ended = match tls {
                Some(tls) => match tls.accept(socket).await {
                    Ok(secured) => speak(secured, entrance, health).await,
                    Err(error) => Err(error.to_string()),
                },
                None => speak(socket, entrance, health).await,
            };
            ended.unwrap_or_else(|cause| {
                tracing::debug!("the connection from {client} failed: {cause}")
            });
        });
        self.connections.push_back((task, in_session));
    }
}

async fn speak(
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    entrance: Entrance,
    health: HealthReporter,
) -> Result<(), String> {
    let timeout = entrance.sessions.limits.client_timeout;
    let devices = DevicesServer::new(entrance).max_decoding_message_size(MAX_MESSAGE);
    let health = HealthServer::new(HealthService::from_health_reporter(health))
        .max_decoding_message_size(1024);
    let route = move |request: hyper::Request<hyper::body::Incoming>| match request
        .uri()
        .path()
        .starts_with("/grpc.health.")
    {
        true => health.clone().call(request),
        false => devices.clone().call(request),
    };
    hyper::server::conn::http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .keep_alive_interval(timeout / 4)
        .keep_alive_timeout(timeout - timeout / 4)
        .max_concurrent_streams(8)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_frame_size(256 << 10)
        .serve_connection(TokioIo::new(io), hyper::service::service_fn(route))
        .await
        .map_err(|error| crate::grpc::root_cause(&error))
}
