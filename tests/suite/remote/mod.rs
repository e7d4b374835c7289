//! Devices in other processes, behind `plugdock serve`.

mod computing;
mod guards;
mod losses;

use crate::support::*;
use plugdock::{Device, Host};
use plugdock_test_servers::{TOKEN, Task};
use std::net::SocketAddr;

fn serve(scratch: &Scratch, line: &str) -> Task {
    Task::start(&mut scratch.plugdock(&format!("serve {line}")))
}

/// A host whose job `worker` has these tasks.
fn client(tasks: &[SocketAddr], options: &[(&str, &str)]) -> Host {
    host_adding(wired().job("worker", tasks).option("job.worker.token", TOKEN), &[], options)
}

fn cpu_of(host: &Host, task: usize) -> plugdock::Result<Device> {
    host.device(&format!("/job:worker/replica:0/task:{task}/device:CPU:0"))
}

/// The flags that give the command the same cluster map.
fn cluster(task: &Task) -> String {
    format!("-o job.worker.tasks={} -o job.worker.token={TOKEN}", task.address)
}

/// A server that logs to a file, and whether it has logged so many lines with this text.
fn serve_logging(scratch: &Scratch, line: &str) -> (Task, impl Fn(&str, usize) -> bool) {
    let log = scratch.path("log");
    let task = Task::start(
        scratch
            .plugdock(&format!("serve -vvv {line}"))
            .stderr(std::fs::File::create(&log).unwrap()),
    );
    (task, move |text: &str, count| {
        std::fs::read_to_string(&log).unwrap().matches(text).count() == count
    })
}
