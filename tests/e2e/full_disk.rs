//! A full disk under the sessions. It is a small tmpfs, in a mount namespace of the test's own.

use harness_test_support::{ModelServer, Outcome, Response};
use serde_json::json;

use crate::conversations::{read, script_against, shell, with_tools};
use crate::fixtures::assert_has;

/// Runs a turn on the small disk, then makes room and continues the session.
const SCRIPT: &str = r#"
    sessions=$HARNESS_HOME/sessions
    mkdir -p "$sessions" && mount -t tmpfs -o size=64k tmpfs "$sessions" || exit 9
    "$0" run First; echo "first: $?"
    mount -o remount,size=16m "$sessions" && "$0" run --continue Second"#;

#[test]
fn each_writer_names_the_cause_and_the_path_and_the_session_goes_on_afterwards() {
    let call = |(tool, arguments)| Response::call(tool, arguments);
    let small_reads = (0..100).map(|line| {
        ("read_file", json!({"path": "long", "start_line": line + 1, "end_line": line + 60}))
    });
    let cases = [
        (call(shell("seq 100000")), "/processes/"),
        (Response::answer(&"word ".repeat(30_000)), "/blobs/"),
        (call(("grep", json!({"pattern": "line", "max_results": 2000}))), "/outputs/"),
        (Response::calls(small_reads.chain([read("long")])), "/log.jsonl"),
    ];
    for (reply, file) in cases {
        let scratch = with_tools();
        scratch.configure("max_result_chars = 5000");
        scratch.write("long", "a line of text that is about fifty bytes in length\n".repeat(2000));
        let server = ModelServer::reacting(move |request| match request.number {
            0 => reply.clone(),
            _ => Response::answer("Done."),
        });
        let wrapper = ["unshare", "--map-root-user", "--mount", "sh"];
        let outcome =
            Outcome::of(&mut script_against(&scratch, &server, &wrapper, SCRIPT)).exits(0);

        let error = outcome.stderr.lines().find(|line| line.starts_with("error: "));
        let error = error.unwrap_or_else(|| panic!("{outcome:#?}"));
        for words in
            ["No space left on device", &format!("{}/sessions/", scratch.home.display()), file]
        {
            assert_has(error, words);
        }
        assert!(outcome.stdout.ends_with("first: 1\nDone.\n"), "{outcome:#?}");
        let resumed = server.last_request().body().to_string();
        assert!(resumed.contains("First") && !resumed.contains("whole buffer"), "{resumed}");
    }
}
