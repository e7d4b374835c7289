//! Where endpoints, regions and credentials come from. The server only records what it is sent.

use super::*;
use plugdock_test_servers::{Head, Response, Server};
use std::sync::{Arc, Mutex};

struct Recorder(Server, Arc<Mutex<Vec<Head>>>);

impl Recorder {
    /// It serves `text` for any object, unless `refuse` has another answer.
    fn new(refuse: fn(&Head) -> Option<Response>) -> Self {
        let seen = Arc::<Mutex<Vec<Head>>>::default();
        let log = seen.clone();
        let server = Server::answering(move |head, _| {
            log.lock().unwrap().push(head.clone());
            refuse(head).unwrap_or_else(|| Response::new(200, "text").with("etag", "\"1\""))
        });
        Self(server, seen)
    }

    /// The target and the authorisation of the request that a `cat` ends with.
    fn after(&self, command: &mut Command) -> String {
        let outcome = command.arg("-vvv").succeeds();
        assert!(
            outcome.text() == "text" && !outcome.stderr.contains("hunter2"),
            "{}",
            outcome.stderr
        );
        let head = self.1.lock().unwrap().pop().unwrap();
        format!("{} {}", head.target, head.header("authorization").unwrap_or("unsigned"))
    }
}

fn cat(scratch: &Scratch, scheme: &str, more: &str) -> Command {
    let mut command =
        scratch.plugdock(&format!("cat {scheme}://bucket/a -o {scheme}.metadata=false {more}"));
    command.arg("--plugin").arg(build::library("cloud")).env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

#[test]
fn amazon_takes_profiles_the_environment_and_options_in_that_order() {
    let (scratch, server) = (Scratch::new(), Recorder::new(|_| None));
    let url = server.0.url();
    let helper = scratch.write(
        "helper.json",
        r#"{"Version": 1, "AccessKeyId": "FROMPROCESS", "SecretAccessKey": "hunter2"}"#,
    );
    scratch.write(
        "home/.aws/credentials",
        "[default]\naws_access_key_id = FROMFILE\naws_secret_access_key = hunter2\n",
    );
    let config = format!(
        "[default]\nregion = eu-west-3\nendpoint_url = {url}/file\n[profile team]\nendpoint_url = {url}/team\ncredential_process = cat {}\n",
        helper.display()
    );
    scratch.write("home/.aws/config", config);
    let keys = [
        ("AWS_ACCESS_KEY_ID", "FROMENV"),
        ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ("AWS_REGION", "sa-east-1"),
    ];
    let general = ("AWS_ENDPOINT_URL", format!("{url}/general"));
    assert_mentions(
        &server.after(&mut cat(&scratch, "s3", "")),
        &["/file/bucket/a", "FROMFILE", "eu-west-3"],
    );
    assert_mentions(
        &server.after(cat(&scratch, "s3", "").env("AWS_PROFILE", "team")),
        &["/team/bucket/a", "FROMPROCESS", "us-east-1"],
    );
    assert_mentions(
        &server.after(cat(&scratch, "s3", "").envs(keys).envs([general.clone()])),
        &["/general/", "FROMENV", "sa-east-1"],
    );
    assert_mentions(
        &server.after(
            cat(&scratch, "s3", "").envs([general, ("AWS_ENDPOINT_URL_S3", format!("{url}/s3"))]),
        ),
        &["/s3/bucket/a"],
    );
    assert_mentions(
        &server.after(cat(&scratch, "s3", "-o s3.profile=team").envs(keys)),
        &["FROMPROCESS"],
    );
    assert_mentions(
        &server.after(
            cat(&scratch, "s3", "-o s3.access_key_id=GIVEN -o s3.secret_access_key=hunter2")
                .envs(keys),
        ),
        &["GIVEN"],
    );
    assert_mentions(&server.after(&mut cat(&scratch, "s3", "-o s3.anonymous=true")), &["unsigned"]);
}

#[test]
fn without_credentials_it_says_so_and_the_switch_keeps_it_from_the_metadata_service() {
    let (scratch, server) = (Scratch::new(), Recorder::new(|_| Some(Response::new(404, ""))));
    let url = server.0.url();
    // Only if the container's service, here our own server, is asked does the switch make a difference.
    let run = |more: &str, words: &[&str]| {
        cat(&scratch, "s3", &format!("-o s3.endpoint={url} {more}"))
            .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{url}/container"))
            .fails(words)
    };
    run("", &["no usable credentials", "`anonymous`"]);
    assert_eq!(server.1.lock().unwrap().len(), 0);
    run("-o s3.metadata=true", &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "404"]);
    assert_eq!(server.1.lock().unwrap()[0].target, "/container");
}

