//! A TCP relay that delays what passes, and can fall silent as a cut cable does.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

#[derive(Default)]
struct State {
    is_cut: AtomicBool,
    is_stopped: AtomicBool,
    is_holding_replies: AtomicBool,
    /// To the server, and from it.
    bytes: [AtomicU64; 2],
}

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<State>,
}

impl Relay {
    pub fn new(upstream: SocketAddr, round_trip: Duration) -> Self {
        let (listener, state) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), Arc::<State>::default());
        let relay = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        std::thread::spawn(move || {
            for client in
                listener.incoming().flatten().take_while(|_| !state.is_stopped.load(Relaxed))
            {
                let Ok(server) = TcpStream::connect(upstream) else { continue };
                pass(
                    client.try_clone().unwrap(),
                    server.try_clone().unwrap(),
                    round_trip / 2,
                    state.clone(),
                    0,
                );
                pass(server, client, round_trip / 2, state.clone(), 1);
            }
        });
        relay
    }

    /// While it is cut, nothing arrives, not even the end of a connection.
    pub fn set_cut(&self, is_cut: bool) {
        self.state.is_cut.store(is_cut, Relaxed);
    }

    /// The same, for only what the server sends.
    pub fn hold_replies(&self, is_holding: bool) {
        self.state.is_holding_replies.store(is_holding, Relaxed);
    }

    /// How much has gone to the server, and come from it.
    pub fn bytes(&self) -> [u64; 2] {
        [0, 1].map(|way| self.state.bytes[way].load(Relaxed))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.state.is_stopped.store(true, Relaxed);
        self.set_cut(false);
        self.hold_replies(false);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, delay: Duration, state: Arc<State>, way: usize) {
    let (send, in_flight) = mpsc::channel::<(Instant, Vec<u8>)>();
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 256 << 10];
        loop {
            let len = from.read(&mut buffer).unwrap_or(0);
            if send.send((Instant::now() + delay, buffer[..len].into())).is_err() || len == 0 {
                break;
            }
        }
    });
    std::thread::spawn(move || {
        for (due, bytes) in in_flight {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            while state.is_cut.load(Relaxed) || (way == 1 && state.is_holding_replies.load(Relaxed))
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            state.bytes[way].fetch_add(bytes.len() as u64, Relaxed);
            if bytes.is_empty() || to.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
