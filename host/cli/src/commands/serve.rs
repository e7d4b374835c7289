//! `plugdock serve`

use crate::args::{HostOptions, Serving, wrong_usage};
use crate::{output, setup, sys};
use plugdock::Result;
use plugdock_wire::Server;
use serde_json::json;

const TOKEN: &str = "PLUGDOCK_SERVE_TOKEN";

pub(super) fn run(options: &HostOptions, serving: &Serving) -> Result<()> {
    let mut builder = Server::builder()
        .address(serving.listen)
        .max_connections(serving.max_connections)
        .memory_per_client(serving.memory_per_client)
        .client_timeout(serving.client_timeout)
        .drain(serving.drain);
    builder = match (&serving.token_file, std::env::var_os(TOKEN).filter(|token| !token.is_empty()))
    {
        (Some(path), _) => builder.token_file(path),
        (None, Some(token)) => builder.token(&token.to_string_lossy()),
        (None, None) => {
            wrong_usage(&format!("a server needs a token: give --token-file, or set {TOKEN}"))
        }
    };
    if let Some((certificates, key)) = serving.tls_cert.as_ref().zip(serving.tls_key.as_ref()) {
        builder = builder.tls(certificates, key);
    }
    // So that a wrong option or library stops the server now, and not each client later.
    setup::host(options)?;
    let server = builder.bind()?;
    sys::catch_signals();
    output::print(|out| match serving.format.json {
        true => writeln!(out, "{}", json!({"address": server.address().to_string()})),
        false => writeln!(out, "listening on {}", server.address()),
    })?;
    let options = options.clone();
    server.run(move || setup::host(&options), sys::is_interrupted)?;
    sys::take_signal();
    Ok(())
}
