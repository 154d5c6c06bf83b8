//! What `run` says on stderr about a turn.

use harness_test_support::{ModelServer, Response};

use super::{assert_lacks, read, shell, with_tools};
use crate::fixtures::with_workspace;

#[test]
fn a_command_that_fails_gets_a_cross() {
    let calls = Response::calls([shell("exit 7"), shell("true")]);
    let server = ModelServer::scripted([calls, Response::answer("Done.")]);
    with_tools().run(&server, &[]).says("✗ run_command exit 7").says("✓ run_command true").ok();
}

#[test]
fn an_installs_ignored_folders_get_no_line_each() {
    let scratch = with_tools();
    scratch.write(".gitignore", "node_modules/\n*.log\n");
    let install = shell("for n in a b c; do mkdir -p $n/node_modules; touch $n.log; done");
    let server = ModelServer::scripted([Response::calls([install]), Response::answer("Done.")]);
    assert_lacks(scratch.run(&server, &[]).exits(0).stderr, "left out");
    let export = scratch.harness(&["sessions", "export", "--format", "patch"]).exits(0);
    assert_eq!(export.says("c/node_modules").says("c.log").stderr.matches("left out").count(), 1);
}

#[test]
fn a_limit_of_one_is_in_the_singular() {
    let scratch = with_workspace();
    let reading = ModelServer::reacting(|_| Response::calls([read("a")]));
    scratch.run(&reading, &["--max-steps", "1"]).exits(3).says("the limit of 1 step\n");
    scratch.configure("max_model_calls = 1\nmax_retries = 1");
    scratch.run(&reading, &[]).exits(3).says("the limit of 1 model call\n");
    let failing =
        ModelServer::reacting(|_| Response::error(503, "Busy").header("retry-after", "0"));
    scratch.run(&failing, &[]).fails("after 1 retry (");
}
