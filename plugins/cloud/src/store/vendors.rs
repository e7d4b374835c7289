//! Finding the endpoint and the credentials where each vendor's own tools find them.

use super::credentials::chain;
use super::saved::AsSaved;
use crate::net::from_client;
use crate::settings::{Settings, Vendor};
use opendal::raw::Servicer;
use opendal::services::{Azblob, Gcs, S3};
use opendal::{Builder, Operator};
use opendal_service_azure_common::{AzureStorageService, azure_config_from_connection_string};
use plugdock_sdk::{Code, Error, Result};
use reqsign_aws_v4::{self as aws, SharedConfig};
use reqsign_core::{Context, OsEnv};
use reqsign_google as google;

pub(super) struct Access {
    settings: Settings,
    /// Absent for Amazon's own, which depends on the region.
    endpoint: Option<String>,
    pub(super) region: String,
    is_anonymous: bool,
    azure: AzureAccount,
}

#[derive(Default)]
struct AzureAccount {
    name: Option<String>,
    key: Option<String>,
    sas_token: Option<String>,
}

fn invalid(reason: impl Into<String>) -> Error {
    Code::InvalidArgument.because(reason.into())
}

fn with_scheme(endpoint: String, scheme: &str) -> Result<String> {
    let endpoint =
        if endpoint.contains("://") { endpoint } else { format!("{scheme}://{endpoint}") };
    // Not quoted: what is wrong with it may be a password or a signature.
    match reqwest::Url::parse(&endpoint) {
        Ok(url)
            if matches!(url.scheme(), "http" | "https")
                && url.query().is_none()
                && url.username().is_empty() =>
        {
            Ok(url.as_str().trim_end_matches('/').into())
        }
        _ => Err(invalid("the endpoint is not a plain http or https URL")),
    }
}

impl Access {
    pub(super) async fn find(settings: &Settings) -> Result<Self> {
        let mut access = Self {
            settings: settings.clone(),
            endpoint: None,
            region: String::new(),
            is_anonymous: settings.is_anonymous,
            azure: AzureAccount::default(),
        };
        let endpoint = match settings.vendor {
            Vendor::S3 => access.find_amazon().await?,
            Vendor::Azure => Some(access.find_azure()?),
            _ => Some(access.find_google()?),
        };
        access.endpoint = endpoint.map(|endpoint| with_scheme(endpoint, "https")).transpose()?;
        Ok(access)
    }

    pub(super) fn origin(&self) -> &str {
        self.endpoint.as_deref().unwrap_or("https://s3.amazonaws.com")
    }

