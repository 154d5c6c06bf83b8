//! What many packages, and a large index, cost.

use std::fmt::Write;

use harness_test_support::{ModelServer, Response, Scratch, Tiny, sha256};

use crate::measure::{Cost, Figure, RUNS, cost_of, median, new_home};

/// The difference is a fraction of a millisecond, so it takes many runs to see.
const START_RUNS: usize = 301;
const SCHEMA: &str = r#"{"type":"object","properties":{"name":{"type":"string","description":"Who to greet."}},"required":["name"],"additionalProperties":false}"#;

pub fn figures(_: &Scratch) -> Vec<Figure> {
    let start_up =
        start_up_ratio("one answer with 50 packages, by that with 4", [4, 50].map(home_with));
    start_up.into_iter().chain(SHAPES.map(resolving)).collect()
}

/// The two homes take turns at a one-answer run, which offers the model every tool.
pub fn start_up_ratio(name: &str, homes: [Scratch; 2]) -> [Figure; 2] {
    let server = ModelServer::unchecked(|_| Response::answer("Done."));
    let both = |_| homes.each_ref().map(|home| cost_of(&mut home.run_command(&server, &[])));
    let costs: Vec<_> = (0..START_RUNS).map(both).collect();
    let ratio = |measure: &str, of: fn(&Cost) -> f64| {
        let [few, many] = [0, 1].map(|home| median(costs.iter().map(|pair| of(&pair[home]))));
        Figure::new(format!("{name}: {measure} {many:.2} / {few:.2} ms"), many / few, "x")
            .at_most(1.2)
    };
    [ratio("wall", |cost| cost.wall_ms), ratio("CPU", |cost| cost.cpu_ms)]
}

/// The defaults, and as many packages of one tool as it takes.
pub fn home_with(packages: usize) -> Scratch {
    let scratch = new_home();
    scratch.harness(&["tools"]).ok();
    for number in scratch.harness(&["list"]).ok().lines().count()..packages {
        let name = format!("p{number}");
        scratch.harness(&["install", &package(&scratch, &name), "--yes"]).ok();
    }
    scratch
}

pub fn package(scratch: &Scratch, name: &str) -> String {
    let component = Tiny { tool: name, schema: SCHEMA, ..Tiny::default() }.component();
    scratch.package(name, "1.0.0", "[capabilities]\nfiles = 'read'", &component)
}

/// Its name; how many packages there are; and what version `minor` of package `number` depends on.
type Shape = (&'static str, usize, fn(usize, usize) -> String);

/// In each, only the oldest version of a package can be chosen.
const SHAPES: [Shape; 2] = [
    ("1 package, each version refused in turn", 1, |_, minor| format!("terminal = '>={minor}'")),
    ("a chain of 100 packages, broken at its end", 100, |number, minor| {
        format!("p{} = '>=1.{minor}.0'", number + 1)
    }),
];

/// `harness install`, from start to exit: it reads the index, resolves, and installs one small package.
fn resolving((shape, packages, dependency): Shape) -> Figure {
    let (scratch, mut index) = (new_home(), String::new());
    for number in 0..packages {
        let name = format!("p{number}");
        scratch.harness(&["publish", &package(&scratch, &name)]).ok();
        for minor in 1..10_000 / packages {
            let (hash, dependency) = (sha256(format!("{name} {minor}")), dependency(number, minor));
            let _ = write!(
                index,
                "\n[[package]]\nname = \"{name}\"\nversion = \"1.{minor}.0\"\ndescription = \"A test\"\n\
                 harness = \">=0.1\"\ninterface = \"1.0.0\"\nplatforms = []\nsize = 700\nsha256 = \"{hash}\"\n\
                 date = \"2026-01-01\"\ntools = [\"{name}\"]\n\n[package.dependencies]\n{dependency}\n\n\
                 [package.capabilities]\nfiles = \"read\"\n"
            );
        }
    }
    scratch.write("registry/index.toml", scratch.text("registry/index.toml") + &index);
    assert_eq!(scratch.text("registry/index.toml").matches("[[package]]").count(), 10_000);
    let install = |_| {
        let cost =
            cost_of(&mut scratch.command(&["install", "p0", "--registry", "registry", "--yes"]));
        scratch.harness(&["uninstall", "p0"]).says("p0 1.0.0").ok();
        cost.wall_ms
    };
    Figure::new(format!("resolving 10,000 versions: {shape}"), median((0..RUNS).map(install)), "ms")
        .at_most(200.0)
}
