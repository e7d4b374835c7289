//! Each way to install plugdock, outside the checkout. Those that use git take the latest commit.

use super::c;
use crate::support::*;
use std::path::Path;
use std::process::Command;

fn repository() -> String {
    format!("file://{}", build::root().display())
}

fn xtask(task: &str) -> String {
    build::cargo(build::root())
        .args(["xtask", task])
        .succeeds()
        .text()
        .lines()
        .last()
        .unwrap()
        .to_owned()
}

fn assert_runs_tensors_and_cp(scratch: &Scratch, program: &str) {
    let run = |line: &str| scratch.command(scratch.path(program)).args(line.split(' ')).succeeds();
    let sample = std::fs::read(build::root().join("examples/sample.safetensors")).unwrap();
    scratch.write("sample", &sample);
    run("cp sample copy");
    assert!(scratch.read("copy") == sample);
    assert_eq!(run("tensors --json copy").json()[3]["mean"], 7.5);
}

fn assert_works(scratch: &Scratch, program: &str, origin: &str) {
    assert_runs_tensors_and_cp(scratch, program);
    let command = || scratch.command(scratch.path(program));
    assert_eq!(
        command().args(["plugins", "--json"]).succeeds().json()["plugins"][0]["origin"],
        origin
    );
    command().args(["--isolate", "ls"]).succeeds();
    if cfg!(has_fuse) {
        let script =
            "mkdir -p store m; \"$1\" mount store m -- cp sample m; cmp sample store/sample";
        scratch.script("", script).arg(scratch.path(program)).succeeds();
    } else {
        eprintln!("the mount is skipped, since it needs FUSE");
    }
    command().args(["new", "filesystem", origin]).succeeds();
    build::outside_cargo(&scratch.path(origin)).arg("build").succeeds();
    let library = build::outside_target().join(format!("debug/lib{}.so", origin.replace('-', "_")));
    command().arg("check").arg(library).succeeds();
}

/// Runs MiniLM on `cpu:0` and on ONNX Runtime's own CPU, after `attach` has put the device in `options`.
fn assert_runs_a_model(python: &mut Command, attach: &str) {
    let script = format!(
        "import os, sys, numpy, onnxruntime as ort
ort.disable_telemetry_events()
options, ids = ort.SessionOptions(), numpy.array([[101, 7592, 102]])
options.add_session_config_entry('session.disable_cpu_ep_fallback', '1')
{attach}
inputs = dict(input_ids=ids, attention_mask=ids * 0 + 1, token_type_ids=ids * 0)
ours, theirs = (ort.InferenceSession(sys.argv[1], given).run(None, inputs)[0] for given in [options, None])
assert abs(ours - theirs).max() < 1e-4"
    );
    let weights = Path::new(option_env!("PLUGDOCK_TEST_MODEL").unwrap_or_default());
    python.args(["-c", &script]).arg(weights.with_file_name("onnx/model.onnx")).succeeds();
}

#[test]
#[cfg_attr(
    not(all(full, has_valgrind)),
    ignore = "needs valgrind and a release build: cargo xtask test --full"
)]
fn the_tarball_works_anywhere_and_only_through_its_libraries() {
    let scratch = Scratch::new();
    scratch.command("tar").args(["--strip-components=1", "-xf", &xtask("dist")]).succeeds();
    assert_works(&scratch, "bin/plugdock", "discovered");
    assert!(scratch.read("include/plugdock_plugin.h") == plugdock::sdk::abi::C_HEADER.as_bytes());
    let attach = "ort.register_execution_provider_library('plugdock', os.path.abspath('lib/libplugdock_for_onnxruntime.so'))
ours = [device for device in ort.get_ep_devices() if device.ep_name == 'plugdock']
options.add_provider_for_devices(ours, {'device': 'cpu:0'})";
    assert_runs_a_model(&mut scratch.command(tool("python")), attach);
    c::assert_isolates(scratch.root());
    c::assert_exports_only_its_own(scratch.root());
    c::assert_examples_run_clean(scratch.root());
    std::fs::remove_dir_all(scratch.path("lib")).unwrap();
    scratch
        .command(scratch.path("bin/plugdock"))
        .arg("ls")
        .fails(&["no plugin serves the scheme `file`"]);
}

