//! Our transport as the HTTP client of Amazon's crates.

use super::surroundings::Surroundings;
use crate::net::Transport;
use aws_config::Region;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use bytes::Bytes;
use tower::BoxError;

pub(super) fn provider_config(transport: &Transport, region: &str) -> ProviderConfig {
    let connector = SharedHttpConnector::new(Surroundings(transport.clone()));
    ProviderConfig::without_region()
        .with_region(Some(Region::new(region.to_owned())))
        .with_http_client(http_client_fn(move |_, _| connector.clone()))
        // The transport has retried already.
        .with_retry_config(RetryConfig::disabled())
}

impl HttpConnector for Surroundings {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let this = self.clone();
        let exchange = async move {
            let request = request.try_into_http1x()?;
            let request =
                request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or_default()));
            Ok::<_, BoxError>(this.send(request).await?.map(Into::into).try_into()?)
        };
        HttpConnectorFuture::new(async { exchange.await.map_err(ConnectorError::io) })
    }
}