#[test]
fn a_bucket_in_another_region_is_followed_and_no_redirect_is_a_success() {
    let moved = |head: &Head| {
        (!head.header("authorization")?.contains("ap-south-1"))
            .then(|| Response::new(301, "").with("x-amz-bucket-region", "ap-south-1"))
    };
    let (scratch, server, stubborn) = (
        Scratch::with(&["a="]),
        Recorder::new(moved),
        Recorder::new(|_| Some(Response::new(307, "").with("location", "/"))),
    );
    assert_mentions(
        &server.after(&mut command_with(
            &scratch,
            &s3_options(&server.0.url()),
            "cat s3://bucket/a",
        )),
        &["ap-south-1"],
    );
    for line in ["cat s3://bucket/a", "cp - s3://bucket/a", "ls s3://bucket"] {
        command_with(&scratch, &s3_options(&stubborn.0.url()), line).given(b"").expect(1, &["307"]);
    }
}

#[test]
fn google_and_azure_take_their_own_variables() {
    let (scratch, server) = (Scratch::new(), Recorder::new(|_| None));
    let url = server.0.url();
    assert_mentions(
        &server.after(cat(&scratch, "gs", "").env("STORAGE_EMULATOR_HOST", &url)),
        &["/storage/v1/b/bucket/o/a", "unsigned"],
    );
    assert_mentions(
        &server.after(&mut cat(
            &scratch,
            "gs",
            &format!("-o gs.endpoint={url} -o gs.token=hunter2"),
        )),
        &["Bearer hunter2"],
    );
    let connection =
        format!("BlobEndpoint={url}/account;SharedAccessSignature=sv=2022&sig=hunter2");
    assert_mentions(
        &server.after(cat(&scratch, "az", "").env("AZURE_STORAGE_CONNECTION_STRING", connection)),
        &["/account/bucket/a?", "sig=hunter2"],
    );
    let account = [("AZURE_STORAGE_ACCOUNT", "mine"), ("AZURE_STORAGE_KEY", "hunter2A")];
    assert_mentions(
        &server.after(cat(&scratch, "az", &format!("-o az.endpoint={url}")).envs(account)),
        &["SharedKey mine:"],
    );
    cat(&scratch, "az", "").fails(&["no storage account is named"]);
    assert!(
        !cat(&scratch, "az", "")
            .env("AZURE_STORAGE_CONNECTION_STRING", "hunter2")
            .fails(&["connection string"])
            .stderr
            .contains("hunter2")
    );
}