#[test]
#[cfg_attr(not(full), ignore = "needs a release build: cargo xtask test --full")]
fn the_c_library_is_small_without_the_wire() {
    let (mut cargo, target) =
        (build::cargo(build::root()), build::outside_target().join("install"));
    cargo.args([
        "build",
        "--profile=small",
        "--locked",
        "--no-default-features",
        "-p",
        "plugdock-c",
    ]);
    cargo.env("CARGO_TARGET_DIR", &target).succeeds();
    let size = std::fs::metadata(target.join("small/libplugdock_c.so")).unwrap().len();
    assert!(size < 3 << 20, "it has {size} bytes");
}

#[test]
#[cfg_attr(not(full), ignore = "needs a release build: cargo xtask test --full")]
fn cargo_installs_from_git() {
    let scratch = Scratch::new();
    let (mut install, target) =
        (build::cargo(scratch.root()), build::outside_target().join("install-git"));
    // Cargo would take what it built from an earlier commit for current.
    for entry in
        std::fs::read_dir(target.join("release/.fingerprint")).into_iter().flatten().flatten()
    {
        if entry.file_name().to_string_lossy().starts_with("plugdock") {
            std::fs::remove_dir_all(entry.path()).unwrap();
        }
    }
    install.args(["install", "--locked", "--git", &repository(), "plugdock-cli", "--root", "."]);
    build::unoptimised(&mut install, "install-git").succeeds();
    assert_works(&scratch, "bin/plugdock", "built-in");
}

/// The guide's own project, with the dependencies that `source` gives.
fn assert_the_rust_project_works(source: impl Fn(&str, &str) -> String) {
    let (scratch, mut manifest) = (Scratch::new(), snippets("embedding.md", "toml").concat());
    for (name, directory) in [
        ("plugdock", "host/core"),
        ("plugdock-cpu", "plugins/cpu"),
        ("plugdock-posix", "plugins/posix"),
    ] {
        manifest = manifest.replace(
            &format!("\n{name} = {{ git = \"URL\" }}"),
            &format!("\n{name} = {{ {} }}", source(name, directory)),
        );
    }
    scratch.write(
        "Cargo.toml",
        format!("[package]\nname = \"embedder\"\nedition = \"2024\"\n\n{manifest}"),
    );
    std::fs::create_dir(scratch.path("src")).unwrap();
    scratch.write("src/main.rs", snippets("embedding.md", "rust").concat());
    std::fs::copy(build::root().join("Cargo.lock"), scratch.path("Cargo.lock")).unwrap();
    let mut cargo = build::outside_cargo(scratch.root());
    assert_eq!(
        cargo.env_remove("CARGO_NET_OFFLINE").arg("run").succeeds().text(),
        "the mean is 2.5\n"
    );
    assert_eq!(scratch.read("copy.bin"), scratch.read("values.bin"));
}

