//! Decides a file's encoding. Every tool asks here, so that all agree.

use std::io::{self, BufRead, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{GB18030, GBK, UTF_8};
use memchr::{memchr, memrchr};

use super::{Encoding, declared};

const BINARY_SNIFF_BYTES: usize = 8 << 10;
/// The decision rests on about this much of the lines that are not plain ASCII.
pub(super) const SAMPLE_BYTES: usize = 32 << 10;
const BLOCK_BYTES: usize = 512;
/// It starts the sequences with which ISO-2022-JP leaves ASCII.
const ESCAPE: u8 = 0x1B;

/// Git's test: a NUL near the start.
pub fn is_binary(start: &[u8]) -> bool {
    memchr(0, &start[..start.len().min(BINARY_SNIFF_BYTES)]).is_some()
}

/// Whether these bytes mean the same in UTF-8 and in every legacy encoding.
pub fn is_plain_ascii(bytes: &[u8]) -> bool {
    // A search may pass every file through here. With no early exit, a block's loop becomes SIMD.
    let flag = |byte: &u8| if *byte == ESCAPE { 0x80 } else { *byte };
    bytes.chunks(BLOCK_BYTES).all(|block| block.iter().fold(0, |all, byte| all | flag(byte)) < 0x80)
}

/// Returns the encoding that the file's BOM names, or that it declares, or else the one that `chardetng` guesses.
pub fn detect(mut file: impl BufRead) -> io::Result<Encoding> {
    let start = file.fill_buf()?;
    if let Some(encoding) = Encoding::of_bom(start) {
        return Ok(encoding);
    } else if is_binary(start) {
        return Ok(Encoding::Utf8);
    }
    let declared = declared(start).and_then(Encoding::legacy);
    let sample = sample(file)?;
    Ok(match declared {
        Some(declared) if bears_out(&sample, declared) => Encoding::Legacy(declared),
        _ => guess(&sample),
    })
}

/// Whether the sample is in the declared encoding. A conversion to UTF-8 often leaves the old
/// declaration, but a few CJK characters may also pass for UTF-8 sequences of two bytes.
fn bears_out(sample: &[u8], declared: &'static encoding_rs::Encoding) -> bool {
    let is_converted = str::from_utf8(sample).is_ok_and(|text| {
        text.is_ascii() || declared.is_single_byte() || text.chars().any(|it| it.len_utf8() > 2)
    });
    !is_converted && !declared.decode_without_bom_handling(sample).1
}

/// Returns the encoding that a [`sample`] suggests.
pub(super) fn guess(sample: &[u8]) -> Encoding {
    guess_with_hint(sample, None)
}

/// Like [`guess`], but favours the encodings that are usual in a top-level domain.
pub(super) fn guess_with_hint(sample: &[u8], domain: Option<&[u8]>) -> Encoding {
    // The sample, or a file that was cut short, may end inside a character.
    let is_utf8 = str::from_utf8(sample).err().is_none_or(|error| {
        error.error_len().is_none() && !sample[..error.valid_up_to()].is_ascii()
    });
    if is_utf8 && !(sample.is_ascii() && sample.contains(&ESCAPE)) {
        return Encoding::Utf8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(sample, false);
    let utf8 = if sample.is_ascii() { Utf8Detection::Allow } else { Utf8Detection::Deny };
    match detector.guess(domain, utf8) {
        guess if guess == UTF_8 || is_damaged_utf8(sample, guess) => Encoding::Utf8,
        guess if guess == GBK && has_four_byte_code(sample) => Encoding::Legacy(GB18030),

        guess => Encoding::Legacy(guess),
    }
}

/// Returns the first lines that are not plain ASCII, however late in the file they come.
pub(super) fn sample(mut file: impl BufRead) -> io::Result<Vec<u8>> {
    let mut sample = Vec::new();
    while sample.len() < SAMPLE_BYTES {
        let kept = sample.len();
        let is_inside_line = sample.last().is_some_and(|&byte| byte != b'\n');
        if !is_inside_line {
            skip_plain_lines(&mut file)?;
        }
        if file.by_ref().take(SAMPLE_BYTES as u64).read_until(b'\n', &mut sample)? == 0 {
            break;
        } else if !is_inside_line && is_plain_ascii(&sample[kept..]) {
            sample.truncate(kept);
        }
    }
    Ok(sample)
}

/// Passes over most of the plain ASCII lines ahead, which is faster than reading each one.
fn skip_plain_lines(file: &mut impl BufRead) -> io::Result<()> {
    let buffer = file.fill_buf()?;
    let blocks = buffer.chunks(BLOCK_BYTES).take_while(|block| is_plain_ascii(block));
    let plain = &buffer[..blocks.map(<[u8]>::len).sum()];
    let whole_lines = memrchr(b'\n', plain).map_or(0, |end| end + 1);
    file.consume(whole_lines);
    Ok(())
}

/// `chardetng` rules UTF-8 out at the first stray byte, which would garble all the rest of a damaged
/// file. Text in a single-byte encoding seldom holds valid UTF-8 by chance, but CJK text often does.
fn is_damaged_utf8(sample: &[u8], guess: &'static encoding_rs::Encoding) -> bool {
    let mut valid = 0;
    let mut invalid = 0;
    for chunk in sample.utf8_chunks() {
        valid += chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        // The quotes and dashes of windows-1252 are what is commonly pasted into UTF-8.
        invalid += usize::from(!matches!(chunk.invalid(), [] | [0x91..=0x97]));
    }
    let valid_per_invalid = if guess.is_single_byte() { 1 } else { 4 };
    valid > 0 && valid >= invalid * valid_per_invalid
}

/// `chardetng` also says GBK for its superset GB18030, which alone has codes of four bytes.
fn has_four_byte_code(sample: &[u8]) -> bool {
    Encoding::Legacy(GB18030)
        .characters(sample)
        .any(|(_, bytes)| bytes.len() == 4 && !bytes.is_ascii())
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use super::*;

    fn name(bytes: &[u8]) -> &'static str {
        detect(bytes).unwrap().name()
    }

    #[test]
    fn damaged_utf8_and_terminal_output_are_utf8() {
        assert_eq!(name(b"caf\xC3\xA9 \x92"), "UTF-8");
        assert_eq!(name(&["中文".as_bytes(), b"\xE6\x96", "注释".as_bytes()].concat()), "UTF-8");
        assert_eq!(name(b"\x1B[1mbold\x1B(B\x1B[m\n"), "UTF-8");
        assert_eq!(name(b"caf\xE9"), "windows-1252");
    }

    #[test]
    fn utf8_with_pasted_quotes_is_utf8() {
        for text in ["Café", "a → b", "# 计算订单总价", "Crème brûlée – 5 €"] {
            for pasted in [&b"\n\x93Best\x94 in town, it\x92s \x93new\x94\n"[..], b" it\x92s\n"] {
                assert_eq!(name(&[text.as_bytes(), pasted].concat()), "UTF-8", "{text}");
            }
        }
    }

    #[test]
    fn short_texts_are_in_their_own_encoding() {
        let texts = [
            ("GBK", "// 系统状态值\nint x = 1; // 目录名"),
            ("GBK", "// 计算订单 // 总价"),
            ("Shift_JIS", "// 削除"),
            ("windows-1250", "Nie można otworzyć pliku, błąd składni"),
            ("windows-1254", "Dosya açılamadı, bağlantı başarısız"),
            ("windows-1252", "GRÖßE und „Spaß“"),
        ];
        for (label, text) in texts {
            let encoding = Encoding::named(label).unwrap().legacy().unwrap();
            assert_eq!(name(&encoding.encode(&format!("{text}\n")).0), label, "{text:.40}");
        }
    }

    #[test]
    fn a_declaration_counts_unless_the_file_was_converted() {
        let file = |text: &[u8]| [b"# coding: gbk\n# ", text, b"\n"].concat();
        assert_eq!(name(&file(&GBK.encode("系统").0)), "GBK");
        assert_eq!(name(&file(&GBK.encode("全局变量").0)), "GBK");
        assert_eq!(name(&file("系统".as_bytes())), "UTF-8");
    }

    #[test]
    fn a_file_that_is_cut_inside_a_character_keeps_its_encoding() {
        let bytes = GBK.encode("// 计算订单的总价，并返回结果").0;
        assert_eq!(name(&bytes[..bytes.len() - 1]), "GBK");
    }

    #[test]
    fn property_the_sample_does_not_depend_on_how_the_file_is_read() {
        let long = vec![b'x'; SAMPLE_BYTES - 1];
        let pieces: [&[u8]; 6] = [b"plain\n", b"\n", b"\x95\x5C", b"\x1B$B", &[b'y'; 300], &long];
        harness_fuzz::seeds(200, |random| {
            let some = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]);
            let file = some.collect::<Vec<_>>().concat();
            let in_pieces = BufReader::with_capacity(random.usize(1..700), file.as_slice());
            assert_eq!(sample(in_pieces).unwrap(), sample(file.as_slice()).unwrap());
        });
    }
}
