//! Amazon's two files, and the profile that is chosen in them.

use super::{invalid, saved, variable};
use crate::settings::Settings;
use aws_config::profile::ProfileSet;
use aws_runtime::env_config::EnvConfigValue;
use aws_runtime::env_config::file::{EnvConfigFileKind as Kind, EnvConfigFiles};
use aws_types::os_shim_internal::{Env, Fs};
use plugdock_sdk::Result;
use std::io::ErrorKind;

pub(super) struct Profiles {
    pub(super) name: String,
    /// Whether an option named it. The keys in the environment then do not count.
    pub(super) is_explicit: bool,
    pub(super) files: EnvConfigFiles,
    pub(super) both: ProfileSet,
    /// The file of credentials alone, whose keys outrank a `credential_process`.
    pub(super) credentials: ProfileSet,
    config_text: String,
}

pub(super) fn with_home(path: String) -> String {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest).to_string_lossy().into(),
        _ => path,
    }
}

async fn read(path_variable: &str, usual: &str) -> Result<String> {
    let path = with_home(variable(path_variable).unwrap_or(usual.into()));
    match saved::read_ini(&path).await {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(String::new())
        }
        // A service that runs as another user than `HOME`'s cannot tell whether the file is there.
        Err(_) if std::fs::exists(&path).is_err() => Ok(String::new()),
        text => text.map_err(|error| invalid(format!("cannot read {path}: {error}"))),
    }
}

async fn parse(files: &EnvConfigFiles, name: &str) -> Result<ProfileSet> {
    let parsed =
        aws_config::profile::load(&Fs::real(), &Env::real(), files, Some(name.to_owned().into()))
            .await;
    parsed.map_err(|error| {
        // The cause gives the line's number, and not its text.
        let cause = std::error::Error::source(&error).map(ToString::to_string).unwrap_or_default();
        invalid(format!("cannot read the AWS config files: {}", cause.replace('\n', "")))
    })
}

impl Profiles {
    /// With `is_optional`, a profile that only the environment names need not exist.
    pub(super) async fn load(settings: &Settings, is_optional: bool) -> Result<Self> {
        let explicit = settings.text("profile", &[]).map(|name| (name, "the option `profile`"));
        let is_explicit = explicit.is_some();
        let chosen = explicit.or_else(|| {
            let variables = ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"];
            variables.into_iter().find_map(|name| Some((variable(name)?, name)))
        });
        let name = chosen.as_ref().map_or("default", |(name, _)| name).to_owned();
        let config_text = read("AWS_CONFIG_FILE", "~/.aws/config").await?;
        let keys = read("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials").await?;
        let with_config = |config: &str| {
            let files = EnvConfigFiles::builder().with_contents(Kind::Config, config);
            files.with_contents(Kind::Credentials, &keys).build()
        };
        let files = with_config(&config_text);
        let (both, credentials) =
            (parse(&files, &name).await?, parse(&with_config(""), &name).await?);
        if let Some((_, origin)) = chosen.filter(|_| is_explicit || !is_optional)
            && name != "default"
            && both.get_profile(&name).is_none()
        {
            return Err(invalid(format!(
                "{origin} names the profile {name:?}, which is in neither of the AWS config files"
            )));
        }
        Ok(Self { name, is_explicit, files, both, credentials, config_text })
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.both.get(key).filter(|value| !value.is_empty())
    }

    /// The variable `AWS_<KEY>`, or else the profile's key.
    pub(super) fn setting(&self, key: &str) -> Option<String> {
        variable(&format!("AWS_{}", key.to_uppercase())).or(self.get(key).map(str::to_owned))
    }

    pub(super) fn is_on(&self, key: &str) -> bool {
        self.setting(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// A key that is indented below the profile's `s3 =`.
    pub(super) fn of_s3(&self, key: &str) -> Option<&str> {
        let mut pairs = self.get("s3")?.lines().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
    }

    pub(super) fn s3_endpoint(&self) -> Result<Option<String>> {
        if self.is_on("ignore_configured_endpoint_urls") {
            return Ok(None);
        } else if let Some(url) = variable("AWS_ENDPOINT_URL_S3").or(variable("AWS_ENDPOINT_URL")) {
            return Ok(Some(url));
        }
        // Passing over a misspelt name would send the requests to Amazon.
        if let Some(name) = self.get("services")
            && !self.config_text.lines().any(|line| line == format!("[services {name}]"))
        {
            return Err(invalid(format!(
                "the AWS profile {:?} names the services {name:?}, and the config file has no such section",
                self.name
            )));
        }
        let url = EnvConfigValue::new().profile("endpoint_url").service_id("s3");
        let url =
            url.load(&Env::from_slice(&[]), Some(&self.both)).map(|(url, _)| url.into_owned());
        Ok(url.filter(|url| !url.is_empty()))
    }
}
