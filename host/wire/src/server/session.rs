//! One client's session, on a thread and with a host of its own.

use super::exchange::{Replies, respond};
use crate::proto::{Reply, Request, devices_server};
use crate::served::Devices;
use crate::token::Token;
use plugdock::{Host, Result};
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc, watch};
use tonic::codegen::BoxStream;
use tonic::{Response, Status, Streaming};

const STACK: usize = 8 << 20;

pub(super) type NewHost = Box<dyn Fn() -> Result<Host> + Send + Sync>;

pub(super) struct Sessions {
    token: Token,
    pub(super) limits: Limits,
    new_host: NewHost,
    places: Arc<Semaphore>,
    is_draining: watch::Sender<bool>,
}

impl Sessions {
    pub(super) fn new(token: Token, limits: Limits, new_host: NewHost) -> Self {
        Self {
            token,
            limits,
            new_host,
            places: Arc::new(Semaphore::new(limits.connections)),
            is_draining: watch::Sender::new(false),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.limits.connections - self.places.available_permits()
    }

    pub(super) fn drain(&self) {
        self.is_draining.send_replace(true);
    }
}

/// The service, on one connection.
pub(super) struct Entrance {
    pub(super) sessions: Arc<Sessions>,
    pub(super) client: SocketAddr,
    pub(super) in_session: Weak<()>,
}

fn stopping() -> Status {
    Status::unavailable("the server is stopping")
}

#[tonic::async_trait]
impl devices_server::Devices for Entrance {
    type SessionStream = BoxStream<Reply>;

    async fn session(
        &self,
        request: tonic::Request<Streaming<Request>>,
    ) -> Result<Response<BoxStream<Reply>>, Status> {
        let (sessions, client) = (self.sessions.clone(), self.client);
        if !sessions.token.is_in(request.metadata()) {
            tracing::info!("refused {client}: the token is wrong");
            return Err(Status::unauthenticated("the token is wrong"));
        } else if *sessions.is_draining.borrow() {
            return Err(stopping());
        }
        let place = sessions.places.clone().try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!(
                "the server has reached its limit of {} connections",
                sessions.limits.connections
            ))
        })?;
        let ((replies, mut queue), runtime, in_session) =
            (mpsc::channel(4), Handle::current(), self.in_session.upgrade());
        let work = move || {
            tracing::info!("{client} has connected");
            let ended = serve(&sessions, &runtime, request.into_inner(), &replies);
            tracing::info!("{client} has left, and its tensors are freed");
            if let Err(status) = ended {
                let _ = replies.blocking_send(Err(status));
            }
            drop((place, in_session));
        };
        let thread = std::thread::Builder::new()
            .name("plugdock-session".into())
            .stack_size(STACK)
            .spawn(work);
        thread.map_err(|error| {
            Status::resource_exhausted(format!("the server cannot start a thread: {error}"))
        })?;
        Ok(Response::new(Box::pin(futures_util::stream::poll_fn(move |context| {
            queue.poll_recv(context)
        }))))
    }
}

fn serve(
    sessions: &Sessions,
    runtime: &Handle,
    mut requests: Streaming<Request>,
    replies: &Replies,
) -> Result<(), Status> {
    // The cause may name the server's files, so it stays here.
    let host = (sessions.new_host)().map_err(|error| {
        tracing::error!("cannot make a host for a client: {error}");
        Status::internal("the server cannot make a host; its log says why")
    })?;
    let (devices, mut is_draining) =
        (Devices::new(Some(sessions.limits.memory)), sessions.is_draining.subscribe());
    while !replies.is_closed() {
        let next = runtime.block_on(async {
            let has_nothing_to_lose = async {
                is_draining.wait_for(|is_draining| *is_draining).await.is_ok()
                    && !devices.holds_tensors()
            };
            tokio::select! {
                biased;
                next = requests.message() => next,
                true = has_nothing_to_lose => Err(stopping()),
                () = replies.closed() => Ok(None),
            }
        });
        let Some(request) = next? else { break };
        respond(&host, &devices, &request, replies);
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) connections: usize,
    pub(super) memory: u64,
    pub(super) client_timeout: Duration,
    pub(super) drain: Duration,
}
