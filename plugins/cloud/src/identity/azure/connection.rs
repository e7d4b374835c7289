//! A connection string: `Name=value` pairs with semicolons between them.

use crate::identity::invalid;
use plugdock_sdk::Result;

/// Azurite's account and key, which are the same everywhere and are published by Microsoft.
const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
const EMULATOR_KEY: &str =
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

#[derive(Default)]
pub(super) struct Connection {
    pub(super) account: Option<String>,
    pub(super) endpoint: Option<String>,
    pub(super) key: Option<String>,
    pub(super) sas_token: Option<String>,
}

impl Connection {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let text = text.replace(['\r', '\n'], "");
        let fields = text.split(';').map(str::trim).filter(|field| !field.is_empty());
        let pairs: Option<Vec<_>> = fields.map(|field| field.split_once('=')).collect();
        let pairs = pairs.ok_or_else(|| invalid("the Azure connection string is not valid"))?;
        let get = |name: &str| {
            let found = pairs.iter().find(|(other, _)| other.trim().eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.trim().to_owned())
        };
        let (account, key) = (get("AccountName"), get("AccountKey"));
        if get("UseDevelopmentStorage").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            let account = account.unwrap_or(EMULATOR_ACCOUNT.into());
            let server =
                get("DevelopmentStorageProxyUri").unwrap_or("http://127.0.0.1:10000".into());
            return Ok(Self {
                endpoint: Some(format!("{server}/{account}")),
                account: Some(account),
                key: key.or(Some(EMULATOR_KEY.into())),
                sas_token: None,
            });
        }
        let scheme = get("DefaultEndpointsProtocol").unwrap_or("https".into());
        let suffix = get("EndpointSuffix").unwrap_or("core.windows.net".into());
        let of_account = account.as_ref().map(|name| format!("{scheme}://{name}.blob.{suffix}"));
        let endpoint = get("BlobEndpoint").or(of_account);
        Ok(Self { account, endpoint, key, sas_token: get("SharedAccessSignature") })
    }
}
