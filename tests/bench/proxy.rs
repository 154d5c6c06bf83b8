//! How fast a download is through the jail's proxy, beside the same download made directly.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use harness_test_support::{Outcome, Scratch};
use serde_json::json;

use crate::measure::{Figure, RUNS, median};

const CHUNK: usize = 1 << 20;
const CHUNKS: usize = 512;
/// The target, as a share of the direct throughput.
const MIN_THROUGHPUT: f64 = 0.8;

pub fn figures(scratch: &Scratch) -> Vec<Figure> {
    let address = serve();
    let speed = |options: &str, flags: &[&str]| {
        let command = format!(
            "curl -fsS {options} -o /dev/null -w '%{{size_download}} %{{speed_download}}' http://{address}/"
        );
        let arguments = json!({"command": command}).to_string();
        let printed =
            Outcome::of(scratch.command(&["call", "run_command", &arguments]).args(flags)).ok();
        let (size, speed) = printed.lines().nth(1).unwrap().split_once(' ').unwrap();
        assert_eq!(size.parse(), Ok(CHUNK * CHUNKS));
        speed.parse::<f64>().unwrap()
    };
    let ways = [
        ("through a tunnel, as for HTTPS", "--noproxy '' --proxytunnel"),
        ("through the proxy, as plain HTTP", "--noproxy ''"),
        ("from a granted port", ""),
    ];
    let figure = |(name, options)| {
        // The two take turns, so that both meet the same load.
        let ratios =
            (0..RUNS).map(|_| speed("", &["--allow-net"]) / speed(options, &["--net", &address]));
        Figure::new(format!("512 MiB {name}: time / direct"), median(ratios), "x")
            .at_most(1.0 / MIN_THROUGHPUT)
    };
    ways.map(figure).into()
}

fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let chunk = vec![b'a'; CHUNK];
        for mut client in listener.incoming().map(Result::unwrap) {
            BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", CHUNK * CHUNKS)
                .unwrap();
            (0..CHUNKS).for_each(|_| client.write_all(&chunk).unwrap());
        }
    });
    address
}