#[test]
fn amazons_files_read_the_same_however_they_were_saved() {
    let (scratch, server) = (Scratch::new(), Recorder::new(|_| None));
    let config = format!(
        "# Ours\n[profile team]\nregion = eu-west-3\ns3 =\n  region = nested\nendpoint_url = {}/file\n",
        server.0.url()
    );
    let keys = "[team]\naws_access_key_id = FROMFILE\naws_secret_access_key = hunter2\naws_session_token = a+b/c==\n";
    let retyped = |text: &str| {
        let shouted =
            text.replace("region", "Region").replace("aws_", "AWS_").replace("key_id", "KEY_ID");
        let others = [
            ("letter case", shouted.into()),
            ("CR", text.replace('\n', "\r").into()),
            (
                "spacing",
                text.replace(" = ", "=")
                    .replace('[', "[ ")
                    .replace("team]", " team ] # ours")
                    .into(),
            ),
            ("a comment in Latin-1", [b"; \xe9quipe\n", text.as_bytes()].concat()),
        ];
        saved::forms(text).into_iter().chain(others)
    };
    for ((form, config), (_, keys)) in retyped(&config).zip(retyped(keys)) {
        println!("{form}");
        scratch.write("home/.aws/config", config);
        scratch.write("home/.aws/credentials", keys);
        // If the endpoint were missed, only our own server could be reached.
        let mut command = cat(&scratch, "s3", "-o s3.profile=team -o s3.retries=0");
        command.env("https_proxy", server.0.url()).succeeds();
        let head = server.1.lock().unwrap().pop().unwrap();
        assert_eq!(
            (&*head.target, head.header("x-amz-security-token")),
            ("/file/bucket/a", Some("a+b/c=="))
        );
        assert_mentions(head.header("authorization").unwrap(), &["=FROMFILE/", "/eu-west-3/"]);
    }
}

#[test]
fn googles_files_read_the_same_however_they_were_saved() {
    let exchange = |head: &Head| {
        let token = r#"{"access_token": "exchanged", "expires_in": 3600}"#;
        (head.path() == "/token").then(|| Response::new(200, token))
    };
    let (scratch, server) = (Scratch::with(&["subject=hunter2"]), Recorder::new(exchange));
    // The one kind whose exchange goes to an address of the file's choice.
    let account = serde_json::json!({
        "type": "external_account",
        "audience": "a-pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": format!("{}/token", server.0.url()),
        "credential_source": {"file": scratch.path("subject"), "format": {"type": "text"}},
    });
    let cat = |more: &str| {
        let mut command = cat(&scratch, "gs", &format!("-o gs.endpoint={} {more}", server.0.url()));
        command.env("https_proxy", server.0.url());
        command
    };
    for (form, saved) in saved::forms(&format!("{account:#}\n")) {
        println!("{form}");
        let (named, usual) = (
            scratch.write("named.json", &saved),
            "home/.config/gcloud/application_default_credentials.json",
        );
        assert_mentions(
            &server.after(&mut cat("-o gs.credentials_file=named.json")),
            &["Bearer exchanged"],
        );
        assert_mentions(
            &server.after(cat("").env("GOOGLE_APPLICATION_CREDENTIALS", named)),
            &["Bearer exchanged"],
        );
        let usual = scratch.write(usual, &saved);
        assert_mentions(&server.after(&mut cat("")), &["Bearer exchanged"]);
        std::fs::remove_file(usual).unwrap();
    }
}

#[test]
fn a_google_file_that_is_named_and_bad_does_not_fall_through_to_gclouds() {
    let (scratch, server) = (Scratch::with(&["bad.json={"]), Recorder::new(|_| None));
    let user = r#"{"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}"#;
    scratch.write("home/.config/gcloud/application_default_credentials.json", user);
    for file in ["bad.json", "missing.json"] {
        cat(&scratch, "gs", &format!("-o gs.endpoint={}", server.0.url()))
            .envs([("GOOGLE_APPLICATION_CREDENTIALS", file), ("https_proxy", &server.0.url())])
            .fails(&["GOOGLE_APPLICATION_CREDENTIALS", file]);
    }
    assert_eq!(server.1.lock().unwrap().len(), 0);
}

