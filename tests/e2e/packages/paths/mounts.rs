//! The `mount` capability.

use std::fs;

use super::{PRIVATE, narrow, with_docs};
use crate::conversations::assert_lacks;
use crate::fixtures::action;
use crate::packages::python::{evaluate, with_evaluator};
use crate::probes::Probe;

#[test]
fn only_the_paths_are_mounted_each_at_its_place() {
    for (form, project) in [(Probe::Component, "/workspace/"), (Probe::Module, "")] {
        let scratch = with_docs(form.with("[capabilities]\nmount = 'write'"));
        narrow(&scratch, "probe paths=docs/ paths=README.md paths=out/new/");
        let probe = |name, path: &str, value| {
            scratch.call("probe", action(name, &format!("{project}{path}"), value))
        };
        assert_eq!(probe("wasi.read", "docs/guide.md", "").ok().trim(), "guide");
        assert_eq!(probe("wasi.read", "README.md", "").ok().trim(), "readme");
        probe("wasi.write", "out/new/file", "made").ok();
        assert_eq!(scratch.text("out/new/file"), "made");

        let before = scratch.snapshot(&scratch.project);
        for path in ["notes.txt", "docs/../notes.txt", "docs/to-file"] {
            probe("wasi.read", path, "").fails("`harness grants reset probe`");
        }
        // These must fail, and not be lost in the folder that stands in for the project.
        probe("wasi.write", "new", "x").exits(1);
        probe("wasi.write", "README.md", "x").fails("A mount cannot change a single file");
        assert_eq!(scratch.snapshot(&scratch.project), before);

        fs::remove_dir_all(scratch.project.join("docs")).unwrap();
        scratch.link("docs", "src");
        assert_lacks(probe("wasi.read", "docs/main.rs", "").exits(1).stderr, PRIVATE);
    }
}

#[test]
fn a_python_file_asks_for_paths_in_its_comment_block_and_can_walk_from_the_top() {
    for capability in ["mount", "files"] {
        let asked = format!("{capability} = 'read'\npaths = ['docs/api/', 'README.md']");
        let scratch = with_docs(with_evaluator(&format!("[tool.harness.capabilities]\n{asked}")));
        let code = "import os\nresult = sorted((f'{top}/{name}', open(f'{top}/{name}').read()) for top, _, names in os.walk('.') for name in names)";
        assert_eq!(
            evaluate(&scratch, code, &[]).ok().trim(),
            "[('./README.md', 'readme'), ('./docs/api/index.md', 'api')]"
        );
    }
}
