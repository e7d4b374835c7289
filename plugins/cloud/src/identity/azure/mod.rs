//! The account for Azure, and a secret that belongs to it or else an identity.

mod connection;
mod entra;

use super::renewed::{Expiring, Renewed};
use super::{endpoint_url, invalid, is_label, surroundings, variable};
use crate::net::{Sign, Transport};
use crate::settings::Settings;
use async_trait::async_trait;
use connection::Connection;
use http::request::Parts;
use plugdock_sdk::{Code, Result};
use reqsign_azure_storage::{Credential, RequestSigner};
use reqsign_core::time::Timestamp;
use reqsign_core::{Context, SignRequest, SigningCredential};
use std::sync::Arc;
use std::time::Duration;

pub(crate) struct Account {
    pub(crate) endpoint: String,
    /// The server reads the source of a copy by a URL, which needs this token too.
    pub(crate) sas_token: Option<String>,
    pub(crate) signer: Option<Arc<dyn Sign>>,
}

impl Account {
    pub(crate) fn find(settings: &Settings, transport: &Transport) -> Result<Self> {
        let option = |name| settings.text(name, &[]);
        let text = option("connection_string").or_else(|| {
            variable("AZURE_STORAGE_CONNECTION_STRING").filter(|_| option("account").is_none())
        });
        let connection = text.as_deref().map(Connection::parse).transpose()?.unwrap_or_default();
        let any = |names: &[&str]| names.iter().find_map(|name| variable(name));
        let usual =
            any(&["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME", "AZBLOB_ACCOUNT_NAME"]);
        let name =
            connection.account.or(option("account")).or(usual.clone().filter(|_| text.is_none()));
        let of_account = name.as_ref().filter(|name| is_label(name));
        let of_account = of_account.map(|name| format!("https://{name}.blob.core.windows.net"));
        let endpoint = option("endpoint").or(connection.endpoint).or(of_account).ok_or_else(|| {
            invalid("no storage account is named; set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT, or the option `account`")
        })?;
        let endpoint = endpoint_url(&endpoint, "https")?;
        if settings.is_anonymous {
            return Ok(Self { endpoint, sas_token: None, signer: None });
        }

        // A secret in the environment belongs to the account that the environment names, and goes to no other.
        let is_usual = name == usual && (name.is_some() || text.is_none());
        let secret = |names| any(names).filter(|_| is_usual);
        let keys = ["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY", "AZBLOB_ACCOUNT_KEY"];
        let sources = [
            (option("sas_token"), option("account_key")),
            (connection.sas_token, connection.key),
            (secret(&["AZURE_STORAGE_SAS_TOKEN"]), secret(&keys)),
        ];
        let (sas_token, key) = sources
            .into_iter()
            .find(|(token, key)| token.is_some() || key.is_some())
            .unwrap_or_default();
        let sas_token = sas_token.map(|token| token.trim_start_matches('?').to_owned());
        let fixed = match (&sas_token, key, name) {
            (Some(token), ..) => Some(Credential::with_sas_token(token)),
            (_, Some(key), Some(name)) => Some(Credential::with_shared_key(&name, &key)),
            (_, Some(_), None) => {
                return Err(invalid("an account's key is given without its name"));
            }
            _ => variable("AZURE_STORAGE_BEARER_TOKEN")
                .map(|token| Credential::with_bearer_token(&token, None)),
        };
        let (context, may_ask_metadata) =
            (surroundings::context(transport), settings.may_ask_metadata);
        let fetching = context.clone();
        let credential = Renewed::new(move || {
            let (fixed, context) = (fixed.clone(), fetching.clone());
            async move {
                match fixed {
                    Some(fixed) => Ok(fixed),
                    None => entra::token(&context, may_ask_metadata).await,
                }
            }
        });
        Ok(Self { endpoint, sas_token, signer: Some(Arc::new(Signer { context, credential })) })
    }
}

impl Expiring for Credential {
    fn lasts(&self, time: Duration) -> bool {
        self.is_valid_at(Timestamp::now() + time)
    }
}

struct Signer {
    context: Context,
    credential: Renewed<Credential>,
}

#[async_trait]
impl Sign for Signer {
    async fn sign(&self, request: &mut Parts) -> Result<()> {
        let (credential, signer) = (self.credential.get().await?, RequestSigner::new());
        signer.sign_request(&self.context, request, Some(&credential), None).await.map_err(
            |error| Code::Unauthenticated.because(format!("the request cannot be signed: {error}")),
        )
    }

    async fn discard(&self) {
        self.credential.discard().await;
    }
}
