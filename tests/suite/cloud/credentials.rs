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
    let run = |more: &str| {
        cat(&scratch, "s3", &format!("-o s3.endpoint={url} {more}"))
            .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{url}/container"))
            .fails(&["no usable credentials", "`anonymous`"])
    };
    run("");
    assert_eq!(server.1.lock().unwrap().len(), 0);
    run("-o s3.metadata=true");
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
