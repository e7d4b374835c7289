//! Isolated plugins and remote devices, against the same work in this process.

use crate::measure::{Comparison, compare};
use crate::{Bench, bare_grpc};
use anyhow::{Result, ensure};
use plugdock::eager::{Executor, Tensor};
use plugdock::{Device, File, Host, HostBuilder, Uri};
use plugdock_test_servers::{Relay, TOKEN, Task};
use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;
use std::time::{Duration, Instant};

const MIB: usize = 1 << 20;

#[allow(unsafe_code)]
fn host(bench: &Bench, builder: HostBuilder) -> Result<Host> {
    let host = plugdock_wire::Wire::new()
        .worker([bench.dist.join("bin/plugdock")])
        .attach(builder)
        .build()?;
    // SAFETY: xtask has built them.
    unsafe { host.discover([bench.dist.join("lib/plugdock")]) };
    Ok(host)
}

fn timed<T>(work: impl FnOnce() -> plugdock::Result<T>) -> Result<f64> {
    let start = Instant::now();
    Ok(work().map(|_| start.elapsed().as_secs_f64())?)
}

pub(crate) fn isolated_read(bench: &Bench) -> Result<()> {
    const BLOCKS: usize = 512;
    let (path, block) = (bench.path("data"), vec![1; MIB]);
    let mut written = std::fs::File::create(&path)?;
    (0..BLOCKS).try_for_each(|_| written.write_all(&block))?;
    written.sync_all()?;
    let open = |builder| anyhow::Ok(host(bench, builder)?.files().open(&path)?);
    let (isolated, here) = (open(Host::builder().isolate("posix"))?, open(Host::builder())?);
    let rate = |file: &File| {
        let (mut buffer, mut total) = (block.clone(), 0);
        let seconds = timed(|| {
            (0..BLOCKS).try_for_each(|_| {
                file.read_at(total as u64, &mut buffer).map(|filled| total += filled)
            })
        })?;
        ensure!(total == BLOCKS * MIB, "the file is short");
        Ok(total as f64 / seconds / 1e9)
    };
    let Comparison { ours, peer, ratio } = compare(21, || rate(&isolated), || rate(&here))?;
    println!(
        "  a cached file in 1 MiB calls: {ours:.1} GB/s, in this process {peer:.1}: {ratio:.2} of its rate"
    );
    Ok(())
}

pub(crate) fn isolated_call(bench: &Bench) -> Result<()> {
    const CALLS: u32 = 2000;
    let (files, mut bare) =
        (host(bench, Host::builder().isolate("posix"))?.files(), bare_grpc::Client::start()?);
    let stat =
        || Ok(timed(|| (0..CALLS).try_for_each(|_| files.stat("/").map(drop)))? / f64::from(CALLS));
    let Comparison { ours, peer, ratio } = compare(21, stat, || bare.time(CALLS))?;
    println!(
        "  stat: {:.1} us, a bare gRPC call {:.1} us: {ratio:.2} of its time",
        ours * 1e6,
        peer * 1e6
    );
    let start = || {
        timed(|| {
            host(bench, Host::builder().isolate("posix"))
                .map_err(std::io::Error::other)?
                .files()
                .stat("/")
        })
    };
    let starts = (0..21).map(|_| start()).collect::<Result<_>>()?;
    println!(
        "  starting a worker, one call, and ending it: {:.1} ms",
        crate::measure::median(starts) * 1e3
    );
    Ok(())
}

fn serve(bench: &Bench) -> Task {
    Task::start(Command::new(bench.dist.join("bin/plugdock")).arg("serve"))
}

/// A remote CPU, and this process's.
fn devices(bench: &Bench, address: SocketAddr) -> Result<(Host, Device, Device)> {
    let host =
        host(bench, Host::builder().job("worker", [address]).option("job.worker.token", TOKEN))?;
    let (remote, local) = (host.device("/job:worker/cpu")?, host.device("cpu")?);
    Ok((host, remote, local))
}

pub(crate) fn remote_chain(bench: &Bench) -> Result<()> {
    const ROUND_TRIP: Duration = Duration::from_millis(5);
    let task = serve(bench);
    let relay = Relay::new(task.address, ROUND_TRIP);
    // On a fresh connection each time, so that uploading and preparing count too.
    let chain = |is_remote| {
        let ((_host, remote, local), executor) =
            (devices(bench, relay.address)?, Executor::asynchronous()?);
        let _scope = executor.scope();
        timed(|| {
            let one = Tensor::new(if is_remote { &remote } else { &local }, &[256], &[1f32; 256])?;
            let last = (0..500).try_fold(one.clone(), |sum, _| sum.add(&one)?.mul(&one))?;
            assert_eq!(last.to_vec()?, [501.0; 256]);
            Ok(())
        })
    };
    let Comparison { ours, peer, .. } = compare(21, || chain(true), || chain(false))?;
    let trips = (ours - peer) / ROUND_TRIP.as_secs_f64();
    println!(
        "  1,000 dependent ops over 5 ms: {:.1} ms, locally {:.1} ms: {trips:.1} round trips more",
        ours * 1e3,
        peer * 1e3
    );
    Ok(())
}

pub(crate) fn remote_minilm(bench: &Bench) -> Result<()> {
    let task = serve(bench);
    let (host, remote, local) = devices(bench, task.address)?;
    let weights = Uri::new(bench.built("models/all-MiniLM-L6-v2/model.safetensors"));
    let [there, here] =
        [&remote, &local].map(|device| minilm::Encoder::load(&host.files(), &weights, device));
    let (there, here) = (there?, here?);
    for (sentences, len, rounds) in [(32, 128, 11), (1, 16, 101)] {
        let tokens: Vec<Vec<i64>> =
            (0..sentences).map(|row| (0..len).map(|at| 1000 + row * len + at).collect()).collect();
        let embed = |encoder: &minilm::Encoder| timed(|| encoder.embed(&tokens)?.to_vec());
        let Comparison { ours, peer, ratio } = compare(rounds, || embed(&there), || embed(&here))?;
        println!(
            "  {sentences} x {len} tokens: {:.1} ms, locally {:.1} ms: {ratio:.2} of its time",
            ours * 1e3,
            peer * 1e3
        );
    }
    let bytes = vec![1; 256 * MIB];
    let (shape, mut tensor) = ([bytes.len()], None);
    let up = timed(|| {
        remote
            .upload(plugdock::TensorSpec::new(plugdock::DType::U8, &shape), &bytes)
            .map(|made| tensor = Some(made))
            .and_then(|()| remote.wait())
    })?;
    let down = timed(|| tensor.iter().try_for_each(|tensor| remote.download(tensor).map(drop)))?;
    let rate = |seconds: f64| bytes.len() as f64 / seconds / 1e9;
    println!("  a tensor of 256 MiB: {:.1} GB/s there, {:.1} GB/s back", rate(up), rate(down));
    Ok(())
}
