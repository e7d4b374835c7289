//! `plugdock mount`

use crate::args::{HostOptions, Mounting};
use crate::{report, setup, sys};
use plugdock::{Code, Error, Result, Uri};
use plugdock_fuse::{Mount, Settings};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(10);
/// What a daemon tells its parent in place of an error.
const READY: &str = "\0";

pub(super) fn run(options: &HostOptions, mounting: &Mounting) -> Result<()> {
    if mounting.daemon {
        return run_daemon(options, mounting);
    }
    let mount = start(options, mounting)?;
    match mounting.command.split_first() {
        Some((program, arguments)) => run_command(mount, program, arguments),
        None => serve(mount),
    }
}

fn start(options: &HostOptions, mounting: &Mounting) -> Result<Mount> {
    let mut settings = Settings::default();
    (settings.read_only, settings.allow_other) = (mounting.read_only, mounting.allow_other);
    settings.cache_time = mounting.cache_time.unwrap_or(settings.cache_time);
    settings.timeout = mounting.timeout.unwrap_or(settings.timeout);
    settings.staging_dir = mounting.staging_dir.clone().unwrap_or(settings.staging_dir);
    settings.staging_size = mounting.staging_size.unwrap_or(settings.staging_size);
    settings.file_mode = mounting.file_mode.unwrap_or(settings.file_mode);
    if mounting.command.is_empty() {
        Mount::allow_all_descriptors();
    }
    let (host, uri) = (setup::host(options)?, Uri::new(&mounting.uri));
    // While the store is being reached, a signal may simply end the process.
    Mount::after(&host, uri, &mounting.directory, settings, sys::catch_signals)
}

fn serve(mount: Mount) -> Result<()> {
    while mount.is_mounted() && !sys::is_interrupted() {
        std::thread::sleep(POLL * 5);
    }
    let outcome = mount.unmount();
    sys::take_signal();
    outcome
}

fn run_command(mount: Mount, program: &OsString, arguments: &[OsString]) -> Result<()> {
    let mut command = Command::new(program);
    // By its name, since the mount may cover it now.
    std::env::current_dir().into_iter().for_each(|directory| _ = command.current_dir(directory));
    let mut child = command.args(arguments).spawn().map_err(|error| {
        report::exit_with(if error.kind() == ErrorKind::NotFound { 127 } else { 126 });
        Error::from(error).context(format_args!("cannot run {}", program.display()))
    })?;
    Mount::allow_all_descriptors();
    let status = loop {
        match (child.try_wait()?, sys::take_signal()) {
            (Some(status), _) => break status,
            (None, Some(signal)) => sys::pass_on(signal, &child),
            (None, None) => std::thread::sleep(POLL),
        }
    };
    report::exit_with(
        status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
    );
    let outcome = mount.unmount();
    sys::take_signal();
    // A shell stops its script only if the command died of Ctrl-C.
    if status.signal() == Some(libc::SIGINT) && outcome.is_ok() {
        sys::die_of(libc::SIGINT);
    }
    outcome
}

fn open_log(given: Option<&PathBuf>) -> Result<File> {
    let usual = || {
        let state =
            std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let directory =
            state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("plugdock");
        fs::create_dir_all(&directory).ok().map(|()| directory.join("mount.log"))
    };
    let path = given.cloned().or_else(usual);
    let path = path.ok_or_else(|| {
        Code::FailedPrecondition.because("the daemon has nowhere to keep its log; give --log")
    })?;
    let opened = File::options().append(true).create(true).mode(0o600).open(&path);
    opened.map_err(|error| {
        Error::from(error).context(format_args!("cannot open the log {}", path.display()))
    })
}

fn run_daemon(options: &HostOptions, mounting: &Mounting) -> Result<()> {
    let (log, (mut news, mut parent)) = (open_log(mounting.log.as_ref())?, io::pipe()?);
    if !sys::fork_daemon(&log)? {
        drop(parent);
        let mut said = String::new();
        news.read_to_string(&mut said)?;
        return match &*said {
            READY => Ok(()),
            "" => {
                Err(Code::Internal.because("the daemon has ended before it mounted; see its log"))
            }
            _ => Err(Code::FailedPrecondition.because(said)),
        };
    }
    drop(news);
    report::stamp_lines();
    let mount = start(options, mounting);
    let told = parent.write_all(mount.as_ref().map_or_else(Error::message, |_| READY).as_bytes());
    drop(parent);
    // If the parent was interrupted, nobody knows of the mount.
    mount.and_then(|mount| told.map_err(Error::from).and_then(|()| serve(mount)))
}
