//! What reqsign's providers of Google's and Azure's credentials may use: our transport, files and helper programs.

use super::saved;
use crate::net::{Purpose, Request, Transport};
use crate::threads;
use bytes::Bytes;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, OsEnv, Result,
};
use std::process::{Command, Stdio};

#[derive(Clone)]
pub(super) struct Surroundings(pub(super) Transport);

pub(super) fn context(transport: &Transport) -> Context {
    let all = Surroundings(transport.clone());
    let context = Context::new().with_env(OsEnv).with_file_read(all.clone());
    context.with_command_execute(all.clone()).with_http_send(all)
}

impl std::fmt::Debug for Surroundings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Surroundings")
    }
}

impl Surroundings {
    /// With the same retries as any other request.
    pub(super) async fn send(
        &self,
        request: http::Request<Bytes>,
    ) -> plugdock_sdk::Result<http::Response<Bytes>> {
        let (head, body) = request.into_parts();
        let headers = head.headers.iter().filter(|(name, _)| *name != "content-length");
        let headers = headers.map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        let request = Request::new(head.method).to(head.uri.to_string()).headers(headers);
        let answer = self.0.send(&request.body(body).purpose(Purpose::Credentials)).await?;
        let mut response = http::Response::new(answer.body);
        (*response.status_mut(), *response.headers_mut()) = (answer.status, answer.headers);
        Ok(response)
    }
}

impl HttpSend for Surroundings {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        self.send(request).await.map_err(|error| Error::unexpected(error.to_string()))
    }
}

impl FileRead for Surroundings {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let read = saved::read(path).await;
        read.map_err(|error| Error::unexpected(format!("cannot read {path}: {error}")))
    }
}

impl CommandExecute for Surroundings {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null());
        let output = threads::on_own_thread(move || command.output()).await.flatten();
        let output =
            output.map_err(|error| Error::unexpected(format!("cannot run {program}: {error}")))?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}
