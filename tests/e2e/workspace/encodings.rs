//! Files in legacy encodings. The samples' bytes come from Python's codecs.

use harness_test_support::sha256;
use serde_json::json;

use super::in_one_session;
use crate::fixtures::{assert_has, with_workspace};

struct Sample {
    encoding: &'static str,
    comment: (&'static str, &'static [u8]),
    /// A part of the comment.
    word: &'static str,
    added: (&'static str, &'static [u8]),
}

const SAMPLES: [Sample; 9] = [
    Sample {
        encoding: "GBK",
        comment: ("计算订单的总价", b"\xBC\xC6\xCB\xE3\xB6\xA9\xB5\xA5\xB5\xC4\xD7\xDC\xBC\xDB"),
        word: "总价",
        added: ("返回结果", b"\xB7\xB5\xBB\xD8\xBD\xE1\xB9\xFB"),
    },
    Sample {
        encoding: "gb18030",
        comment: (
            "计算订单的总价😀",
            b"\xBC\xC6\xCB\xE3\xB6\xA9\xB5\xA5\xB5\xC4\xD7\xDC\xBC\xDB\x949\xFC6",
        ),
        word: "总价",
        added: ("返回😀", b"\xB7\xB5\xBB\xD8\x949\xFC6"),
    },
    Sample {
        encoding: "Big5",
        comment: (
            "計算訂單的總價與功能",
            b"\xADp\xBA\xE2\xADq\xB3\xE6\xAA\xBA\xC1`\xBB\xF9\xBBP\xA5\x5C\xAF\xE0",
        ),
        word: "功能",
        added: ("傳回結果", b"\xB6\xC7\xA6^\xB5\xB2\xAAG"),
    },
    Sample {
        encoding: "Shift_JIS",
        comment: (
            "合計金額を表示する",
            b"\x8D\x87\x8Cv\x8B\xE0\x8Az\x82\xF0\x95\x5C\x8E\xA6\x82\xB7\x82\xE9",
        ),
        word: "表示",
        added: ("結果を返す", b"\x8C\x8B\x89\xCA\x82\xF0\x95\xD4\x82\xB7"),
    },
    Sample {
        encoding: "EUC-JP",
        comment: (
            "合計金額を表示する",
            b"\xB9\xE7\xB7\xD7\xB6\xE2\xB3\xDB\xA4\xF2\xC9\xBD\xBC\xA8\xA4\xB9\xA4\xEB",
        ),
        word: "表示",
        added: ("結果を返す", b"\xB7\xEB\xB2\xCC\xA4\xF2\xCA\xD6\xA4\xB9"),
    },
    Sample {
        encoding: "ISO-2022-JP",
        comment: ("合計金額を表示する", b"\x1B$B9g7W6b3[$rI=<($9$k\x1B(B"),
        word: "表示",
        added: ("結果を返す", b"\x1B$B7k2L$rJV$9\x1B(B"),
    },
    Sample {
        encoding: "EUC-KR",
        comment: (
            "주문의 합계를 계산한다",
            b"\xC1\xD6\xB9\xAE\xC0\xC7 \xC7\xD5\xB0\xE8\xB8\xA6 \xB0\xE8\xBB\xEA\xC7\xD1\xB4\xD9",
        ),
        word: "합계",
        added: ("결과를 반환", b"\xB0\xE1\xB0\xFA\xB8\xA6 \xB9\xDD\xC8\xAF"),
    },
    Sample {
        encoding: "windows-1251",
        comment: (
            "Считает сумму заказа",
            b"\xD1\xF7\xE8\xF2\xE0\xE5\xF2 \xF1\xF3\xEC\xEC\xF3 \xE7\xE0\xEA\xE0\xE7\xE0",
        ),
        word: "сумму",
        added: ("Возвращает итог", b"\xC2\xEE\xE7\xE2\xF0\xE0\xF9\xE0\xE5\xF2 \xE8\xF2\xEE\xE3"),
    },
    Sample {
        encoding: "windows-1252",
        comment: ("Größe der Aufträge", b"Gr\xF6\xDFe der Auftr\xE4ge"),
        word: "Größe",
        added: ("für Käufer", b"f\xFCr K\xE4ufer"),
    },
];
const GBK: &Sample = &SAMPLES[0];
const SHIFT_JIS: &Sample = &SAMPLES[3];