    async fn find_amazon(&mut self) -> Result<Option<String>> {
        let (settings, name) = (&self.settings, self.settings.text("profile", &["AWS_PROFILE"]));
        let config =
            name.iter().fold(SharedConfig::new(), |config, name| config.with_profile(name));
        let profile = config.load(&Context::new().with_file_read(AsSaved).with_env(OsEnv)).await;
        let profile = profile
            .map_err(|error| invalid(format!("cannot read the AWS config files: {error}")))?;
        if settings.text("access_key_id", &[]).is_some()
            != settings.text("secret_access_key", &[]).is_some()
        {
            return Err(invalid("the options `access_key_id` and `secret_access_key` go together"));
        }
        let from_profile =
            |text: Option<&str>| text.filter(|text| !text.is_empty()).map(str::to_owned);
        self.region = settings
            .text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"])
            .or(from_profile(profile.get("region")))
            .unwrap_or_else(|| "us-east-1".into());
        Ok(settings
            .text("endpoint", &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])
            .or(from_profile(profile.get("endpoint_url"))))
    }

    fn find_google(&mut self) -> Result<String> {
        match (
            self.settings.text("endpoint", &[]),
            self.settings.text("", &["STORAGE_EMULATOR_HOST"]),
        ) {
            (None, Some(emulator)) => {
                // As in Google's clients, real credentials are not sent to an emulator unasked.
                self.is_anonymous |= self
                    .settings
                    .text("token", &[])
                    .or(self.settings.text("credentials_file", &[]))
                    .is_none();
                with_scheme(emulator, "http")
            }
            (endpoint, _) => {
                Ok(endpoint.unwrap_or_else(|| "https://storage.googleapis.com".into()))
            }
        }
    }

    fn find_azure(&mut self) -> Result<String> {
        let settings = &self.settings;
        // An account that is named in the options is not mixed with another from the environment.
        let is_named = settings.text("account", &[]).is_some()
            || settings.text("connection_string", &[]).is_some();
        let text = |option, variable| settings.text(option, &[variable][..usize::from(!is_named)]);
        let parsed = text("connection_string", "AZURE_STORAGE_CONNECTION_STRING")
            .map(|text| azure_config_from_connection_string(&text, AzureStorageService::Blob));
        let parsed = parsed
            .transpose()
            .map_err(|_| invalid("the Azure connection string is not valid"))?
            .unwrap_or_default();
        self.azure = AzureAccount {
            name: parsed.account_name.or(text("account", "AZURE_STORAGE_ACCOUNT")),
            key: settings
                .text("account_key", &[])
                .or(parsed.account_key)
                .or(text("", "AZURE_STORAGE_KEY")),
            sas_token: settings
                .text("sas_token", &[])
                .or(parsed.sas_token)
                .or(text("", "AZURE_STORAGE_SAS_TOKEN")),
        };
        let of_account =
            self.azure.name.as_ref().map(|name| format!("https://{name}.blob.core.windows.net"));
        settings.text("endpoint", &[]).or(parsed.endpoint).or(of_account).ok_or_else(|| {
            invalid("no storage account is named; set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT, or the option `account`")
        })
    }

    pub(super) fn service(&self, bucket: &str, region: &str) -> Result<Servicer> {
        fn build(builder: impl Builder) -> Result<Servicer> {
            Ok(Operator::new(builder).map_err(from_client)?.base_service().clone())
        }
        match self.settings.vendor {
            Vendor::S3 => build(self.amazon(bucket, region)),
            Vendor::Azure => build(self.azure(bucket)),
            _ => build(self.google(bucket)),
        }
    }

    fn amazon(&self, bucket: &str, region: &str) -> S3 {
        let option = |name| self.settings.text(name, &[]);
        let suffix = if region.starts_with("cn-") { ".cn" } else { "" };
        let endpoint = self
            .endpoint
            .clone()
            .unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com{suffix}"));
        let mut builder = S3::default().bucket(bucket).region(region).endpoint(&endpoint);
        // A dot would put the name outside the wildcard certificate, and old names are no host names.
        if self.endpoint.is_none()
            && bucket
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        {
            builder = builder.enable_virtual_host_style();
        }
        if self.is_anonymous {
            return builder.skip_signature();
        } else if let Some((id, secret)) = option("access_key_id").zip(option("secret_access_key"))
        {
            let keys = aws::StaticCredentialProvider::new(&id, &secret);
            return builder.credential_provider_chain(chain(
                option("session_token")
                    .iter()
                    .fold(keys, |keys, token| keys.with_session_token(token)),
            ));
        }
        let mut links = aws::DefaultCredentialProvider::builder();
        links = option("profile")
            .iter()
            .fold(links, |links, profile| links.no_env().with_profile(profile));
        links = if self.settings.may_ask_metadata { links } else { links.no_imds().no_ecs() };
        builder.credential_provider_chain(chain(links.build()))
    }

    fn google(&self, bucket: &str) -> Gcs {
        let mut builder = Gcs::default().bucket(bucket).endpoint(self.origin());
        // Credentials that were named must not give way to others.
        builder =
            match (self.settings.text("token", &[]), self.settings.text("credentials_file", &[])) {
                (Some(token), _) => builder.token(token),
                (_, Some(path)) => builder
                    .credential_provider_chain(chain(google::FileCredentialProvider::new(path)))
                    .disable_vm_metadata(),
                _ => builder.credential_provider_chain(chain(
                    google::DefaultCredentialProvider::builder().no_vm_metadata().build(),
                )),
            }
            .disable_config_load();
        builder =
            if self.settings.may_ask_metadata { builder } else { builder.disable_vm_metadata() };
        if self.is_anonymous { builder.skip_signature() } else { builder }
    }

    fn azure(&self, container: &str) -> Azblob {
        let mut builder = Azblob::default().container(container).endpoint(self.origin());
        builder = self.azure.name.iter().fold(builder, |builder, name| builder.account_name(name));
        match (&self.azure.sas_token, &self.azure.key) {
            _ if self.is_anonymous => builder.skip_signature(),
            (Some(token), _) => builder.sas_token(token.trim_start_matches('?')),
            (_, Some(key)) if self.azure.name.is_some() => builder.account_key(key),
            _ => {
                let links = reqsign_azure_storage::DefaultCredentialProvider::builder();
                builder.credential_provider_chain(chain(
                    if self.settings.may_ask_metadata { links } else { links.no_imds() }.build(),
                ))
            }
        }
    }
}
