//! Other people's servers, from the directory that `cargo xtask test` installs them in. Each has an
//! empty bucket called `bucket`.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub const S3_KEY: &str = "dummy-key";
pub const S3_SECRET: &str = "dummy-secret";
/// Base64, for the account `dummy`.
pub const AZURE_KEY: &str = "ZHVtbXktYXp1cmUta2V5";

/// It ends when it is dropped, or with this process.
pub struct Installed {
    pub port: u16,
    child: Child,
    data: PathBuf,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Installed {
    /// `ready` is tried until it succeeds.
    fn start(
        program: &Path,
        data: &Path,
        configure: impl FnOnce(&mut Command, u16),
        ready: impl Fn(&Self) -> bool,
    ) -> Self {
        let _ = std::fs::remove_dir_all(data);
        std::fs::create_dir_all(data).unwrap();
        let (mut command, port, log) =
            (Command::new(program), free_port(), data.with_extension("log"));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", data)
            .current_dir(data);
        let output = std::fs::File::create(&log).unwrap();
        configure(
            command.stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output),
            port,
        );
        // SAFETY: the closure only makes a system call.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                Ok(())
            })
        };
        // That signal comes when the starting thread ends, so this one never does.
        let (sender, started) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            sender.send(command.spawn()).unwrap();
            loop {
                std::thread::park();
            }
        });
        let (mut server, since) = (
            Self { port, child: started.recv().unwrap().unwrap(), data: data.into() },
            Instant::now(),
        );
        while TcpStream::connect(("127.0.0.1", port)).is_err() || !ready(&server) {
            assert!(
                since.elapsed().as_secs() < 120 && server.child.try_wait().unwrap().is_none(),
                "{program:?} did not start: see {log:?}"
            );
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn minio(tools: &Path, data: &Path) -> Self {
        let configure = |command: &mut Command, port| {
            command.args([
                "server",
                "--quiet",
                "--address",
                &format!("127.0.0.1:{port}"),
                "objects",
            ]);
            command.envs([("MINIO_ROOT_USER", S3_KEY), ("MINIO_ROOT_PASSWORD", S3_SECRET)]);
            command.envs(
                ["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"]
                    .map(|name| (name, "off")),
            );
        };
        Self::start(&tools.join("conda/bin/minio"), data, configure, |server| {
            server.s3("PUT", "bucket").is_some()
        })
    }

    /// A signed request by another client than ours.
    pub fn s3(&self, method: &str, target: &str) -> Option<String> {
        self.s3_with(method, target, &[])
    }

    /// The same, with more of curl's arguments.
    pub fn s3_with(&self, method: &str, target: &str, more: &[&str]) -> Option<String> {
        let mut curl = Command::new("curl");
        curl.args([
            "-q",
            "-sf",
            "--noproxy",
            "*",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "-X",
            method,
        ]);
        let output = curl
            .args(more)
            .args(["-u", &format!("{S3_KEY}:{S3_SECRET}"), &format!("{}/{target}", self.url())])
            .output()
            .expect("curl is needed");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
    }

    pub fn azurite(tools: &Path, data: &Path) -> Self {
        let configure = |command: &mut Command, port: u16| {
            command.args([
                "--blobHost",
                "127.0.0.1",
                "--blobPort",
                &port.to_string(),
                "--inMemoryPersistence",
                "--disableTelemetry",
                "--skipApiVersionCheck",
                "--silent",
            ]);
            command.env("AZURITE_ACCOUNTS", format!("dummy:{AZURE_KEY}"));
        };
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../python/azure_container.py");
        let make_container = |server: &Self| {
            Command::new("python3")
                .arg(&script)
                .args([&server.port.to_string(), AZURE_KEY])
                .status()
                .unwrap()
                .success()
        };
        Self::start(
            &tools.join("npm/node_modules/.bin/azurite-blob"),
            data,
            configure,
            make_container,
        )
    }

    /// `programs` is the directory of a Python environment's.
    pub fn gcs_emulator(programs: &Path, data: &Path) -> Self {
        let configure = |command: &mut Command, port: u16| {
            command.args([
                "start",
                "--host",
                "127.0.0.1",
                "--port",
                &port.to_string(),
                "--default-bucket",
                "bucket",
                "--in-memory",
                "--quiet",
            ]);
        };
        Self::start(&programs.join("gcp-storage-emulator"), data, configure, |_| true)
    }

    /// Python's web server for `directory`, over TLS, with the `key.pem` and `cert.pem` that are there.
    pub fn https(directory: &Path, data: &Path) -> Self {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../python/https_server.py");
        let configure = |command: &mut Command, port: u16| {
            command.arg(script).arg(port.to_string()).current_dir(directory);
        };
        Self::start(Path::new("python3"), data, configure, |_| true)
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        let _ = std::fs::remove_dir_all(&self.data);
    }
}
