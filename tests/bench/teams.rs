//! Installing a project's lock from a distant server, and what signatures cost.

use std::fs;
use std::process::Command;
use std::time::Duration;

use harness_test_support::{ModelServer, Outcome, Response, Scratch};

use crate::measure::{Figure, RUNS, cost_of, median, new_home};
use crate::packages::{package, start_up_ratio};

const PACKAGES: usize = 50;
const LATENCY: Duration = Duration::from_millis(50);

/// A project that pins every package of its registry.
struct Team {
    scratch: Scratch,
    /// The URLs of the archives and their signatures.
    files: Vec<String>,
    _server: ModelServer,
}

pub fn figures(_: &Scratch) -> Vec<Figure> {
    let (plain, signed) = (Team::new(false), Team::new(true));
    let installs = [plain.install("packages"), signed.install("signed packages")];
    let name = "one answer with 50 signed packages and `signers`, by that with 50 unsigned";
    let start_up = start_up_ratio(name, [plain.scratch, signed.scratch]).map(|it| it.at_most(1.05));
    installs.into_iter().chain(start_up).collect()
}

impl Team {
    fn new(is_signed: bool) -> Self {
        let scratch = new_home();
        let root = scratch.root.join("registry");
        let server = ModelServer::unchecked(move |request| {
            std::thread::sleep(LATENCY);
            Response::raw(200, fs::read(root.join(&request.path[1..])).unwrap())
        });
        let url = format!("http://{}", server.address());
        let mut project = format!("registries = ['{url}']\n");
        if is_signed {
            let mut keygen = Command::new("ssh-keygen");
            Outcome::of(
                keygen.args(["-N", "", "-t", "ed25519", "-f"]).arg(scratch.root.join("key")),
            )
            .ok();
            project += &format!("signers.'*' = '{}'\n", scratch.text("../key.pub").trim());
        }
        let signing: &[&str] = if is_signed { &["--sign", "../key"] } else { &[] };
        let mut files = Vec::new();
        for name in (0..PACKAGES).map(|number| format!("p{number}")) {
            let publish = ["publish", &package(&scratch, &name), "--registry", "../registry"];
            scratch.harness(&[&publish, signing].concat()).ok();
            project += &format!("pins.{name} = '1'\n");
            let archive = format!("{url}/{name}/{name}-1.0.0.tar.gz");
            files.extend(is_signed.then(|| format!("{archive}.sig")).into_iter().chain([archive]));
        }
        scratch.write("harness.toml", project);
        scratch.harness(&["install", "--yes"]).ok();
        Self { scratch, files, _server: server }
    }

    /// `install --locked` into an empty home takes turns with one curl, which gets the same files over
    /// one connection and neither checks nor stores them.
    fn install(&self, what: &str) -> Figure {
        let both = |_| {
            let home = new_home();
            let mut install = home.command(&["install", "--locked", "--yes"]);
            let ours = cost_of(install.current_dir(&self.scratch.project)).wall_ms;
            assert_eq!(home.home.join("packages/store").read_dir().unwrap().count(), PACKAGES);
            let mut curl = Command::new("curl");
            [
                ours,
                cost_of(curl.args(["--fail", "--silent", "--noproxy", "*"]).args(&self.files))
                    .wall_ms,
            ]
        };
        let times: Vec<_> = (0..RUNS).map(both).collect();
        let [ours, one_by_one] = [0, 1].map(|at| median(times.iter().map(|pair| pair[at])));
        let name = format!(
            "install --locked of {PACKAGES} {what}, by fetching them one by one: {ours:.0} / {one_by_one:.0} ms"
        );
        Figure::new(name, ours / one_by_one, "x").at_most(0.25)
    }
}
