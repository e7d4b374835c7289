//! Goes through the Rust API of 1.0, in the current directory. Its arguments are the libraries of the CPU and of the
//! frozen plugin, and then `here` to stay in this process.
#![allow(deprecated)]

mod computing;
mod files;

use plugdock::{Host, HostBuilder, Manifest, OptionType, Origin, Result};
use plugdock_check::Check;
use plugdock_wire::{Server, Wire};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const TOKEN: &str = "a-dummy-token-for-tests";

fn argument(index: usize) -> String {
    std::env::args().nth(index).unwrap_or_default()
}

fn host(builder: HostBuilder) -> Result<Host> {
    let host = builder.build()?;
    host.register(&plugdock_posix::PLUGIN)?;
    // SAFETY: the tests built both.
    unsafe {
        host.discover([argument(1)]);
        host.load(argument(2))?;
    }
    host.check_options().map(|()| host)
}

fn plugins() -> Result<()> {
    let manifest = Manifest::read(argument(2))?.remove(0);
    manifest.check()?;
    assert_eq!((&*manifest.name, &*manifest.schemes[0]), ("frozen", "frozen"));
    assert!(manifest.tables.iter().all(|table| table.abi == table.host_abi));
    assert!(manifest.options.iter().any(|option| option.kind == OptionType::Size));

    let builder = Host::builder().mount("cold", "frozen").option("cold.block", "1MiB");
    let host = host(builder.named_device("spare", "cpu"))?;
    let plugin = host.plugins().pop().expect("there are three");
    assert!(plugin.manifest == manifest && plugin.origin == Origin::Explicit);
    assert!(host.skipped_files().is_empty());
    assert_eq!(host.mounts(), [("cold".into(), "frozen".into())]);
    assert!(host.files().counters("cold://")?.contains(&("block".into(), 1 << 20)));
    assert!(host.device_types().iter().any(|kind| kind.name == "spare" && kind.devices.is_ok()));
    files::run(&host)?;
    computing::run(&host, &host.device("frozen_chip")?)?;
    computing::on_the_frozen_chip(&host)
}

fn elsewhere() -> Result<()> {
    let (wire, is_over) = (Wire::new().worker([std::env::current_exe()?]), AtomicBool::new(false));
    let isolating = host(wire.clone().attach(Host::builder()).isolate("posix").isolate("frozen"))?;
    isolating.files().write("isolated", "text")?;
    assert_eq!(isolating.files().read("frozen://isolated")?, b"text");
    isolating.files().copy("frozen://isolated", "frozen://copied")?;
    assert_eq!(isolating.files().read("copied")?, b"text");

    let server = Server::builder().address(([127, 0, 0, 1], 0).into()).token(TOKEN).bind()?;
    let client = wire.attach(Host::builder()).job("far", [server.address()]);
    std::thread::scope(|scope| {
        let serving =
            scope.spawn(|| server.run(|| host(Host::builder()), || is_over.load(Relaxed)));
        let outcome = host(client.option("job.far.token", TOKEN))
            .and_then(|host| computing::run(&host, &host.device("/job:far/task:0/device:CPU:0")?));
        is_over.store(true, Relaxed);
        outcome.and(serving.join().expect("it does not panic"))
    })?;

    let report = Check::new(&plugdock_posix::PLUGIN).filter("status/").seed(1).run(|_| ())?;
    assert!(report.passed() && report.counts().failed == 0 && report.failures().next().is_none());
    Ok(())
}

fn main() -> Result<()> {
    if argument(1) == "worker" {
        let host = Host::new();
        host.register(&plugdock_posix::PLUGIN)?;
        // SAFETY: this program starts its own workers.
        return unsafe { plugdock_wire::run_worker(host) };
    }
    plugins()?;
    if argument(3) == "here" { Ok(()) } else { elsewhere() }
}