impl Sample {
    fn file(&self) -> Vec<u8> {
        [b"// ", self.comment.1, b"\r\nint total;\r\n"].concat()
    }

    fn edited_file(&self) -> Vec<u8> {
        [b"// ", self.comment.1, b"\r\nint total; // ", self.added.1, b"\r\n"].concat()
    }
}

#[test]
fn a_file_is_read_and_searched_in_its_own_encoding() {
    let scratch = with_workspace();
    for sample @ Sample { encoding, comment: (comment, _), word, .. } in &SAMPLES {
        scratch.write("a.c", sample.file());
        assert_has(
            scratch.call("read_file", json!({"path": "a.c"})).ok(),
            &format!("\n1\t// {comment}\n2\tint total;\n[Read as {encoding}."),
        );
        let found = format!("a.c:1:// {comment}\n[Searched as {encoding}: a.c.]\n");
        for arguments in [
            json!({"pattern": word}),
            json!({"pattern": word, "ignore_case": true}),
            json!({"pattern": word, "path": "a.c"}),
            json!({"pattern": "^//"}),
            json!({"pattern": r"[^\x00-\x7F]"}),
        ] {
            assert_eq!(scratch.call("grep", arguments).ok(), found);
        }
        assert_has(
            scratch.call("grep", json!({"pattern": word, "context": 1})).ok(),
            &format!("a.c:1:// {comment}\na.c-2-int total;\n"),
        );
    }
}

#[test]
fn every_tool_writes_in_the_files_own_encoding() {
    let scratch = with_workspace();
    let call = in_one_session(&scratch);
    for sample in &SAMPLES {
        let line = format!("int total; // {}", sample.added.0);
        let content = format!("// {}\n{line}\n", sample.comment.0);
        let readded = content.replace('\n', "\n+");
        for (tool, arguments) in [
            ("edit_file", json!({"path": "a.c", "old_str": "int total;", "new_str": line})),
            (
                "apply_patch",
                json!({"patch": format!("--- a/a.c\n+++ b/a.c\n@@\n-int total;\n+{line}\n")}),
            ),
            (
                "apply_patch",
                json!({"patch": format!(
                    "*** Begin Patch\n*** Delete File: a.c\n*** Add File: a.c\n+{}*** End Patch\n",
                    readded.trim_end_matches('+')
                )}),
            ),
            (
                "write_file",
                json!({"path": "a.c", "content": content, "expected_hash": sha256(sample.file())}),
            ),
            (
                "str_replace_editor",
                json!({"command": "str_replace", "path": "a.c", "old_str": "int total;", "new_str": line}),
            ),
        ] {
            scratch.write("a.c", sample.file());
            assert_has(call(tool, arguments).ok(), &format!(" in {}", sample.encoding));
            assert_eq!(scratch.bytes("a.c"), sample.edited_file(), "{tool} in {}", sample.encoding);
        }
    }
}

#[test]
fn text_that_the_encoding_cannot_hold_is_refused_until_the_file_is_converted() {
    let scratch = with_workspace();
    let hash = sha256(SHIFT_JIS.file());
    scratch.write("a.c", SHIFT_JIS.file());
    // The encoder would write the yen sign as a backslash.
    for letter in ["한", "¥"] {
        for (tool, arguments) in [
            ("edit_file", json!({"path": "a.c", "old_str": "total", "new_str": letter})),
            (
                "apply_patch",
                json!({"patch": format!("--- a/a.c\n+++ b/a.c\n@@\n-int total;\n+{letter}\n")}),
            ),
            ("write_file", json!({"path": "a.c", "content": letter, "expected_hash": hash})),
        ] {
            scratch.call(tool, arguments).fails("cannot be written in Shift_JIS").says(letter);
        }
    }
    assert_eq!(scratch.bytes("a.c"), SHIFT_JIS.file());

    let convert =
        json!({"path": "a.c", "content": "¥\n", "expected_hash": hash, "encoding": "UTF-8"});
    assert_has(scratch.call("write_file", convert).ok(), "now in UTF-8");
    assert_eq!(scratch.text("a.c"), "¥\r\n");
}

