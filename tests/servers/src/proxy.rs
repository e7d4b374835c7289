//! A proxy that adds latency, caps each connection's bandwidth, and injects faults.

use crate::http::{Connection, Head, Response, Server, read_block};
use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

pub enum Fault {
    /// Answers without asking the server.
    Answer(Response),
    Reset,
    /// Says nothing until the client gives up.
    Stall,
    /// Neither reads nor answers, as a stopped process does.
    Freeze,
    /// Passes on only this many bytes of the body, and then closes.
    Cut(u64),
    /// As `Cut`, but keeps the connection open.
    StallAfter(u64),
    /// The server does the work, and the client never hears of it.
    LoseAnswer,
    /// Only for a request whose signature does not cover the range.
    IgnoreRange,
}

const SLOW: f64 = 10e6;

type Injector = Box<dyn FnMut(&Head) -> Option<Fault> + Send>;

#[derive(Default)]
struct State {
    injector: Mutex<Option<Injector>>,
    seen: Mutex<Vec<Head>>,
    bytes_down: AtomicU64,
}

pub struct Proxy {
    pub server: Server,
    state: Arc<State>,
}

struct Link {
    upstream: u16,
    latency: Duration,
    bytes_per_second: f64,
    state: Arc<State>,
}

impl Proxy {
    pub fn new(upstream: u16) -> Self {
        Self::shaped(upstream, Duration::ZERO, f64::INFINITY)
    }

    pub fn shaped(upstream: u16, latency: Duration, bytes_per_second: f64) -> Self {
        let state = Arc::<State>::default();
        let link = Link { upstream, latency, bytes_per_second, state: state.clone() };
        Self { server: Server::raw(move |head, client| link.exchange(head, client)), state }
    }

    pub fn inject(&self, injector: impl FnMut(&Head) -> Option<Fault> + Send + 'static) {
        *self.state.injector.lock().unwrap() = Some(Box::new(injector));
    }

    /// The requests since the last time that this was asked.
    pub fn take_requests(&self) -> Vec<Head> {
        std::mem::take(&mut self.state.seen.lock().unwrap())
    }

    /// Likewise, the bytes of the responses' bodies.
    pub fn take_bytes_down(&self) -> u64 {
        self.state.bytes_down.swap(0, Relaxed)
    }
}

fn closed() -> io::Result<()> {
    Err(io::ErrorKind::ConnectionAborted.into())
}

fn stall(client: &mut Connection) -> io::Result<()> {
    io::copy(client, &mut io::sink()).and(closed())
}

impl Link {
    fn exchange(&self, head: Head, client: &mut Connection) -> io::Result<()> {
        self.state.seen.lock().unwrap().push(head.clone());
        let fault = self.state.injector.lock().unwrap().as_mut().and_then(|inject| inject(&head));
        std::thread::sleep(self.latency);
        if head.header("expect").is_some() {
            client.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        match &fault {
            Some(Fault::Reset) => return closed(),
            Some(Fault::Stall) => return stall(client),
            Some(Fault::Freeze) => {
                let descriptor = std::os::fd::AsRawFd::as_raw_fd(client.get_ref());
                let mut hang_up =
                    libc::pollfd { fd: descriptor, events: libc::POLLRDHUP, revents: 0 };
                // SAFETY: it is given one request, which is writable.
                unsafe { libc::poll(&mut hang_up, 1, 120_000) };
                return closed();
            }
            Some(Fault::Answer(response)) => {
                io::copy(&mut client.take(head.body_len()), &mut io::sink())?;
                return response.send(&head, client.get_mut());
            }
            _ => {}
        }
        // With one request to a connection, the answer's end is the connection's.
        let is_kept = |name: &str| match name {
            "connection" | "expect" => false,
            "range" => !matches!(fault, Some(Fault::IgnoreRange)),
            _ => true,
        };
        let headers: String = head
            .headers
            .iter()
            .filter(|(name, _)| is_kept(name))
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let mut server = BufReader::new(TcpStream::connect(("127.0.0.1", self.upstream))?);
        server.get_ref().set_nodelay(true)?;
        server.get_mut().write_all(
            format!(
                "{} {} HTTP/1.1\r\n{headers}connection: close\r\n\r\n",
                head.method, head.target
            )
            .as_bytes(),
        )?;
        if self.bytes_per_second < SLOW {
            // The kernel would take megabytes, and acknowledge them long before a slow link delivers them.
            rustix::net::sockopt::set_socket_recv_buffer_size(client.get_ref(), 128 << 10)?;
        }
        self.pump(client.take(head.body_len()), server.get_mut(), &AtomicU64::new(0))?;

        let answer = String::from_utf8_lossy(&read_block(&mut server)?).into_owned();
        let limit = match fault {
            Some(Fault::LoseAnswer) => return closed(),
            Some(Fault::Cut(len) | Fault::StallAfter(len)) => len,
            _ => u64::MAX,
        };
        let lines = answer
            .split_inclusive('\n')
            .filter(|line| !line.to_ascii_lowercase().starts_with("connection:"));
        client.get_mut().write_all(lines.collect::<String>().as_bytes())?;
        let length = answer
            .to_ascii_lowercase()
            .lines()
            .find_map(|line| line.strip_prefix("content-length:")?.trim().parse().ok());
        let length =
            if head.method == "HEAD" || answer[9..].starts_with("204") { Some(0) } else { length };
        self.pump(
            server.take(limit.min(length.unwrap_or(u64::MAX))),
            client.get_mut(),
            &self.state.bytes_down,
        )?;
        match fault {
            Some(Fault::Cut(_)) => closed(),
            Some(Fault::StallAfter(_)) => stall(client),
            _ => Ok(()),
        }
    }

    fn pump(
        &self,
        mut from: io::Take<impl Read>,
        to: &mut TcpStream,
        counter: &AtomicU64,
    ) -> io::Result<()> {
        let (started, mut buffer, mut total) =
            (Instant::now(), vec![0; from.limit().min(256 << 10) as usize], 0);
        loop {
            let count = from.read(&mut buffer)?;
            if count == 0 {
                return Ok(());
            }
            total += count;
            std::thread::sleep(
                Duration::from_secs_f64(total as f64 / self.bytes_per_second)
                    .saturating_sub(started.elapsed()),
            );
            counter.fetch_add(count as u64, Relaxed);
            to.write_all(&buffer[..count])?;
        }
    }
}
