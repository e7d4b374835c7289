//! What the process's own limits leave room for.

/// Two files and a few connections. It also leaves some for the rest of the program.
const DESCRIPTORS_EACH: u64 = 8;
/// glibc reserves 64 MiB of addresses for a thread's allocations, and twice that while it sets them up.
const ADDRESSES_EACH: u64 = 160 << 20;
/// Above this, counting the descriptors that are in use is not worth its time.
const PLENTY: u64 = 1 << 16;

#[allow(unsafe_code)]
fn limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the struct is writable, and stays as it is if the call fails.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

fn free_descriptors() -> u64 {
    let limit = limit(libc::RLIMIT_NOFILE);
    let open = (limit < PLENTY).then(|| std::fs::read_dir("/proc/self/fd").ok()).flatten();
    limit.saturating_sub(open.map_or(0, |open| open.count() as u64))
}

fn free_addresses() -> u64 {
    let limit = limit(libc::RLIMIT_AS);
    let mapped = || {
        let status = std::fs::read_to_string("/proc/self/status").ok()?;
        let size = status.lines().find_map(|line| line.strip_prefix("VmSize:"))?;
        size.trim_end_matches("kB").trim().parse::<u64>().ok()
    };
    limit.saturating_sub((limit != libc::RLIM_INFINITY).then(mapped).flatten().unwrap_or(0) << 10)
}

/// How many threads that copy files would fit. Past that, opening a file fails, or an allocation ends the process.
pub(crate) fn room_for_threads() -> usize {
    (free_descriptors() / DESCRIPTORS_EACH).min(free_addresses() / ADDRESSES_EACH) as usize
}
