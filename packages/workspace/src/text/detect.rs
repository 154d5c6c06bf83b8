//! Decides a file's encoding. Every tool asks here, so that all agree.

use std::io::{self, BufRead, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{GB18030, GBK, UTF_8};
use memchr::{memchr, memrchr};

use super::Encoding;

const BINARY_SNIFF_BYTES: usize = 8 << 10;
/// The decision rests on about this much of the lines that are not plain ASCII.
const SAMPLE_BYTES: usize = 32 << 10;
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

/// Returns the encoding that the file's BOM names, or else the one that `chardetng` guesses.
pub fn detect(mut file: impl BufRead) -> io::Result<Encoding> {
    let start = file.fill_buf()?;
    if let Some(encoding) = Encoding::of_bom(start) {
        return Ok(encoding);
    } else if is_binary(start) {
        return Ok(Encoding::Utf8);
    }
    let sample = sample(file)?;
    if sample.is_empty() || (!sample.is_ascii() && is_mostly_utf8(&sample)) {
        return Ok(Encoding::Utf8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    // The sample, or a file that was cut short, may end inside a character.
    detector.feed(&sample, false);
    let utf8 = if sample.is_ascii() { Utf8Detection::Allow } else { Utf8Detection::Deny };
    Ok(match detector.guess(None, utf8) {
        guess if guess == UTF_8 => Encoding::Utf8,
        guess if guess == GBK && has_four_byte_code(&sample) => Encoding::Legacy(GB18030),
        guess => Encoding::Legacy(guess),
    })
}

/// Returns the first lines that are not plain ASCII, however late in the file they come.
fn sample(mut file: impl BufRead) -> io::Result<Vec<u8>> {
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
/// file. Legacy text seldom holds valid UTF-8 by chance, so one valid character outweighs the first
/// invalid sequence, and two outweigh each further one.
fn is_mostly_utf8(sample: &[u8]) -> bool {
    let is_lead_byte = |byte: &u8| *byte >= 0xC0;
    let mut valid = 0;
    let mut invalid = 0;
    for chunk in sample.utf8_chunks() {
        valid += chunk.valid().bytes().filter(is_lead_byte).count();
        invalid += usize::from(!chunk.invalid().is_empty());
    }
    valid + 1 >= 2 * invalid
}

/// `chardetng` also says GBK for its superset GB18030, which alone has codes of four bytes.
fn has_four_byte_code(sample: &[u8]) -> bool {
    Encoding::Legacy(GB18030).characters(sample).any(|(_, bytes)| bytes.len() == 4)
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
