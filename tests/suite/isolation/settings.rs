//! Saying which plugins are isolated.

use crate::support::*;
use plugdock::{Code, Host};
use plugdock_wire::Wire;

fn isolated(command: &mut std::process::Command) -> Vec<String> {
    let listed = command.args(["plugins", "--json"]).succeeds().json();
    let plugins =
        listed["plugins"].as_array().unwrap().iter().filter(|plugin| plugin["isolated"] == true);
    plugins.map(|plugin| plugin["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_plugins_own_setting_outranks_that_for_all() {
    let scratch = Scratch::with(&[
        "config.toml=\u{feff}[plugin.Cloud]\r\nIsolate = true\r\n\r\n[plugin.cpu]\r\nisolate = false\r\n",
    ]);
    assert_eq!(isolated(&mut scratch.plugdock("")), [""; 0]);
    assert_eq!(isolated(&mut scratch.plugdock("--config config.toml")), ["cloud"]);
    assert_eq!(
        isolated(&mut scratch.plugdock("--config config.toml --isolate")),
        ["posix", "cloud", "logging", "cuda"]
    );
    assert_eq!(
        isolated(
            scratch
                .plugdock("-o plugin.cuda.isolate=yes")
                .env("PLUGDOCK_PLUGIN_POSIX_ISOLATE", "1")
        ),
        ["posix", "cuda"]
    );
    assert_mentions(
        &scratch.plugdock("plugins --isolate").succeeds().text(),
        &["built in, isolated"],
    );
}

#[test]
fn a_misspelt_setting_does_not_leave_a_plugin_in_process_unnoticed() {
    assert_fails(
        Host::builder().option("plugin.cloud.isolated", true).build(),
        Code::InvalidArgument,
        &["did you mean `isolate`"],
    );
    assert_fails(
        Host::builder().option("isolation.memory", "lots").build(),
        Code::InvalidArgument,
        &["not a size"],
    );
    assert_fails(
        Host::builder().mount("isolation", "file").build(),
        Code::InvalidArgument,
        &["the host's own"],
    );
    let scratch = Scratch::with(&["config.toml=[plugin.clod]\nisolate = true"]);
    scratch
        .plugdock("-o plugin.clod.isolate=true plugins")
        .fails(&["no such plugin", "did you mean `cloud`"]);
    assert_mentions(
        &scratch.plugdock("--config config.toml plugins").succeeds().stderr,
        &["plugin.clod", "is not used"],
    );
    let misspelt = scratch.plugdock("plugins").env("PLUGDOCK_PLUGIN_CLOUD_ISOLAT", "1").succeeds();
    assert_mentions(&misspelt.stderr, &["did you mean PLUGDOCK_PLUGIN_CLOUD_ISOLATE"]);
}

#[test]
fn a_host_that_cannot_isolate_says_so_and_runs_nothing() {
    let (host, fixture) = (Host::builder().isolate("fixture").build().unwrap(), Fixture::new(&[]));
    assert_fails(load(&host, &fixture.path), Code::FailedPrecondition, &["without plugdock-wire"]);
    assert_eq!(fixture.events(), [""; 0]);
}

#[test]
fn a_workers_later_version_stands_in_for_a_linked_plugin() {
    use plugdock::sdk::Plugin;
    const fn posix(version: &'static str) -> Plugin {
        Plugin::new("posix", version).filesystem(&["file"], |_, _| Err(Code::Aborted.into()))
    }
    static ALL: [Plugin; 3] = [posix("1.0.0"), posix("1.99.0"), posix("0.9.0")];
    let works = ALL.each_ref().map(|plugin| {
        let host = wired().option("isolation.all", true).build().unwrap();
        host.register(plugin).is_ok() && host.files().stat("/").is_ok()
    });
    assert_eq!(works, [true, false, false]);
}

#[test]
fn a_linked_plugin_is_isolated_if_the_worker_has_it_too() {
    static OURS: plugdock::sdk::Plugin = plugdock::sdk::Plugin::new("ours", "1")
        .filesystem(&["ours"], |_, _| Err(Code::Aborted.into()));
    let host = wired().option("isolation.all", true).build().unwrap();
    host.register(&plugdock_posix::PLUGIN).unwrap();
    host.files().stat("/").unwrap();
    assert_fails(host.register(&OURS), Code::FailedPrecondition, &["not into the worker's"]);
}

#[test]
fn an_embedders_host_finds_the_command_on_the_path() {
    let path = |command: &mut std::process::Command| {
        _ = command.env("PATH", format!(".:{}:/usr/bin:/bin", build::directory().display()))
    };
    if !is_alone(path) {
        return;
    }
    let scratch = Scratch::with(&["plugdock=#!/bin/sh\nexit 9"]);
    scratch.chmod("plugdock", 0o755);
    std::env::set_current_dir(scratch.root()).unwrap();
    host_from(Wire::new().attach(Host::builder()).isolate("posix")).files().stat("/").unwrap();
}
