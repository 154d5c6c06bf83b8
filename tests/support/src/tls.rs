//! TLS for test servers, and a proxy that stands in on loopback for https hosts with real names.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::NamedTempFile;

use crate::ModelServer;

/// The server's side of TLS, with a self-signed certificate.
#[derive(Debug, Clone)]
pub struct TlsAcceptor {
    config: Arc<ServerConfig>,
    certificate_pem: String,
}

impl TlsAcceptor {
    pub fn for_hosts(hosts: &[&str]) -> Self {
        let names: Vec<_> = hosts.iter().map(ToString::to_string).collect();
        let made = rcgen::generate_simple_self_signed(names).unwrap();
        #[allow(deprecated, reason = "the host uses the same provider")]
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap();
        Self { config: config.into(), certificate_pem: made.cert.pem() }
    }

    pub fn accept(&self, client: TcpStream) -> StreamOwned<ServerConnection, TcpStream> {
        StreamOwned::new(ServerConnection::new(Arc::clone(&self.config)).unwrap(), client)
    }
}

/// A proxy that ends each tunnel's TLS itself.
#[derive(Debug)]
pub struct TlsProxy {
    address: String,
    certificate: NamedTempFile,
    tunnels: Arc<Mutex<Vec<String>>>,
}

impl TlsProxy {
    /// Has a certificate for `hosts`, and lets `server` answer for all of them.
    pub fn to(server: &ModelServer, hosts: &[&str]) -> Self {
        let tls = TlsAcceptor::for_hosts(hosts);
        let mut certificate = NamedTempFile::new().unwrap();
        certificate.write_all(tls.certificate_pem.as_bytes()).unwrap();

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, tunnels) =
            (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Vec<_>>>::default());
        let (service, seen) = (server.service(), Arc::clone(&tunnels));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (service, seen, tls) = (service.clone(), Arc::clone(&seen), tls.clone());
                std::thread::spawn(move || {
                    let target = accept_tunnel(&mut stream)?;
                    seen.lock().unwrap().push(target);
                    service.serve(tls.accept(stream))
                });
            }
        });
        Self { address, certificate, tunnels }
    }

    /// Makes the command send its https through this, and trust it.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("HTTPS_PROXY", format!("http://{}", self.address))
            .env("SSL_CERT_FILE", self.certificate.path())
    }

    /// The `HOST:PORT` of each `CONNECT` so far.
    pub fn tunnels(&self) -> Vec<String> {
        self.tunnels.lock().unwrap().clone()
    }
}

fn accept_tunnel(stream: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    stream.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
    Ok(String::from_utf8_lossy(&head).split(' ').nth(1).unwrap_or_default().to_owned())
}