#[test]
fn azures_sources_come_in_its_own_order_and_one_that_fails_is_named() {
    let tokens = |head: &Head| {
        let name = match head.path() {
            "/managed" if head.header("x-identity-header") == Some("hunter2") => "managed",
            "/tenant/oauth2/v2.0/token" => "entra",
            path => return (!path.ends_with("/a")).then(|| Response::new(400, "")),
        };
        let token = serde_json::json!({"access_token": name, "token_type": "Bearer", "expires_in": 3600, "expires_on": "4102444800"});
        Some(Response::new(200, token.to_string()))
    };
    let (scratch, server) = (Scratch::with(&["federated=hunter2"]), Recorder::new(tokens));
    let url = server.0.url();
    let cat = |variables: &[(&str, &str)]| {
        let mut command = cat(&scratch, "az", &format!("-o az.endpoint={url} -o az.metadata=true"));
        command.envs([
            ("IDENTITY_ENDPOINT", &*format!("{url}/managed")),
            ("IDENTITY_HEADER", "hunter2"),
        ]);
        command.envs([
            ("AZURE_AUTHORITY_HOST", &*url),
            ("AZURE_TENANT_ID", "tenant"),
            ("AZURE_CLIENT_ID", "client"),
        ]);
        command.env("https_proxy", &url).envs(variables.iter().copied());
        command
    };
    assert_mentions(&server.after(&mut cat(&[])), &["Bearer managed"]);
    for variable in
        [("AZURE_CLIENT_SECRET", "hunter2"), ("AZURE_FEDERATED_TOKEN_FILE", "federated")]
    {
        assert_mentions(&server.after(&mut cat(&[variable])), &["Bearer entra"]);
        cat(&[variable, ("AZURE_TENANT_ID", "misspelt")]).fails(&[variable.0]);
    }
    cat(&[("AZURE_FEDERATED_TOKEN_FILE", "missing")]).fails(&["AZURE_FEDERATED_TOKEN_FILE"]);
    cat(&[("IDENTITY_HEADER", "wrong")]).fails(&["IDENTITY_ENDPOINT"]);
}

#[test]
fn a_sas_token_goes_to_its_own_account_only_and_with_the_source_of_a_copy() {
    let (scratch, server) = (Scratch::new(), Recorder::new(|_| None));
    let endpoint = format!("-o az.endpoint={}", server.0.url());
    let mine =
        [("AZURE_STORAGE_ACCOUNT", "mine"), ("AZURE_STORAGE_SAS_TOKEN", "?sv=1&sig=hunter2")];
    // With no `az` program to ask.
    let mut other = cat(&scratch, "az", &format!("{endpoint} -o az.account=other"));
    other.envs(mine).env("PATH", scratch.root()).fails(&["no usable credentials"]);
    assert_eq!(server.1.lock().unwrap().len(), 0);
    let line = format!("cp az://bucket/a az://bucket/b {endpoint} -o az.metadata=false");
    scratch.plugdock(&line).envs(mine).succeeds();
    let copy = server.1.lock().unwrap().pop().unwrap();
    assert!(copy.header("x-ms-copy-source").unwrap().ends_with("/bucket/a?sv=1&sig=hunter2"));
}

#[test]
fn credentials_are_fetched_with_retries_and_again_when_the_server_says_they_have_expired() {
    let (scratch, fetches) = (Scratch::new(), std::sync::atomic::AtomicUsize::new(0));
    let server = Server::answering(move |head, _| match head.header("authorization") {
        Some(signature) if signature.contains("KEY3") => {
            Response::new(200, "text").with("etag", "\"1\"")
        }
        Some(_) => Response::new(400, "<Error><Code>ExpiredToken</Code></Error>"),
        None => match fetches.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            0 | 2 => Response::new(503, ""),
            count => {
                let keys = serde_json::json!({
                    "AccessKeyId": format!("KEY{count}"), "SecretAccessKey": "s", "Token": "t", "Expiration": "2099-01-01T00:00:00Z",
                });
                Response::new(200, keys.to_string())
            }
        },
    });
    let mut command =
        cat(&scratch, "s3", &format!("-o s3.endpoint={} -o s3.metadata=true", server.url()));
    command.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.url());
    assert_eq!(command.succeeds().text(), "text");
}
