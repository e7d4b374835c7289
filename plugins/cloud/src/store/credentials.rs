//! Letting a chain of credentials run the helper programs that a user has configured, and read the user's files.

use super::saved::AsSaved;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, ProvideCredential, ProvideCredentialChain, Result,
};
use std::fmt;
use std::process::{Command, Stdio};

/// opendal gives its chains no way to run a program, so `credential_process` and `az` would be skipped.
struct WithPrograms<P>(P);

/// A chain logs its providers, and some of those would print their keys.
impl<P> fmt::Debug for WithPrograms<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(std::any::type_name::<P>())
    }
}

pub(super) fn chain<P: ProvideCredential>(provider: P) -> ProvideCredentialChain<P::Credential> {
    ProvideCredentialChain::new().push(WithPrograms(provider))
}

impl<P: ProvideCredential> ProvideCredential for WithPrograms<P> {
    type Credential = P::Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Self::Credential>> {
        self.0
            .provide_credential(
                &context.clone().with_command_execute(Programs).with_file_read(AsSaved),
            )
            .await
    }
}

#[derive(Debug)]
struct Programs;

impl CommandExecute for Programs {
    /// On a thread, since tokio's own way would install a signal handler in the embedder's process.
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> Result<CommandOutput> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null());
        let output = tokio::task::spawn_blocking(move || command.output())
            .await
            .map_err(std::io::Error::other)
            .flatten();
        let output = output.map_err(|error| {
            reqsign_core::Error::unexpected(format!("cannot run {program}: {error}"))
        })?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}