#[test]
fn the_guides_rust_program_works() {
    let scratch = Scratch::new();
    let source = scratch.write("main.rs", snippets("embedding.md", "rust").concat());
    let mut rustc = build::rustc(&["plugdock", "plugdock_cpu", "plugdock_posix"]);
    rustc.arg(source).arg("--out-dir").arg(scratch.root()).succeeds();
    assert_eq!(scratch.command(scratch.path("main")).succeeds().text(), "the mean is 2.5\n");
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn the_guides_rust_project_works() {
    assert_the_rust_project_works(|_, directory| {
        format!("path = {:?}", build::root().join(directory))
    });
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn a_rust_project_depends_on_the_host_through_git() {
    assert_the_rust_project_works(|_, _| format!("git = {:?}", repository()));
}

/// The checkout's settings for cargo stay behind, and the user's for pip and cargo come along.
fn pip_install(scratch: &Scratch, requirement: &str) -> Command {
    scratch.command(tool("python")).args(["-m", "venv", "venv"]).succeeds();
    let mut pip = Command::new(scratch.path("venv/bin/pip"));
    pip.args(["install", requirement]).current_dir(scratch.root()).env_remove("PYO3_NO_PYTHON");
    pip
}

fn assert_the_package_works(scratch: &Scratch) {
    assert_works(scratch, "venv/bin/plugdock", "built-in");
    // A third party's wheel would put it there.
    std::fs::create_dir(scratch.path("venv/lib/plugdock")).unwrap();
    std::fs::copy(build::library("memfs"), scratch.path("venv/lib/plugdock/libmemfs.so")).unwrap();
    let script = "import importlib.metadata as m, plugdock
host = plugdock.Host()
host.copy('sample', 'mem://copy')
assert host.read('mem://copy') == open('sample', 'rb').read()
assert {'py.typed', '_native.pyi', '_native.abi3.so'} <= {file.name for file in m.files('plugdock')}
assert m.entry_points(group='fsspec.specs')['plugdock'].value == 'plugdock.fsspec:PlugdockFileSystem'";
    let python = || scratch.command(scratch.path("venv/bin/python"));
    python().args(["-c", script]).succeeds();
    pip(scratch, "install onnxruntime").succeeds();
    let attach = "import plugdock.onnxruntime; plugdock.onnxruntime.add_device(options, 'cpu:0')";
    assert_runs_a_model(&mut python(), attach);
}

#[test]
#[cfg_attr(not(full), ignore = "needs a release build: cargo xtask test --full")]
fn the_wheel_works_in_a_fresh_environment() {
    let (scratch, wheel) = (Scratch::new(), xtask("wheel"));
    assert_mentions(&wheel, &["-cp311-abi3-manylinux"]);
    pip_install(&scratch, &wheel).arg("--no-index").succeeds();
    assert_the_package_works(&scratch);
    pip(&scratch, "install pandas pyarrow fsspec").succeeds();
    assert_a_plugins_wheel_is_found(&scratch, "rust", "");
}

fn pip(scratch: &Scratch, line: &str) -> Command {
    let mut pip = Command::new(scratch.path("venv/bin/pip"));
    pip.args(line.split_whitespace())
        .current_dir(scratch.root())
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    pip
}

fn assert_a_plugins_wheel_is_found(scratch: &Scratch, language: &str, flags: &str) {
    scratch.plugdock(&format!("new filesystem my-store --lang {language}")).succeeds();
    pip(scratch, "wheel --no-deps -w dist ./my-store").succeeds();
    std::fs::remove_dir_all(scratch.path("my-store")).unwrap();
    pip(scratch, &format!("install --no-index --find-links dist {flags} plugdock-my-store"))
        .succeeds();
    let python = |arguments: &[&str]| {
        cache_bytecode(&mut scratch.command(scratch.path("venv/bin/python")))
            .args(arguments)
            .succeeds()
            .text()
    };
    assert_mentions(&python(&["-m", "plugdock", "plugins"]), &["venv/lib/plugdock/libmy_store.so"]);
    let script = "import pandas as pd, pickle, sys
pd.DataFrame({'a': [1, 2]}).to_parquet('my-store://t.parquet')
print(pd.read_parquet('my-store://t.parquet')['a'].sum())
import fsspec, plugdock
assert 'my-store' in plugdock.Host().schemes()
assert pickle.loads(pickle.dumps(fsspec.filesystem('my-store'))).scheme == 'my-store'";
    assert_eq!(python(&["-c", script]), "3\n");
    pip(scratch, "uninstall --yes plugdock-my-store").succeeds();
    assert!(!scratch.path("venv/lib/plugdock/libmy_store.so").exists());
}

/// The environment is new, but borrows plugdock and pandas, which would take minutes to install.
#[test]
#[cfg_attr(not(has_package), ignore = "needs the package that cargo xtask test stages")]
fn the_wheel_of_a_c_project_is_found_with_no_registering() {
    let scratch = Scratch::new();
    scratch.command(tool("python")).args(["-m", "venv", "venv"]).succeeds();
    let site = |python| {
        scratch
            .command(python)
            .args(["-c", "import site; print(site.getsitepackages()[0], end='')"])
            .succeeds()
            .text()
    };
    let borrowed = format!(
        "{}\n{}\n",
        option_env!("PLUGDOCK_TEST_PACKAGE").unwrap_or_default(),
        site(tool("python"))
    );
    scratch.write(format!("{}/borrowed.pth", site(scratch.path("venv/bin/python"))), borrowed);
    assert_a_plugins_wheel_is_found(&scratch, "c", "--no-deps");
}

#[test]
#[cfg_attr(not(has_tree), ignore = "needs the tree that cargo xtask test stages")]
fn the_tarballs_examples_are_a_workspace_of_their_own() {
    let scratch = Scratch::new();
    let mut script = shell_with_cargo(
        &scratch,
        "cp -r \"$0/share/plugdock\" .; cd plugdock; test -f examples/cfs/cfs.c; cargo tree --depth 1",
    );
    assert_mentions(
        &script.arg(build::tree()).succeeds().text(),
        &["plugdock/examples/sqlar", "plugdock/abi/sdk"],
    );
}

#[test]
#[cfg_attr(not(full), ignore = "needs a release build: cargo xtask test --full")]
fn pip_installs_from_git() {
    let scratch = Scratch::new();
    let mut pip = pip_install(&scratch, &format!("git+{}", repository()));
    build::unoptimised(&mut pip, "install-pip").succeeds();
    assert_the_package_works(&scratch);
}
