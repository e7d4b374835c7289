//! A token of Microsoft Entra, from the sources of Azure's `DefaultAzureCredential` and in its order.

use crate::identity::{failed, none_found, variable};
use crate::net::Request;
use plugdock_sdk::Result;
use reqsign_azure_storage::{self as azure, Credential};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, ProvideCredential};
use serde_json::Value;
use tower::BoxError;

pub(super) async fn token(context: &Context, may_ask_metadata: bool) -> Result<Credential> {
    let set = |name: &'static str| variable(name).map(|_| name);
    if let Some(name) = set("AZURE_CLIENT_SECRET") {
        return configured(name, azure::ClientSecretCredentialProvider::new(), context).await;
    } else if let Some(name) = set("AZURE_CLIENT_CERTIFICATE_PATH") {
        return configured(name, azure::ClientCertificateCredentialProvider::new(), context).await;
    } else if let Some(name) = set("AZURE_FEDERATED_TOKEN_FILE") {
        return configured(name, azure::WorkloadIdentityCredentialProvider::new(), context).await;
    } else if let Some(name) =
        set("AZURE_SERVICE_CONNECTION_ID").or(set("ARM_OIDC_AZURE_SERVICE_CONNECTION_ID"))
    {
        return configured(name, azure::AzurePipelinesCredentialProvider::new(), context).await;
    }
    if may_ask_metadata {
        if let Some((url, secret)) = variable("IDENTITY_ENDPOINT").zip(variable("IDENTITY_HEADER"))
        {
            let token = of_app_service(context, url, secret).await;
            return token.map_err(|error| failed("IDENTITY_ENDPOINT", error));
        } else if let Ok(Some(token)) =
            azure::ImdsCredentialProvider::new().provide_credential(context).await
        {
            return Ok(token);
        }
    }
    match azure::AzureCliCredentialProvider::new().provide_credential(context).await {
        Ok(token) => token.ok_or_else(none_found),
        Err(error) => Err(none_found().context(error.to_string().trim())),
    }
}

async fn configured(
    name: &str,
    provider: impl ProvideCredential<Credential = Credential>,
    context: &Context,
) -> Result<Credential> {
    let token = provider.provide_credential(context).await.map_err(|error| failed(name, error))?;
    token.ok_or_else(|| {
        failed(
            name,
            "what it names cannot be read, or AZURE_TENANT_ID or AZURE_CLIENT_ID is not set",
        )
    })
}

/// The managed identity of App Service, Functions and Container Apps.
async fn of_app_service(
    context: &Context,
    url: String,
    secret: String,
) -> Result<Credential, BoxError> {
    let request = Request::new(http::Method::GET)
        .to(url)
        .query("api-version", "2019-08-01")
        .query("resource", "https://storage.azure.com/")
        .query_if("client_id", variable("AZURE_CLIENT_ID"))
        .header("x-identity-header", secret);
    let response =
        context.http_send(http::Request::from_parts(request.head()?, Default::default())).await?;
    if !response.status().is_success() {
        return Err(format!("the server says {}", response.status()).into());
    }
    let answer: Value = serde_json::from_slice(response.body())?;
    let token = answer["access_token"].as_str().ok_or("its answer has no token")?;
    let expiry =
        answer["expires_on"].as_i64().or_else(|| answer["expires_on"].as_str()?.parse().ok());
    Ok(Credential::with_bearer_token(token, expiry.map(Timestamp::from_second).transpose()?))
}