#[test]
fn a_search_sees_characters_and_not_their_bytes() {
    let scratch = with_workspace();
    // The comment has a backslash as a trail byte, and 87 90 is a second code for "≒".
    scratch.write("a.c", [&SHIFT_JIS.file()[..], b"a \x87\x90 b\n"].concat());
    assert_eq!(scratch.call("grep", json!({"pattern": r"\\"})).ok(), "No matches.\n");
    assert_has(scratch.call("grep", json!({"pattern": "≒"})).ok(), "a.c:3:a ≒ b\n");
}

#[test]
fn all_tools_agree_when_the_first_other_byte_comes_late() {
    let scratch = with_workspace();
    let start = format!("first\n{}", "int filler;\n".repeat(100_000));
    scratch.write("a.c", [start.as_bytes(), &GBK.file()].concat());
    assert_has(
        scratch.call("read_file", json!({"path": "a.c", "end_line": 1})).ok(),
        "Read as GBK",
    );
    for pattern in [GBK.word, r"\p{Han}"] {
        let found = scratch.call("grep", json!({"pattern": pattern})).ok();
        assert_has(found, &format!("a.c:100002:// {}\n", GBK.comment.0));
    }
    scratch
        .call("edit_file", json!({"path": "a.c", "old_str": "first", "new_str": GBK.added.0}))
        .ok();
    assert!(scratch.bytes("a.c").starts_with(GBK.added.1));
}

#[test]
fn a_file_that_is_too_large_to_edit_is_replaced_in_its_encoding() {
    let scratch = with_workspace();
    let file = GBK.file().repeat(1 << 20);
    scratch.write("a.c", &file);
    let write = json!({"path": "a.c", "content": GBK.added.0, "expected_hash": sha256(&file)});
    assert_has(scratch.call("write_file", write).ok(), "in GBK");
    assert_eq!(scratch.bytes("a.c"), GBK.added.1);
}

#[test]
fn utf8_with_a_stray_byte_stays_utf8() {
    let scratch = with_workspace();
    let file = |word: &str| [word.as_bytes(), b" \x92\n"].concat();
    scratch.write("a", file("总价"));
    assert_has(
        scratch.call("read_file", json!({"path": "a"})).ok(),
        "1\t总价 ’\n[Bytes that are not",
    );
    assert_eq!(scratch.call("grep", json!({"pattern": "总价"})).ok(), "a:1:总价 ’\n");
    scratch.call("edit_file", json!({"path": "a", "old_str": "总价", "new_str": "结果"})).ok();
    assert_eq!(scratch.bytes("a"), file("结果"));
}

#[test]
fn an_encoding_outlasts_an_edit_that_changes_the_guess() {
    let scratch = with_workspace();
    let call = in_one_session(&scratch);
    let edit = |old, new| call("edit_file", json!({"path": "a.c", "old_str": old, "new_str": new}));
    scratch.write("a.c", GBK.file());
    assert_has(edit(GBK.comment.0, "sum").ok(), "now suggest UTF-8");
    // In GBK this character is valid UTF-8 too.
    edit("sum", "位").ok();
    assert_eq!(scratch.bytes("a.c"), b"// \xCE\xBB\r\nint total;\r\n");
    assert_has(call("read_file", json!({"path": "a.c"})).ok(), "1\t// 位\n");
    assert_has(call("grep", json!({"pattern": "位"})).ok(), "a.c:1:// 位\n");

    scratch.write("a.c", "converted: 位\n");
    assert!(call("read_file", json!({"path": "a.c"})).ok().ends_with("1\tconverted: 位\n"));
}

#[test]
fn a_named_encoding_replaces_the_guess() {
    let scratch = with_workspace();
    let call = in_one_session(&scratch);
    // The malformed byte rules GBK out for the detector.
    scratch.write("a.c", [b"\x81 ", &GBK.file()[..]].concat());
    assert_has(
        call("read_file", json!({"path": "a.c", "encoding": "gb2312"})).ok(),
        &format!(
            "1\t\u{FFFD} // {}\n2\tint total;\n[Read as GBK, with \u{FFFD} for",
            GBK.comment.0
        ),
    );
    call(
        "edit_file",
        json!({"path": "a.c", "old_str": ";", "new_str": format!("; // {}", GBK.added.0)}),
    )
    .ok();
    assert_eq!(scratch.bytes("a.c"), [b"\x81 ", &GBK.edited_file()[..]].concat());
    call("read_file", json!({"path": "a.c", "encoding": "klingon"})).fails("such as UTF-8");

    // The detector never guesses this one.
    call("write_file", json!({"path": "b", "content": "é", "encoding": "macintosh"})).ok();
    assert_eq!(scratch.bytes("b"), b"\x8E");
    assert_has(call("grep", json!({"pattern": "é"})).ok(), "b:1:é\n");
}

