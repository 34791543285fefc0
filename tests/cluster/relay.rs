//! A stretch of network on loopback that a test can listen in on, slow down and lead elsewhere.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

#[derive(Default)]
struct State {
    target: u16,
    time_per_byte: Duration,
    carried: Vec<u8>,
    clients: Vec<TcpStream>,
}

pub struct Relay {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Relay {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { target, ..State::default() }));
        let relay = Self { port: listener.local_addr().unwrap().port(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut locked = state.lock().unwrap();
                let Ok(server) = TcpStream::connect(("127.0.0.1", locked.target)) else { continue };
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, state) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), state.clone());
                    thread::spawn(move || drop((carry(&from, &to, &state), to.shutdown(Shutdown::Both))));
                }
                locked.clients.push(client);
            }
        });
        relay
    }

    /// For new connections.
    pub fn lead_to(&self, target: u16) {
        self.state.lock().unwrap().target = target;
    }

    pub fn end_connections(&self) {
        self.state.lock().unwrap().clients.drain(..).for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }

    /// For each connection, in each direction.
    pub fn slow_down(&self, bytes_per_second: u32) {
        self.state.lock().unwrap().time_per_byte = Duration::from_secs(1) / bytes_per_second;
    }

    pub fn carried(&self) -> Vec<u8> {
        self.state.lock().unwrap().carried.clone()
    }

    /// A URL with this in the place of its target.
    pub fn in_url(&self, url: &str) -> String {
        url.replace(&format!(":{}", self.state.lock().unwrap().target), &format!(":{}", self.port))
    }
}

fn carry(mut from: &TcpStream, mut to: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = [0; 16 << 10];
    while let count @ 1.. = from.read(&mut buffer)? {
        let mut state = state.lock().unwrap();
        state.carried.extend(&buffer[..count]);
        let pause = state.time_per_byte * count as u32;
        drop(state);
        thread::sleep(pause);
        to.write_all(&buffer[..count])?;
    }
    Ok(())
}
