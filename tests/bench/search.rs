//! `harness call grep` and `glob` beside ripgrep, each from start to exit, turn about.
//!
//! The tree is the source of this project's dependencies, or the folder in `HARNESS_BENCH_TREE`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use harness_test_support::Scratch;
use serde_json::json;

use crate::measure::{Figure, RUNS, cost_of, median};

const TARGET: f64 = 1.2;
const LEAST_FILES: usize = 10_000;
/// Each with whether to ignore case.
const PATTERNS: [(&str, bool); 6] = [
    ("fn with_capacity", false),
    (r"impl<\w+> Drop for \w+", false),
    ("unsafe impl", false),
    ("deadlock", true),
    ("mutex_guard|spin_loop|catch_unwind", false),
    (r"\b[0-9]{4}-[0-9]{2}-[0-9]{2}T", false),
];

/// Reported with no target, since the guest's one thread does the work: the first holds no literal
/// to sift for, and the second matches all over.
const WORST_CASES: [&str; 2] = ["[A-Z]{30}", "return"];

pub fn grep(scratch: &Scratch) -> Vec<Figure> {
    let tree = tree();
    let files = lines(&cost_of(ripgrep(&tree).arg("--files")).stdout).len();
    assert!(files >= LEAST_FILES, "{} has only {files} files", tree.display());
    let version = cost_of(ripgrep(&tree).arg("--version")).stdout;
    println!(
        "grep: {files} files, beside {}",
        String::from_utf8_lossy(&version).lines().next().unwrap()
    );
    let usual =
        PATTERNS.map(|(pattern, ignore_case)| compare(scratch, &tree, pattern, ignore_case));
    let worst = WORST_CASES
        .map(|pattern| Figure { target: None, ..compare(scratch, &tree, pattern, false) });
    usual.into_iter().chain(worst).collect()
}

pub fn glob(scratch: &Scratch) -> Vec<Figure> {
    let tree = tree();
    let compare = |pattern: &str| {
        let arguments = json!({"pattern": pattern, "max_results": 1_000_000}).to_string();
        let pair = |_| {
            let theirs = cost_of(ripgrep(&tree).args(["--files", "--glob", pattern]));
            [cost_of(scratch.command(&["call", "glob", &arguments]).current_dir(&tree)), theirs]
        };
        let pairs: Vec<_> = (0..=RUNS).map(pair).collect();
        let [ours, theirs] = pairs[0].each_ref().map(|it| BTreeSet::from_iter(lines(&it.stdout)));
        // For ripgrep, a glob overrides the ignore rules.
        assert!(
            theirs.intersection(&ours).count() * 100 >= theirs.len() * 99,
            "{pattern} found too few"
        );
        let [ours_ms, theirs_ms] =
            [0, 1].map(|at| median(pairs[1..].iter().map(|it| it[at].wall_ms)));
        let name =
            format!("glob {pattern}: {} files, {ours_ms:.0} / {theirs_ms:.0} ms", theirs.len());
        Figure::new(name, ours_ms / theirs_ms, "x").at_most(TARGET)
    };
    ["**/Cargo.toml", "**/*.rs", "**/tests/**/*_test*"].map(compare).into()
}

fn compare(scratch: &Scratch, tree: &Path, pattern: &str, ignore_case: bool) -> Figure {
    let arguments =
        json!({"pattern": pattern, "ignore_case": ignore_case, "max_results": 1_000_000})
            .to_string();
    let flag = if ignore_case { "--ignore-case" } else { "--case-sensitive" };
    let pair = |_| {
        let theirs = cost_of(ripgrep(tree).args([flag, "--line-number", "--regexp", pattern]));
        (cost_of(scratch.command(&["call", "grep", &arguments]).current_dir(tree)), theirs)
    };
    // The first pair warms the page cache.
    let pairs: Vec<_> = (0..=RUNS).map(pair).collect();
    let (ours, theirs) = (places(&pairs[0].0.stdout), places(&pairs[0].1.stdout));
    assert!(
        ours == theirs,
        "only one of the two found {:?}",
        ours.symmetric_difference(&theirs).take(5).collect::<Vec<_>>()
    );

    let ours_ms = median(pairs[1..].iter().map(|(ours, _)| ours.wall_ms));
    let theirs_ms = median(pairs[1..].iter().map(|(_, theirs)| theirs.wall_ms));
    let case = if ignore_case { "-i " } else { "" };
    let name =
        format!("grep {case}{pattern}: {} hits, {ours_ms:.0} / {theirs_ms:.0} ms", ours.len());
    Figure::new(name, ours_ms / theirs_ms, "x").at_most(TARGET)
}

/// Set to search the same files as `grep`: dot files too, with `.gitignore` in force anywhere.
fn ripgrep(tree: &Path) -> Command {
    let mut command = Command::new("rg");
    command.args([
        "--no-config",
        "--hidden",
        "--no-require-git",
        "--no-ignore-parent",
        "--glob",
        "!.git",
    ]);
    command.current_dir(tree).stdin(std::process::Stdio::null());
    command
}

fn lines(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).lines().map(str::to_owned).collect()
}

/// Each match's path and line number. The text is left out, since `grep` shortens long lines.
fn places(output: &[u8]) -> BTreeSet<(String, u64)> {
    let place = |line: String| {
        let mut fields = line.split(':');
        Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
    };
    lines(output).into_iter().filter_map(place).collect()
}

fn tree() -> PathBuf {
    std::env::var_os("HARNESS_BENCH_TREE").expect("scripts/bench to run this").into()
}
