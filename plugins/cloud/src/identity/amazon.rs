//! The keys, the region and the endpoint for S3, chosen as botocore chooses them.

use super::profiles::{Profiles, with_home};
use super::renewed::{Expiring, Renewed};
use super::{endpoint_url, failed, invalid, is_label, none_found, smithy, variable};
use crate::net::{Sign, Transport};
use crate::settings::Settings;
use async_trait::async_trait;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider as Provider};
use aws_sigv4::http_request::{self as sigv4, SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use http::request::Parts;
use plugdock_sdk::{Code, Result};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Each of these in a profile says where its credentials come from.
const SOURCE_KEYS: [&str; 9] = [
    "role_arn",
    "web_identity_token_file",
    "sso_session",
    "sso_start_url",
    "credential_process",
    "login_session",
    "credential_source",
    "aws_access_key_id",
    "aws_secret_access_key",
];

pub(crate) struct Account {
    /// Absent for Amazon's own, which depends on the region.
    pub(crate) endpoint: Option<String>,
    pub(crate) region: String,
    /// Whether a bucket goes in the host's name, if the user has said.
    pub(crate) is_virtual: Option<bool>,
    /// The labels in front of the region in Amazon's own names.
    pub(crate) service_labels: String,
    keys: Option<Arc<Renewed<Credentials>>>,
}

/// Where credentials come from. Only the machine's role, which nobody has configured, has no name.
struct Source(Option<String>, Provider);

impl Account {
    pub(crate) async fn find(settings: &Settings, transport: &Transport) -> Result<Self> {
        let option = |name| settings.text(name, &[]);
        let given = match (option("access_key_id"), option("secret_access_key")) {
            (Some(id), Some(secret)) => {
                Some(fixed("the options", id, secret, option("session_token")))
            }
            (None, None) => None,
            _ => {
                return Err(invalid(
                    "the options `access_key_id` and `secret_access_key` go together",
                ));
            }
        };
        let profiles = Profiles::load(settings, given.is_some() || settings.is_anonymous).await?;
        if let Some(bundle) = profiles.setting("ca_bundle") {
            transport.trust_only(with_home(bundle));
        }
        let region = settings.text("region", &["AWS_REGION", "AWS_DEFAULT_REGION"]);
        let region = region.as_deref().or(profiles.get("region")).unwrap_or("us-east-1").to_owned();
        let endpoint =
            option("endpoint").map_or_else(|| profiles.s3_endpoint(), |url| Ok(Some(url)))?;
        let endpoint = endpoint.map(|url| endpoint_url(&url, "https")).transpose()?;
        let endpoint = endpoint.filter(|url| url != "https://s3.amazonaws.com");
        if endpoint.is_none() && !is_label(&region) {
            return Err(invalid(format!("{region:?} is not the name of a region")));
        }
        let source = match given {
            _ if settings.is_anonymous => None,
            Some(given) => Some(given),
            None => {
                Some(choose(settings, &profiles, &smithy::provider_config(transport, &region))?)
            }
        };
        let addressing = option("addressing").filter(|style| style != "auto");
        let addressing = addressing.as_deref().or(profiles.of_s3("addressing_style"));
        let suffix = |key, suffix| if profiles.is_on(key) { suffix } else { "" };
        Ok(Self {
            is_virtual: addressing.filter(|style| *style != "auto").map(|style| style == "virtual"),
            service_labels: [
                "s3",
                suffix("use_fips_endpoint", "-fips"),
                suffix("use_dualstack_endpoint", ".dualstack"),
            ]
            .concat(),
            keys: source.map(Source::renewed).map(Arc::new),
            endpoint,
            region,
        })
    }

    pub(crate) fn signer(&self, service: &'static str, region: &str) -> Option<Arc<dyn Sign>> {
        Some(Arc::new(Signer { keys: self.keys.clone()?, service, region: region.into() }))
    }
}

fn fixed(name: &str, id: String, secret: String, token: Option<String>) -> Source {
    Source(Some(name.into()), Provider::new(Credentials::new(id, secret, token, None, "plugdock")))
}

fn choose(settings: &Settings, profiles: &Profiles, config: &ProviderConfig) -> Result<Source> {
    let from_environment = |name| variable(name).filter(|_| !profiles.is_explicit);
    if let Some(id) = from_environment("AWS_ACCESS_KEY_ID") {
        let secret = variable("AWS_SECRET_ACCESS_KEY")
            .ok_or_else(|| failed("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY is not set"))?;
        let token = variable("AWS_SESSION_TOKEN").or(variable("AWS_SECURITY_TOKEN"));
        return Ok(fixed("the environment", id, secret, token));
    }
    let key = SOURCE_KEYS.into_iter().find(|key| profiles.get(key).is_some());
    let assumes_role = key == Some("role_arn") && profiles.get("web_identity_token_file").is_none();
    if !assumes_role && from_environment("AWS_WEB_IDENTITY_TOKEN_FILE").is_some() {
        let provider = WebIdentityTokenCredentialsProvider::builder().configure(config).build();
        return Ok(Source(Some("AWS_WEB_IDENTITY_TOKEN_FILE".into()), Provider::new(provider)));
    }
    let in_file = |key| profiles.credentials.get(key).map(str::to_owned);
    if key == Some("credential_process")
        && let Some((id, secret)) =
            in_file("aws_access_key_id").zip(in_file("aws_secret_access_key"))
    {
        return Ok(fixed("the credentials file", id, secret, in_file("aws_session_token")));
    }
    let [container, machine] = services(settings, config);
    let Some(key) = key else {
        let variables =
            ["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"];
        let set = variables.into_iter().find(|name| variable(name).is_some());
        return Ok(match set.filter(|_| settings.may_ask_metadata) {
            Some(name) => Source(Some(name.into()), container),
            None => Source(None, machine),
        });
    };
    let provider = ProfileFileCredentialsProvider::builder()
        .configure(config)
        .profile_files(profiles.files.clone())
        .profile_name(&profiles.name)
        .with_custom_provider("EcsContainer", container)
        .with_custom_provider("Ec2InstanceMetadata", machine);
    let name = format!("the `{key}` of the AWS profile {:?}", profiles.name);
    Ok(Source(Some(name), Provider::new(provider.build())))
}

/// The metadata services of a container and of a machine.
fn services(settings: &Settings, config: &ProviderConfig) -> [Provider; 2] {
    if !settings.may_ask_metadata {
        let refuse = || async { Err(CredentialsError::not_loaded("the option `metadata` is off")) };
        return [(); 2].map(|()| Provider::new(provide_credentials_fn(refuse)));
    }
    let client = aws_config::imds::Client::builder().configure(config).max_attempts(1).build();
    [
        Provider::new(EcsCredentialsProvider::builder().configure(config).build()),
        Provider::new(
            ImdsCredentialsProvider::builder().configure(config).imds_client(client).build(),
        ),
    ]
}

impl Source {
    fn renewed(self) -> Renewed<Credentials> {
        Renewed::new(move || {
            let (name, provider) = (self.0.clone(), self.1.clone());
            async move {
                provider.provide_credentials().await.map_err(|error| match (name, &error) {
                    (None, CredentialsError::CredentialsNotLoaded(_)) => none_found(),
                    (name, _) => {
                        failed(name.as_deref().unwrap_or("the machine's role"), causes(&error))
                    }
                })
            }
        })
    }
}

/// The outermost only says that something went wrong.
fn causes(error: &CredentialsError) -> String {
    let chain = std::iter::successors(std::error::Error::source(error), |error| error.source());
    let mut causes: Vec<_> = chain.map(ToString::to_string).collect();
    causes.retain(|cause| *cause != error.to_string());
    causes.dedup();
    if causes.is_empty() { error.to_string() } else { causes.join(": ").trim().into() }
}

impl Expiring for Credentials {
    fn lasts(&self, time: Duration) -> bool {
        self.expiry().is_none_or(|expiry| SystemTime::now() + time < expiry)
    }
}

struct Signer {
    keys: Arc<Renewed<Credentials>>,
    service: &'static str,
    region: String,
}

#[async_trait]
impl Sign for Signer {
    async fn sign(&self, request: &mut Parts) -> Result<()> {
        let identity = self.keys.get().await?.into();
        let mut settings = SigningSettings::default();
        settings.percent_encoding_mode = sigv4::PercentEncodingMode::Single;
        settings.payload_checksum_kind = sigv4::PayloadChecksumKind::XAmzSha256;
        settings.uri_path_normalization_mode = sigv4::UriPathNormalizationMode::Disabled;
        let parameters = SigningParams::builder().identity(&identity).settings(settings);
        let parameters = parameters.name(self.service).region(&self.region).time(SystemTime::now());
        let headers = request.headers.iter();
        let headers = headers.filter_map(|(name, value)| {
            Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?))
        });
        let signed = || -> Result<_, tower::BoxError> {
            let (method, uri) = (request.method.as_str(), request.uri.to_string());
            let signable =
                SignableRequest::new(method, uri, headers, SignableBody::UnsignedPayload)?;
            let (added, _) = sigv4::sign(signable, &parameters.build()?.into())?.into_parts();
            let added = added.headers().map(|(name, value)| Ok((name.parse()?, value.parse()?)));
            added.collect::<Result<Vec<(http::HeaderName, http::HeaderValue)>, _>>()
        };
        let added = signed().map_err(|error| {
            Code::Unauthenticated.because(format!(
                "the request cannot be signed; look for a stray character in the key's id, the session token or the \
                 region: {error}"
            ))
        })?;
        request.headers.extend(added);
        Ok(())
    }

    async fn discard(&self) {
        self.keys.discard().await;
    }
}
