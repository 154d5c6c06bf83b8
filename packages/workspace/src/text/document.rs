//! A file's text, with no BOM and only LF endings, and a map back to its bytes.
//!
//! An edit is found in the text and made in the bytes. The text is never written back, so whatever
//! decoding did to it cannot reach the file.

use std::ops::Range;

use harness_sdk::{Result, bail};

use super::encoding::{Encoding, is_binary, stray_byte};

#[derive(Debug)]
pub struct Document {
    encoding: Encoding,
    body: Vec<u8>,
    text: String,
    /// Offsets in the text and in the body that correspond, one after each place where they drift.
    anchors: Vec<(usize, usize)>,
}

/// Replaces a range of the text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    /// With LF endings.
    pub new: String,
}

impl Document {
    /// Fails with what to say after the file's name.
    pub fn decode(bytes: Vec<u8>) -> Result<Self> {
        let (encoding, body) = Encoding::unwrap(bytes)?;
        if is_binary(&body) {
            bail!("is not a text file");
        }
        let (mut text, mut anchors, mut offset) =
            (String::with_capacity(body.len()), vec![(0, 0)], 0);
        for chunk in body.utf8_chunks() {
            for line in chunk.valid().split_inclusive('\n') {
                offset += line.len();
                match line.strip_suffix("\r\n") {
                    Some(content) => {
                        text.extend([content, "\n"]);
                        anchors.push((text.len(), offset));
                    }
                    None => text.push_str(line),
                }
            }
            for &byte in chunk.invalid() {
                offset += 1;
                text.push(stray_byte(byte));
                anchors.push((text.len(), offset));
            }
        }
        Ok(Self { encoding, body, text, anchors })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The file as it is.
    pub fn bytes(&self) -> Vec<u8> {
        self.encoding.wrap(&self.body)
    }

    /// The file after the splices, which are in order and do not overlap. Fails if its encoding
    /// lacks a new character.
    pub fn spliced(&self, splices: &[Splice]) -> Result<Vec<u8>> {
        let (mut body, mut copied) = (Vec::with_capacity(self.body.len()), 0);
        for splice in splices {
            let (range, new) = self.narrowed(splice);
            let range = self.body_offset(range.start)..self.body_offset(range.end);
            body.extend_from_slice(&self.body[copied..range.start]);
            // Each new line ends like the line that it replaces, and beyond those, like the last one.
            let mut endings = memchr::memchr_iter(b'\n', &self.body[range.clone()])
                .map(|at| self.ending_at(range.start + at));
            let mut ending = None;
            for line in new.split_inclusive('\n') {
                let content = line.strip_suffix('\n');
                body.extend_from_slice(&self.encode(content.unwrap_or(line))?);
                if content.is_some() {
                    ending = endings.next().or(ending);
                    body.extend_from_slice(
                        ending.get_or_insert_with(|| self.ending_near(range.start)),
                    );
                }
            }
            copied = range.end;
        }
        body.extend_from_slice(&self.body[copied..]);
        Ok(self.encoding.wrap(&body))
    }

    /// Wholly new content in this file's encoding and line endings, with a list of what that kept.
    /// `None` if the encoding cannot hold it.
    pub fn restyle(&self, content: &str) -> Option<(Vec<u8>, Vec<&'static str>)> {
        let content = if self.encoding.bom().is_empty() {
            content
        } else {
            content.trim_start_matches('\u{FEFF}')
        };
        let mut endings =
            memchr::memchr_iter(b'\n', &self.body).map(|at| self.ending_at(at)).peekable();
        let to_crlf = endings.peek().is_some()
            && endings.all(|ending| ending.len() == 2)
            && !content.contains('\r');
        let content = if to_crlf { content.replace('\n', "\r\n") } else { content.to_owned() };
        let kept = [
            (self.encoding != Encoding::Utf8).then(|| self.encoding.name()),
            to_crlf.then_some("CRLF"),
        ];
        Some((
            self.encoding.wrap(&self.encoding.encode(&content).ok()?),
            kept.into_iter().flatten().collect(),
        ))
    }

    /// The splice without the start and end that it leaves as they are.
    fn narrowed<'a>(&self, Splice { range, new }: &'a Splice) -> (Range<usize>, &'a str) {
        let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| {
            pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum()
        };
        let old = &self.text[range.clone()];
        let start: usize = shared(&mut old.chars().zip(new.chars()));
        let end: usize = shared(&mut old[start..].chars().rev().zip(new[start..].chars().rev()));
        (range.start + start..range.end - end, &new[start..new.len() - end])
    }

    fn body_offset(&self, offset: usize) -> usize {
        let (in_text, in_body) =
            self.anchors[self.anchors.partition_point(|&(in_text, _)| in_text <= offset) - 1];
        in_body + offset - in_text
    }

    fn ending_at(&self, newline: usize) -> &'static [u8] {
        if self.body[..newline].ends_with(b"\r") { b"\r\n" } else { b"\n" }
    }

    /// That of the line at `offset`, or else of the one before it.
    fn ending_near(&self, offset: usize) -> &'static [u8] {
        let next = memchr::memchr(b'\n', &self.body[offset..]).map(|at| offset + at);
        next.or_else(|| memchr::memrchr(b'\n', &self.body))
            .map_or(b"\n", |newline| self.ending_at(newline))
    }

    fn encode<'a>(&self, text: &'a str) -> Result<std::borrow::Cow<'a, [u8]>> {
        self.encoding.encode(text).map_err(|letter| {
            format!("The file is not UTF-8, and {} has no {letter:?}. Use an escape, or other characters.", self.encoding.name()).into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>> {
        let document = Document::decode(bytes.to_vec())?;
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
            edit(b"caf\xE9 x", "x", "漢").unwrap_err().message().contains("Latin-1 has no '漢'")
        );
        assert_eq!(edit(b"\xC3\xA9 \xFF x", "x", "ü").unwrap(), b"\xC3\xA9 \xFF \xC3\xBC");
        assert_eq!(
            edit(b"\xFE\xFF\0a\0\r\0\n", "a", "b\nc").unwrap(),
            b"\xFE\xFF\0b\0\r\0\n\0c\0\r\0\n"
        );
        assert!(Document::decode(b"\xFF\xFEa\0\0\xD8".to_vec()).is_err());
    }

    #[test]
    fn bytes_outside_an_edit_never_change() {
        let pieces: [&[u8]; 8] =
            [b"a", b"bc", b"\n", b"\r\n", b" \r ", "é".as_bytes(), b"\xE9 ", "🦀".as_bytes()];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let mut some = || {
                (0..random.usize(..8))
                    .flat_map(|_| pieces[random.usize(..pieces.len())])
                    .copied()
                    .collect::<Vec<_>>()
            };
            let (before, after) = (some(), some());
            let edited =
                edit(&[&before, &b"<old>"[..], &after].concat(), "<old>", "[new]").unwrap();
            assert_eq!(edited, [&before, &b"[new]"[..], &after].concat());
        }
    }
}
