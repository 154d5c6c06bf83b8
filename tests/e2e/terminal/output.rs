//! What is kept of a process's output, and how it is read.

use serde_json::json;

use super::{Jailed, NAMESPACES, first_output, in_both, shell};
use crate::fixtures::assert_has;

#[test]
fn a_flood_keeps_its_head_and_tail_and_the_run_goes_on() {
    in_both(|jail| {
        let total = 200_000_000 + "first\nlast\n".len();
        let range = |offset: usize, length| {
            ("read_output", json!({"id": "p1", "offset": offset, "length": length}))
        };
        let [flood, head, middle, tail, next] = jail.session([
            shell("echo first; yes 123456789 | head -c 200000000; echo last"),
            range(1, 7),
            range(100_000_000, 10),
            range(total - 8, 100),
            shell("printf 'a\\377\\376b\\033[2Jc'"),
        ]);
        assert!(flood.len() <= 30_000 && flood.starts_with("p1 exited, exit code 0\nfirst\n"));
        assert_has(
            flood,
            "\nlast\n[The output passed the limit of 16 MiB for a process (max_process_output_mib)",
        );
        assert_has(head, "\nirst\n12\n");
        assert_has(middle, "were not kept");
        assert_has(tail, "\n89\nlast\n");
        assert_eq!(next, "p2 exited, exit code 0\na\u{FFFD}\u{FFFD}bc");

        let stored = jail.snapshot(&jail.home.join("sessions"));
        let sizes = stored
            .keys()
            .filter(|path| path.ends_with("p1.out"))
            .map(|path| path.metadata().unwrap().len());
        assert_eq!(sizes.collect::<Vec<_>>(), [(16 << 20) + 16]);
    });
}

#[test]
fn at_the_sessions_limit_the_oldest_output_goes_and_the_setting_is_named() {
    let jail = Jailed::new(NAMESPACES);
    jail.configure("max_session_output_mib = 1");
    let print = |bytes| shell(&format!("yes | head -c {bytes}; echo end"));
    let [_, second, dropped, kept, third] = jail.session([
        print(600_000),
        print(600_000),
        ("read_output", json!({"id": "p1", "offset": 0, "length": 2})),
        ("read_output", json!({"id": "p2", "offset": 600_000})),
        print(3_000_000),
    ]);
    assert_has(
        second,
        "The oldest outputs were dropped, at the session's limit of 1 MiB (max_session_output_mib)",
    );
    assert_has(dropped, "max_session_output_mib");
    assert_has(kept, "\nend\n");
    assert_has(third, "end\n[The output passed the session's limit of 1 MiB");
}

#[test]
fn a_read_goes_on_from_the_last_and_splits_no_character() {
    let command = "printf 'one \\342\\202'; read a; printf '\\254 two\\n'";
    let [started, _, first, second, third] = Jailed::new(NAMESPACES).session([
        ("start_process", json!({"command": command})),
        first_output("p1"),
        ("read_output", json!({"id": "p1"})),
        ("write_input", json!({"id": "p1", "input": "\n", "wait_ms": 60_000})),
        ("read_output", json!({"id": "p1"})),
    ]);
    assert_eq!(format!("{started}{first}").replace("p1 running", ""), "\none ");
    assert_eq!(second, "p1 exited, exit code 0\n€ two");
    assert_eq!(third, "p1 exited, exit code 0");
}

#[test]
fn what_a_result_leaves_out_is_said_and_can_be_read() {
    let [long, redrawn, all, _, late] = Jailed::new(NAMESPACES).session([
        shell("seq 400000"),
        shell("printf 'a,b\\rc,d\\r\\n'"),
        ("read_output", json!({"id": "p2", "offset": 0})),
        shell("(sleep 2; echo late) & echo early"),
        ("read_output", json!({"id": "p3", "wait_ms": 60_000})),
    ]);
    assert!(long.ends_with(
        "[Bytes 524288 to 2164607 are not in this result; read_output takes an offset.]"
    ));
    assert_has(redrawn, "0\nc,d\n[Text that was drawn over");
    assert_has(all, "\na,b\nc,d\n");
    assert!(late.contains("\nlate") && !late.contains("early"), "{late}");
}
