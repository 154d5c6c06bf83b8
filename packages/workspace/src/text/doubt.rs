//! Checks a guessed encoding against the text that is about to be written in it.
//!
//! A wrong guess does no harm until a character that the file does not have yet is written. That
//! text is also more evidence, so the detector is asked again with it, once for each encoding.

use std::collections::HashSet;

use encoding_rs::{
    BIG5, EUC_JP, EUC_KR, GBK, ISO_8859_2, KOI8_U, SHIFT_JIS, WINDOWS_874, WINDOWS_1250,
    WINDOWS_1251, WINDOWS_1252, WINDOWS_1253, WINDOWS_1254, WINDOWS_1255, WINDOWS_1256,
    WINDOWS_1257,
};
use harness_sdk::{Result, bail};

use super::detect::{SAMPLE_BYTES, guess, guess_with_hint, sample};
use super::{Document, Encoding, declared};

/// The encodings to try. Short CJK texts are hard to tell apart, so those get a domain as a hint.
const RIVALS: [(&encoding_rs::Encoding, Option<&[u8]>); 16] = [
    (GBK, Some(b"cn")),
    (BIG5, Some(b"tw")),
    (SHIFT_JIS, Some(b"jp")),
    (EUC_JP, Some(b"jp")),
    (EUC_KR, Some(b"kr")),
    (WINDOWS_1252, None),
    (WINDOWS_1250, None),
    (ISO_8859_2, None),
    (WINDOWS_1251, None),
    (KOI8_U, None),
    (WINDOWS_1253, None),
    (WINDOWS_1254, None),
    (WINDOWS_1255, None),
    (WINDOWS_1256, None),
    (WINDOWS_1257, None),
    (WINDOWS_874, None),
];
const SHOWN_CHARS: usize = 60;

/// Fails if `new` speaks against the document's guessed encoding, and for another one.
pub fn check_guess(path: &str, document: &Document, new: &str) -> Result<()> {
    let guessed = document.encoding();
    if new.is_ascii() || (guessed.of_body().is_none() && !document.has_stray_bytes()) {
        return Ok(());
    }
    let file = document.bytes();
    let sample = sample(file.as_slice())?;
    // A full sample is evidence enough, and may end inside a character.
    if sample.is_empty() || sample.len() >= SAMPLE_BYTES || declared(&file) == Some(guessed) {
        return Ok(());
    }
    let rivals = rivals(document, &sample, new);
    if rivals.is_empty() {
        return Ok(());
    }
    let readings: String =
        [guessed].iter().chain(&rivals).map(|&it| reading(it, &sample)).collect();
    bail!(
        "The encoding of {path} is unclear, so the new text could be written in the wrong one. One of its lines reads:\n{readings}Pass the right one as encoding, to edit_file or read_file, and redo the change."
    )
}

/// Returns the other encodings that would be guessed if `new` were written in them, unless the
/// document's own would be too. `sample` is of the document.
fn rivals(document: &Document, sample: &[u8], new: &str) -> Vec<Encoding> {
    let guessed = document.encoding();
    let known: HashSet<_> = document.text().chars().filter(|it| !it.is_ascii()).collect();
    let is_new = |letter: char| !letter.is_ascii() && !known.contains(&letter);
    let words = new.split_ascii_whitespace().filter(|word| word.contains(is_new));
    let added: String =
        words.flat_map(|word| word.chars().chain([' '])).take(SAMPLE_BYTES).collect();
    let extended = |encoding: Encoding| {
        let mut bytes = [sample, b"\n"].concat();
        for letter in added.chars() {
            bytes.extend(if is_new(letter) { encoding } else { guessed }.encode(letter)?);
        }
        Some(bytes)
    };
    let as_guessed = extended(guessed);
    // More UTF-8 always looks like UTF-8, so it confirms nothing.
    let is_utf8 = guessed == Encoding::Utf8;
    if added.is_empty() || (!is_utf8 && as_guessed.as_deref().map(guess) == Some(guessed)) {
        return Vec::new();
    }
    let if_it_fits = |(rival, domain): (_, Option<&[u8]>)| {
        let rival = Encoding::Legacy(rival);
        let bytes = extended(rival).filter(|bytes| Some(bytes) != as_guessed.as_ref())?;
        (guess_with_hint(&bytes, domain.filter(|_| !is_utf8)) == rival).then_some(rival)
    };
    let candidates = RIVALS.into_iter().filter(|(rival, _)| !(is_utf8 && rival.is_single_byte()));
    let readable = candidates.filter(|(rival, _)| !rival.decode_without_bom_handling(sample).1);
    readable.filter_map(if_it_fits).collect()
}

/// Shows the sample's first line, from shortly before its first byte that is not ASCII.
fn reading(encoding: Encoding, sample: &[u8]) -> String {
    let start = encoding_rs::Encoding::ascii_valid_up_to(sample).saturating_sub(SHOWN_CHARS / 3);
    let text: String = encoding.characters(&sample[start..]).map(|(text, _)| text).collect();
    let line: String = text.lines().next().unwrap_or_default().chars().take(SHOWN_CHARS).collect();
    format!("  in {}: {}\n", encoding.name(), line.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(file: &[u8], new: &str) -> Result<(), String> {
        let document = Document::decode(file.into()).unwrap();
        check_guess("a.c", &document, new).map_err(|error| error.message().to_owned())
    }

    #[test]
    fn new_text_that_speaks_for_another_encoding_is_refused_with_both_readings() {
        let file = GBK.encode("// 全局变量\n").0;
        for new in ["中文", "计数", "// 홍애긴좆 中文"] {
            let message = check(&file, new).expect_err(new);
            assert!(message.contains("in EUC-KR: // 홍애긴좆\n"), "{message}");
            assert!(!message.contains('\u{FFFD}'), "{message}");
            assert!(message.contains("in GBK: // 全局变量\n"), "{message}");
        }
        assert_eq!(check(&file, "// 홍애 x"), Ok(()));
    }

    #[test]
    fn new_text_that_fits_the_guess_is_accepted() {
        for (encoding, old, new) in [
            (GBK, "// 初始化\n", "计数"),
            (SHIFT_JIS, "// 削除\n", "合計"),
            (EUC_KR, "// 테스트\n", "최대"),
            (WINDOWS_1252, "café,£5\n", "crème brûlée,€6 ½"),
        ] {
            assert_eq!(check(&encoding.encode(old).0, new), Ok(()), "{old}");
        }
        assert_eq!(check(b"a \xE2\x86\x92 b\n\x93quoted\x94\n", "é ✓ 中文"), Ok(()));
    }
}
