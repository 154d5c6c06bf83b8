//! Hints appear whatever the exit status, but not for text that only looks like an error.

use super::{Jailed, NAMESPACES, passed, shell};
use crate::conversations::assert_lacks;
use crate::fixtures::assert_has;

const HINT: &str = "The jail may be the cause";

#[test]
fn a_hidden_failure_gets_one_and_source_code_does_not() {
    let jail = Jailed::new(NAMESPACES);
    jail.write("errors.js", "// On EROFS, give up.\nfail('Could not resolve host');\n");
    jail.write("old.log", "curl: (6) Could not resolve host: example.invalid\n");
    let [piped, followed, shown, searched, mixed] = jail.session(
        [
            "pip install --no-index ruff 2>&1 | tail -3",
            "echo x >/usr/made; echo done",
            "cat errors.js old.log | head",
            "grep -rE 'EROFS|resolve' . 2>&1",
            "python3 -V && cat errors.js && grep -n resolve old.log",
        ]
        .map(shell),
    );
    assert_has(passed(piped), "--net");
    assert_has(passed(followed), HINT);
    for quiet in [shown, searched, mixed] {
        assert_lacks(passed(quiet), HINT);
    }
}