#[test]
fn a_file_with_little_evidence_is_edited_in_its_own_encoding() {
    let scratch = with_workspace();
    let cases: [(&[u8], _, &[u8], _); 5] = [
        (
            b"// \xCF\xB5\xCD\xB3\xD7\xB4\xCC\xAC\xD6\xB5 \xC4\xBF\xC2\xBC\xC3\xFB\n",
            "计数",
            b"\xBC\xC6\xCA\xFD",
            "GBK",
        ),
        (b"// \x8D\xED\x8F\x9C\n", "合計", b"\x8D\x87\x8Cv", "Shift_JIS"),
        (b"# -*- coding: gbk -*-\n", "中", b"\xD6\xD0", "GBK"),
        (b"Caf\xC3\xA9\n\x93Best\x94, it\x92s \x93new\x94\n", "é", b"\xC3\xA9", "UTF-8"),
        (b"a \xE2\x86\x92 b\n\x93quoted\x94\n", "✓", b"\xE2\x9C\x93", "UTF-8"),
    ];
    for (start, new, bytes, encoding) in cases {
        scratch.write("a", [start, b"END"].concat());
        let result =
            scratch.call("edit_file", json!({"path": "a", "old_str": "END", "new_str": new}));
        assert_has(result.ok(), &format!("It is in {encoding}"));
        assert_eq!(scratch.bytes("a"), [start, bytes].concat());
    }
}

#[test]
fn quoting_a_western_symbol_settles_the_encoding() {
    let scratch = with_workspace();
    scratch.write("a.csv", b"tea,\xA35\ncake,\xA312\n");
    let edit = json!({"path": "a.csv", "old_str": "tea,£5", "new_str": "tea,£6 ½"});
    assert_has(scratch.call("edit_file", edit).ok(), "It is in windows-1252");
    assert_eq!(scratch.bytes("a.csv"), b"tea,\xA36 \xBD\ncake,\xA312\n");
}

#[test]
fn new_text_that_speaks_against_the_guess_needs_a_named_encoding() {
    let scratch = with_workspace();
    let call = in_one_session(&scratch);
    let comment = b"// \xC8\xAB\xBE\xD6\xB1\xE4\xC1\xBF\n";
    let file = [comment, &b"x\n"[..]].concat();
    scratch.write("a.c", &file);
    let edit = json!({"path": "a.c", "old_str": "x", "new_str": "中文"});
    for (tool, arguments) in [
        ("edit_file", edit.clone()),
        ("apply_patch", json!({"patch": "--- a/a.c\n+++ b/a.c\n@@\n-x\n+中文\n"})),
        ("write_file", json!({"path": "a.c", "content": "中文", "expected_hash": sha256(&file)})),
    ] {
        call(tool, arguments).fails("is unclear").says("in GBK: // 全局变量");
    }
    call("read_file", json!({"path": "a.c", "encoding": "cp936"})).ok();
    call("edit_file", edit).ok();
    assert_eq!(scratch.bytes("a.c"), [comment, &b"\xD6\xD0\xCE\xC4\n"[..]].concat());
}

#[test]
fn a_declared_encoding_is_searched_and_a_conflict_with_it_is_reported() {
    let scratch = with_workspace();
    scratch.write("a.py", b"# coding: iso-8859-15\n# \xA4\n");
    assert_has(scratch.call("grep", json!({"pattern": "€"})).ok(), "a.py:2:# €\n");
    let write = json!({"path": "b.py", "content": "# coding: gbk\n# 中\n"});
    assert_has(scratch.call("write_file", write).ok(), "It declares GBK, but is in UTF-8");
}
