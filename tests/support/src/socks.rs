//! A SOCKS5 proxy on loopback, behind which one scripted server plays every host.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::ModelServer;

#[derive(Debug)]
pub struct SocksProxy {
    address: String,
    tunnels: Arc<Mutex<Vec<String>>>,
}

impl SocksProxy {
    pub fn to(server: &ModelServer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let tunnels = Arc::<Mutex<Vec<_>>>::default();
        let (service, seen) = (server.service(), Arc::clone(&tunnels));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (service, seen) = (service.clone(), Arc::clone(&seen));
                std::thread::spawn(move || {
                    let tunnel = handshake(&mut stream)?;
                    seen.lock().unwrap().push(tunnel);
                    service.serve(stream)
                });
            }
        });
        Self { address, tunnels }
    }

    /// The proxy's URL, with the user `me` and a password.
    pub fn url(&self) -> String {
        format!("socks5h://me:dummy-password@{}", self.address)
    }

    /// The `USER:PASSWORD@HOST:PORT` of each tunnel so far.
    pub fn tunnels(&self) -> Vec<String> {
        self.tunnels.lock().unwrap().clone()
    }
}

/// Asks for a password, and then accepts a request for a host by its name.
fn handshake(stream: &mut TcpStream) -> io::Result<String> {
    let _version = bytes::<1>(stream)?;
    let _methods = counted(stream)?;
    stream.write_all(&[5, 2])?;
    let _version = bytes::<1>(stream)?;
    let (user, password) = (counted(stream)?, counted(stream)?);
    stream.write_all(&[1, 0])?;
    assert_eq!(bytes(stream)?, [5, 1, 0, 3], "a CONNECT to a name");
    let (host, port) = (counted(stream)?, u16::from_be_bytes(bytes(stream)?));
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(format!("{user}:{password}@{host}:{port}"))
}

fn bytes<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

/// Reads a length, and then that many bytes.
fn counted(stream: &mut TcpStream) -> io::Result<String> {
    let [length] = bytes(stream)?;
    io::read_to_string(stream.take(length.into()))
}
