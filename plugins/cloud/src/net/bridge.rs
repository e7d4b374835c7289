//! Our transport as opendal's, and opendal's errors as ours.

use super::attempt::CopiedSize;
use super::{Body, Transport, status};
use crate::cache::lock;
use http::{HeaderMap, Request, Response};
use opendal::raw::{BoxedStaticFuture, Operation};
use opendal::{
    Buffer, ErrorKind, Execute, Executor, HttpBody, HttpTransport, HttpTransporter,
    OperationContext,
};
use plugdock_sdk::{Code, Error};
use std::sync::{Arc, Mutex};

/// Carries one operation's requests, and keeps what opendal does not pass on.
#[derive(Clone)]
pub(crate) struct Tap {
    transport: Transport,
    kept: Arc<Mutex<Kept>>,
    copied: CopiedSize,
}

#[derive(Default)]
struct Kept {
    headers: HeaderMap,
    /// An object's bytes. opendal would not tell whether the server had kept to the range.
    download: Option<Response<Body>>,
}

struct Spawner;

impl Execute for Spawner {
    fn execute(&self, task: BoxedStaticFuture<()>) {
        tokio::spawn(task);
    }
}

impl Tap {
    pub(crate) fn new(transport: &Transport) -> Self {
        Self { transport: transport.clone(), kept: Arc::default(), copied: CopiedSize(0) }
    }

    pub(crate) fn for_copy(transport: &Transport, size: u64) -> Self {
        Self { copied: CopiedSize(size), ..Self::new(transport) }
    }

    pub(crate) fn context(&self) -> OperationContext {
        OperationContext::from_parts(HttpTransporter::new(self.clone()), Executor::with(Spawner))
    }

    /// Of the latest answer.
    pub(crate) fn header(&self, name: &str) -> Option<String> {
        Some(lock(&self.kept).headers.get(name)?.to_str().ok()?.to_owned())
    }

    pub(crate) fn take_download(&self) -> Option<Response<Body>> {
        lock(&self.kept).download.take()
    }

    async fn exchange(&self, request: &Request<Buffer>) -> Result<Option<Response<Body>>, Error> {
        let Some(operation) = request.extensions().get::<Operation>() else {
            // A request for credentials. Their chain has other links to try.
            return self
                .transport
                .attempt(request)
                .await?
                .map(Some)
                .map_err(|failure| failure.error);
        };
        let response = self.transport.send(request).await?;
        let mut kept = lock(&self.kept);
        kept.headers = response.headers().clone();
        let response = status::judge(request, response)?;
        if *operation != Operation::Read {
            return Ok(Some(response));
        }
        kept.download = Some(response);
        Ok(None)
    }
}

impl HttpTransport for Tap {
    async fn fetch(&self, mut request: Request<Buffer>) -> opendal::Result<Response<HttpBody>> {
        request.extensions_mut().insert(self.copied);
        let failure = |message| opendal::Error::new(ErrorKind::Unexpected, message);
        let response = self
            .exchange(&request)
            .await
            .map_err(|error| failure("the request failed").set_source(error))?;
        let response = response.ok_or_else(|| failure("the answer was kept"))?;
        Ok(response.map(|body| {
            let chunks = Some(body.whole)
                .filter(|bytes| !bytes.is_empty())
                .map(|bytes| Ok(Buffer::from(bytes)));
            HttpBody::new(futures_util::stream::iter(chunks), None)
        }))
    }
}

/// Not by opendal's own text, which lists the request's URL and headers.
pub(crate) fn from_client(error: opendal::Error) -> Error {
    let source = std::error::Error::source(&error);
    if let Some(ours) = source.and_then(|source| source.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let cause = source.map(|source| format!(": {source}")).unwrap_or_default();
    if error.message().contains("sign") {
        return Code::Unauthenticated.because(format!(
            "no usable credentials were found{cause}; for public data, set the option `anonymous`"
        ));
    }
    let code = match error.kind() {
        ErrorKind::NotFound => Code::NotFound,
        ErrorKind::PermissionDenied => Code::PermissionDenied,
        ErrorKind::ConfigInvalid => Code::InvalidArgument,
        ErrorKind::ConditionNotMatch | ErrorKind::Conflict => Code::Aborted,
        _ => Code::Unknown,
    };
    code.because(format!("{}{cause}", error.message()))
}
