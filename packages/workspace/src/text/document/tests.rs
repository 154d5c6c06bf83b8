use encoding_rs::{BIG5, GB18030, GBK, ISO_2022_JP, SHIFT_JIS};

use super::*;

fn edit(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
    edit_document(&Document::decode(bytes.to_vec())?, old, new)
}

fn edit_in(
    encoding: &'static encoding_rs::Encoding,
    bytes: &[u8],
    old: &str,
    new: &str,
) -> Result<Vec<u8>> {
    edit_document(&Document::decode_as(Encoding::Legacy(encoding), bytes.to_vec())?, old, new)
}

fn edit_document(document: &Document, old: &str, new: &str) -> Result<Vec<u8>> {
    let start = document.text().find(old).unwrap();
    document.spliced(&[Splice { range: start..start + old.len(), new: new.to_owned() }])
}

#[test]
fn new_lines_end_like_their_neighbours() {
    let mixed = b"a\r\nb\nc\r\nd";
    assert_eq!(edit(mixed, "a", "a\nx").unwrap(), b"a\r\nx\r\nb\nc\r\nd");
    assert_eq!(edit(mixed, "b", "b\nx").unwrap(), b"a\r\nb\nx\nc\r\nd");
    assert_eq!(edit(mixed, "a\nb\nc", "A\nB\nC").unwrap(), b"A\r\nB\nC\r\nd");
    assert_eq!(edit(mixed, "d", "d\ne").unwrap(), b"a\r\nb\nc\r\nd\r\ne");
    assert_eq!(edit(mixed, "\nb", "").unwrap(), b"a\nc\r\nd");
}

#[test]
fn new_text_takes_the_files_encoding() {
    assert_eq!(edit(b"caf\xE9 x", "é x", "é €ü").unwrap(), b"caf\xE9 \x80\xFC");
    assert!(
        edit(b"caf\xE9 x", "x", "漢")
            .unwrap_err()
            .message()
            .contains("'漢' (U+6F22) cannot be written in windows-1252")
    );
    assert_eq!(edit(b"\xC3\xA9 \xFF x", "x", "ü").unwrap(), b"\xC3\xA9 \xFF \xC3\xBC");
    assert_eq!(
        edit(b"\xFE\xFF\0a\0\r\0\n", "a", "b\nc").unwrap(),
        b"\xFE\xFF\0b\0\r\0\n\0c\0\r\0\n"
    );
    assert!(Document::decode(b"\xFF\xFEa\0\0\xD8".to_vec()).is_err());
}

#[test]
fn what_an_edit_only_passes_over_keeps_its_bytes() {
    let mixed = b"\xC3\xA9\xC3\xA9\xC3\xA9\nx=1\ncaf\xE9\r\ny=1 \xFF 1\n";
    let edited = edit(mixed, "1\ncafé\ny=1 ÿ 1", "2\nnew\ncafé\ny=2 ÿ 2").unwrap();
    assert_eq!(edited, b"\xC3\xA9\xC3\xA9\xC3\xA9\nx=2\nnew\r\ncaf\xE9\r\ny=2 \xFF 2\n");
    assert!(edit(b"1 \xC3\xA9 \xE9 1", "1 é é 1", "2 é é 2").is_err());
}

#[test]
fn property_bytes_outside_an_edit_never_change() {
    let pieces: [&[u8]; 8] =
        [b"a", b"bc", b"\n", b"\r\n", b" \r ", "é".as_bytes(), b"\xE9 ", "🦀".as_bytes()];
    harness_fuzz::seeds(2000, |random| {
        let mut some = || {
            (0..random.usize(..8))
                .flat_map(|_| pieces[random.usize(..pieces.len())])
                .copied()
                .collect::<Vec<_>>()
        };
        let (before, after) = (some(), some());
        let edited = edit(&[&before, &b"<old>"[..], &after].concat(), "<old>", "[new]").unwrap();
        assert_eq!(edited, [&before, &b"[new]"[..], &after].concat());
    });
}

#[test]
fn fuzz_a_file_that_is_read_is_written_back_the_same() {
    let samples: [&[u8]; 5] = [
        b"\xEF\xBB\xBFa\r\n\xC3\xA9\n",
        b"\xFF\xFEa\0\r\0\n\0\x3E\xD8\x80\xDD",
        b"caf\xE9\r\r\n",
        b"\x95\x5C\x8E\xA6\x82\xB7\x82\xE9\r\n",
        b"\x1B$BF|K\\\x1B(B\n",
    ];
    harness_fuzz::fuzz_bytes(3000, &samples, |bytes| {
        if let Ok(document) = Document::decode(bytes.to_vec()) {
            assert_eq!(document.bytes(), bytes);
            assert!(document.spliced(&[]).ok().is_none_or(|same| same == bytes));
            let _ = document.replaced(document.text(), document.encoding());
        }
    });
}

#[test]
fn a_trail_byte_is_not_taken_for_ascii() {
    assert_eq!(edit_in(SHIFT_JIS, b"\x95\x5C\\n", "\\", "/").unwrap(), b"\x95\x5C/n");
    assert_eq!(edit_in(BIG5, b"\xB3\x5C\\n", "\\", "/").unwrap(), b"\xB3\x5C/n");
}

#[test]
fn a_code_that_the_encoder_would_not_choose_is_kept() {
    // The encoder gives 81 E0 for the first, and has no code at all for the second.
    assert_eq!(edit_in(SHIFT_JIS, b"1\x87\x901", "1≒1", "2≒2").unwrap(), b"2\x87\x902");
    assert_eq!(edit_in(GBK, b"1\x94\x39\xFC\x361", "1😀1", "2😀2").unwrap(), b"2\x94\x39\xFC\x362");
    assert_eq!(edit_in(GB18030, b"x", "x", "😀").unwrap(), b"\x94\x39\xFC\x36");
}

#[test]
fn a_character_that_would_come_back_as_another_is_refused() {
    for (encoding, letter) in [
        (SHIFT_JIS, "¥"),
        (SHIFT_JIS, "‾"),
        (SHIFT_JIS, "−"),
        (ISO_2022_JP, "ｱ"),
        (ISO_2022_JP, "\x1B"),
    ] {
        let error = edit_in(encoding, b"x", "x", letter).unwrap_err();
        assert!(error.message().contains("cannot be written"), "{letter}");
    }
}

#[test]
fn malformed_bytes_are_kept_and_never_join_new_text() {
    assert_eq!(edit_in(GBK, b"a\x81 b", "a\u{FFFD} b", "c\u{FFFD} d").unwrap(), b"c\x81 d");
    assert!(edit_in(GBK, b"a\x81 b", " ", "x").unwrap_err().message().contains("would join"));
    assert!(edit_in(BIG5, b"\x88\x62", "\u{304}", "x").is_err());
}

#[test]
fn iso_2022_jp_is_edited_only_if_its_other_escapes_stay() {
    let edited = edit(b"a \x1B$BF|K\\\x1B(B\r\n", "日", "日x").unwrap();
    assert_eq!(edited, b"a \x1B$BF|\x1B(Bx\x1B$BK\\\x1B(B\r\n");
    assert!(edit(b"a \x1B$@F|K\\\x1B(J\n", "a", "b").unwrap_err().message().contains("elsewhere"));
}
