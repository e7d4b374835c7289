//! Joins tonic's generated clients to a bare HTTP/2 connection.

use futures_util::future::BoxFuture;
use hyper::body::Incoming;
use hyper::client::conn::http2::SendRequest;
use hyper::{Request, Response};
use std::task::{Context, Poll};
use tonic::body::Body;

pub(crate) struct Http2(pub(crate) SendRequest<Body>);

impl tonic::codegen::Service<Request<Body>> for Http2 {
    type Response = Response<Incoming>;
    type Error = hyper::Error;
    type Future = BoxFuture<'static, hyper::Result<Self::Response>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<hyper::Result<()>> {
        self.0.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(self.0.send_request(request))
    }
}

/// The deepest cause is the one that says what happened.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    cause
        .downcast_ref::<tonic::Status>()
        .map_or_else(|| cause.to_string(), |status| status.message().into())
}
