//! How fast a download is through the jail's proxy, beside the same download made directly.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use harness_test_support::{Outcome, Scratch, TlsAcceptor};
use serde_json::json;

use crate::measure::{Figure, RUNS, median};

const CHUNK: usize = 1 << 20;
const CHUNKS: usize = 512;
/// The target, as a share of the direct throughput.
const MIN_THROUGHPUT: f64 = 0.8;
/// Makes curl use the proxy for loopback too.
const PROXIED: &str = "--noproxy ''";

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    let tls = TlsAcceptor::for_hosts(&["localhost"]);
    let (secure, plain) = (serve(move |client| tls.accept(client)), serve(|client| client));
    let ways = [
        ("of HTTPS through the proxy", "https", &secure, PROXIED),
        ("of plain HTTP through the proxy", "http", &plain, PROXIED),
        ("of plain HTTP from a granted port", "http", &plain, ""),
    ];
    let mut figures = Vec::new();
    for (name, scheme, address, options) in ways {
        let url = format!("{scheme}://{address}/");
        // The two take turns, so that both meet the same load.
        let pair = |_| {
            let direct = speed(scratch, &url, "", &["--allow-net"]);
            (direct / 1e9, direct / speed(scratch, &url, options, &["--net", address]))
        };
        let (speeds, ratios): (Vec<_>, Vec<_>) = (0..RUNS).map(pair).unzip();
        figures.extend([
            Figure::new(format!("512 MiB {name}: time / direct"), median(ratios), "x")
                .at_most(1.0 / MIN_THROUGHPUT),
            Figure::new("The speed of those direct downloads", median(speeds), "GB/s"),
        ]);
    }
    figures
}

/// Has curl download `url` in the jail, and returns its bytes per second.
fn speed(scratch: &Scratch, url: &str, curl_options: &str, flags: &[&str]) -> f64 {
    let report = "-w '%{size_download} %{speed_download}'";
    let command = format!("curl -fsS --insecure {curl_options} -o /dev/null {report} {url}");
    let arguments = json!({"command": command}).to_string();
    let printed =
        Outcome::of(scratch.command(&["call", "run_command", &arguments]).args(flags)).ok();
    let (size, speed) = printed.lines().nth(1).unwrap().split_once(' ').unwrap();
    assert_eq!(size.parse(), Ok(CHUNK * CHUNKS));
    speed.parse().unwrap()
}

/// Starts a server that sends the download from memory, and returns its address.
fn serve<S: Read + Write>(accept: impl Fn(TcpStream) -> S + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let chunk = vec![b'a'; CHUNK];
        for mut client in listener.incoming().map(Result::unwrap).map(accept) {
            BufReader::new(&mut client).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", CHUNK * CHUNKS)
                .unwrap();
            (0..CHUNKS).for_each(|_| client.write_all(&chunk).unwrap());
            client.flush().unwrap();
        }
    });
    address
}
