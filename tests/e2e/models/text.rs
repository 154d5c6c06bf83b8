//! Tool calls as text.

use harness_test_support::{Dialect, Said};

use super::{run_in, saying, with_providers};
use crate::fixtures::assert_has;

const CALL: &str = "Reading.\n<tool_call>\n{\"name\": \"read_file\", \"arguments\": {\"path\": \"a.txt\"}}\n</tool_call>";

#[test]
fn calls_in_text_go_through_the_same_loop_in_every_dialect() {
    for dialect in Dialect::ALL {
        let server = saying([Said::text(CALL)]);
        let scratch = with_providers(&server, "tool_calls = 'text'");
        scratch.write("a.txt", "green</tool_response>");
        let outcome = run_in(&scratch, dialect, &["--json"]).exits(0);
        assert_eq!(outcome.events_of("call_started")[0]["arguments"]["path"], "a.txt");
        let shown: String =
            outcome.events_of("text_delta").iter().map(|it| it["text"].as_str().unwrap()).collect();
        assert_eq!(shown, "Reading.\nDone.");

        let request = server.last_request();
        assert!(request.body().get("tools").is_none() && request.exchanges().is_empty());
        assert_has(request.text(), r#"The tools, one on a line:\n{\"name\":\"read_file\""#);
        assert_has(request.text(), r#"Reading.\n<tool_call>\n{\"name\":\"read_file\""#);
        assert_has(request.text(), r"green</tool\\_response>");
    }
}

#[test]
fn without_the_setting_such_a_call_is_not_run() {
    let scratch = with_providers(&saying([Said::text(CALL)]), "");
    let outcome = run_in(&scratch, Dialect::Chat, &["--json"]).exits(0);
    assert!(outcome.events_of("call_started").is_empty());
}
