use super::servers::assert_conforms;
use super::*;
use plugdock::Code;
use plugdock_test_servers::web_server;

#[test]
fn http_conforms() {
    let scratch = Scratch::new();
    scratch.plugdock("check --write-fixture fixture").succeeds();
    let server = web_server(scratch.path("fixture"));
    assert_conforms(scratch.plugdock(&format!("check --root {}/good", server.url())), 115);
}

#[test]
fn https_needs_a_trusted_certificate() {
    let scratch = Scratch::with(&["a=text"]);
    let make = "new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'; $new -subj /CN=ca -keyout ca.key -out ca.pem
        $new -subj /CN=leaf -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
        $new -subj /CN=other -keyout other.key -out other.pem";
    scratch.script("", make).succeeds();
    let server = Installed::https(scratch.root(), &data("https"));
    let trusting = |roots, line: &str| {
        let mut command =
            scratch.plugdock(&line.replace('@', &format!("https://127.0.0.1:{}", server.port)));
        command.env("SSL_CERT_FILE", scratch.path(roots));
        command
    };
    assert_eq!(trusting("ca.pem", "cat @/a").succeeds().text(), "text");
    trusting("other.pem", "cat @/a").fails(&["certificate"]);
    scratch.write("bucket/a", "object");
    let s3 = "cat s3://bucket/a -o s3.endpoint=@ -o s3.anonymous=true -o s3.metadata=false";
    assert_eq!(
        trusting("other.pem", s3).env("AWS_CA_BUNDLE", "ca.pem").succeeds().text(),
        "object"
    );
    trusting("ca.pem", s3).env("AWS_CA_BUNDLE", "missing.pem").fails(&["missing.pem"]);
    scratch.plugdock("check --write-fixture fixture").succeeds();
    assert_conforms(trusting("ca.pem", "check --root @/fixture --filter read/"), 25);
}

#[test]
fn every_manner_of_server_gives_the_right_bytes() {
    let (scratch, files) = (Scratch::new(), files_with(&Vec::new()));
    let server = web_server(scratch.root().into());
    for (manner, len) in ["good", "lax", "whole", "chunked", "bare", "moved"]
        .into_iter()
        .flat_map(|manner| [0, 1, 5000, 3 * MIB].map(|len| (manner, len)))
    {
        scratch.write(format!("a {len}"), noise(len));
        for _ in 0..2 {
            assert!(
                files
                    .read(format!("{}/{manner}/a%20{len}?signature=1#part", server.url()))
                    .unwrap()
                    == noise(len),
                "{len} bytes from {manner}"
            );
        }
    }
    assert_fails(
        files.read(format!("{}/loop/a%200", server.url())),
        Code::FailedPrecondition,
        &["more than 10 times"],
    );
    assert_fails(files.read(format!("{}/good/missing", server.url())), Code::NotFound, &["404"]);
    assert_fails(
        files.write(format!("{}/good/new", server.url()), ""),
        Code::Unimplemented,
        &["read-only"],
    );
}

#[test]
fn a_change_is_noticed_even_if_the_server_ignores_the_condition() {
    let (scratch, files) = (Scratch::new(), files_with(&Vec::new()));
    let server = web_server(scratch.root().into());
    scratch.write("a", noise(3 * MIB));
    let file = files.open(format!("{}/lax/a", server.url())).unwrap();
    std::fs::rename(scratch.write("b", vec![0; 3 * MIB]), scratch.path("a")).unwrap();
    assert_fails(file.read_at(2 * MIB as u64, &mut [0]), Code::Aborted, &["has changed"]);
}
