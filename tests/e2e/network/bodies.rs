//! Encoded, huge, endless and broken bodies.

use std::io::Write;
use std::process::{Command, Stdio};

use harness_test_support::{ModelServer, Outcome, Response};

use super::{ANY_HOST, fetch, probe, serving, url_of};
use crate::fixtures::with_probe;

/// By each format's own program.
const ENCODINGS: [(&str, &str); 4] =
    [("gzip", "gzip"), ("br", "brotli"), ("zstd", "zstd"), ("gzip, br", "gzip | brotli")];

fn encoded((encoding, program): (&str, &str), text: &str) -> Response {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    let output = Command::new("sh")
        .args(["-c", program])
        .stdin(file.reopen().unwrap())
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    assert!(output.status.success());
    Response::raw(200, output.stdout).header("content-encoding", encoding)
}

#[test]
fn a_body_is_decoded_with_a_cap_on_its_decoded_size() {
    let scratch = with_probe(ANY_HOST);
    scratch.configure("max_response_mib = 1");
    for encoding in ENCODINGS {
        let server = serving(encoded(encoding, "Grüße"));
        assert_eq!(
            fetch(&scratch, &url_of(&server), &[&server]).ok(),
            "200\ncontent-length: 7\nGrüße\n"
        );
        let bomb = serving(encoded(encoding, &"0".repeat(2 << 20)));
        fetch(&scratch, &url_of(&bomb), &[&bomb]).fails("larger than 1 MiB (max_response_mib)");
    }
}

#[test]
fn a_response_that_never_ends_or_is_broken_names_its_cause() {
    let scratch = with_probe(ANY_HOST);
    for (setting, response, words) in [
        ("max_response_mib = 1", Response::raw(200, [0; 8192]).endlessly(), "larger than 1 MiB"),
        (
            "http_timeout_seconds = 1",
            Response::raw(200, "a").then_stall(),
            "in 1 s (http_timeout_seconds)",
        ),
        ("", Response::raw(200, "a").then_cut(), "it was cut off"),
        ("", Response::raw(200, "no gzip").header("content-encoding", "gzip"), "cannot be decoded"),
    ] {
        scratch.configure(setting);
        let server = serving(response);
        fetch(&scratch, &url_of(&server), &[&server]).fails(words);
    }
}

#[test]
fn a_request_with_too_large_a_body_is_not_sent() {
    let scratch = with_probe(ANY_HOST);
    let server = ModelServer::unchecked(|_| Response::raw(200, ""));
    let post =
        |mib| Outcome::of(&mut probe(&scratch, ["net.http", &url_of(&server), mib], &[&server]));
    post("17").fails("at most 16 MiB");
    post("16").ok();
}
