//! A new user's first task.

use std::sync::mpsc;
use std::time::Instant;

use harness_test_support::{ModelServer, Response, Scratch};
use serde_json::json;

use crate::measure::{Figure, median, new_home};

pub fn figures(_: &Scratch) -> Vec<Figure> {
    let seconds = median((0..5).map(|_| first_task()));
    let name = "the first task in an empty home, until its first file is read";
    vec![Figure::new(name, seconds, "s").at_most(3.0)]
}

/// Returns the seconds until its second request.
fn first_task() -> f64 {
    let (scratch, (sender, requests)) = (new_home(), mpsc::channel());
    scratch.write("a.txt", "The text.");
    let server = ModelServer::unchecked(move |request| {
        sender.send((Instant::now(), request.clone())).unwrap();
        match request.number {
            0 => Response::call("read_file", json!({"path": "a.txt"})),
            _ => Response::answer("All done."),
        }
    });
    let start = Instant::now();
    scratch.run(&server, &[]).says("Compiling").ok();
    let (end, second) = requests.iter().nth(1).unwrap();
    assert!(second.results()[0].contains("The text."));
    (end - start).as_secs_f64()
}
