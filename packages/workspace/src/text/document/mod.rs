//! A file's text, with no BOM and only LF endings, and a map back to its bytes.
//!
//! An edit is found in the text and made in the bytes. The text is never written back, so whatever
//! decoding did to it cannot reach the file.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use harness_sdk::{Result, bail};

use super::alphabet::Alphabet;
use super::{Encoding, is_binary};

#[derive(Debug)]
pub struct Document {
    encoding: Encoding,
    body: Vec<u8>,
    text: String,
    /// Offsets in the text and in the body that correspond, one after each place where they drift.
    anchors: Vec<(usize, usize)>,
    /// The file's bytes, if the body does not give them back. Only ISO-2022-JP can be so.
    irregular_file: Option<Vec<u8>>,
}

/// Replaces a range of the text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub range: Range<usize>,
    /// With LF endings.
    pub new: String,
}

impl Document {
    /// Reads a file in the encoding that it seems to have.
    #[cfg(test)]
    pub fn decode(file: Vec<u8>) -> Result<Self> {
        Self::decode_as(super::detect(file.as_slice())?, file)
    }

    /// Fails with what to say after the file's name.
    pub fn decode_as(encoding: Encoding, file: Vec<u8>) -> Result<Self> {
        let stateful = (encoding.legacy() != encoding.of_body()).then(|| file.clone());
        let body = encoding.body_of(file)?;
        if is_binary(&body) {
            bail!("is not a text file");
        }
        let irregular_file = stateful.filter(|file| *file != encoding.file_of(&body));
        Ok(Self { irregular_file, ..Self::of_body(encoding, body) })
    }

    /// A document in UTF-8.
    pub fn of_text(text: &str) -> Self {
        Self::of_body(Encoding::Utf8, text.into())
    }

    fn of_body(encoding: Encoding, body: Vec<u8>) -> Self {
        let mut text = String::with_capacity(body.len());
        let mut anchors = vec![(0, 0)];
        let mut offset = 0;
        for (piece, bytes) in encoding.characters(&body) {
            let mut in_piece = 0;
            for line in piece.split_inclusive('\n') {
                in_piece += line.len();
                match line.strip_suffix("\r\n") {
                    Some(content) => {
                        text.extend([content, "\n"]);
                        anchors.push((text.len(), offset + in_piece));
                    }
                    None => text.push_str(line),
                }
            }
            offset += bytes.len();
            if piece.len() != bytes.len() {
                anchors.push((text.len(), offset));
            }
        }
        Self { encoding, body, text, anchors, irregular_file: None }
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is read as UTF-8, though some of its bytes are not.
    pub fn has_stray_bytes(&self) -> bool {
        self.encoding.legacy().is_none() && str::from_utf8(&self.body).is_err()
    }

    /// The file as it is.
    pub fn bytes(&self) -> Vec<u8> {
        self.irregular_file.clone().unwrap_or_else(|| self.encoding.file_of(&self.body))
    }

    /// Whether the file has lines, and all end in CRLF.
    pub fn is_crlf(&self) -> bool {
        let mut newlines = memchr::memchr_iter(b'\n', &self.body).peekable();
        newlines.peek().is_some() && newlines.all(|at| self.ending_at(at) == b"\r\n")
    }

    /// The text after the splices, which are in order and do not overlap.
    pub fn spliced_text(&self, splices: &[Splice]) -> String {
        let mut text = String::with_capacity(self.text.len());
        let mut copied = 0;
        for Splice { range, new } in splices {
            text.extend([&self.text[copied..range.start], new]);
            copied = range.end;
        }
        text + &self.text[copied..]
    }

    /// The file after the splices. Fails if its encoding lacks a new character, or if the change
    /// would reach beyond them.
    pub fn spliced(&self, splices: &[Splice]) -> Result<Vec<u8>> {
        if self.irregular_file.is_some() {
            bail!(
                "An edit would change this file's ISO-2022-JP escape sequences elsewhere too. To replace it whole, use write_file."
            );
        }
        let (mut body, mut copied) = (Vec::with_capacity(self.body.len()), 0);
        for splice in splices {
            let (range, new) = self.narrowed(splice);
            body.extend_from_slice(&self.body[copied..self.body_offset(range.start)]);
            copied = self.body_offset(range.end);
            self.write_in_place_of(range, new, &mut body)?;
        }
        body.extend_from_slice(&self.body[copied..]);
        check_reads_as(self.encoding, &body, || self.spliced_text(splices))?;
        Ok(self.encoding.file_of(&body))
    }

    /// Returns a file that has `content` in place of this one's text. Fails if `encoding` cannot hold it.
    pub fn replaced(&self, content: &str, encoding: Encoding) -> Result<Vec<u8>> {
        let has_bom = !encoding.bom().is_empty();
        let content = if has_bom { content.trim_start_matches('\u{FEFF}') } else { content };
        let replaced = if encoding == self.encoding { self.body.as_slice() } else { &[] };
        let mut body = Vec::new();
        match Alphabet::new(encoding, replaced).encode(content, &mut body) {
            Ok(()) => check_reads_as(encoding, &body, || content.to_owned())?,
            // It is unclear which characters are to be stray bytes again, so none is.
            Err(_) if encoding.legacy().is_none() => body = content.into(),
            Err(why) => return Err(why.into()),
        }
        Ok(encoding.file_of(&body))
    }

    /// Appends the bytes of `new`. Fails if a character has none.
    fn write_in_place_of(
        &self,
        old: Range<usize>,
        new: &str,
        body: &mut Vec<u8>,
    ) -> Result<(), String> {
        let in_body =
            |range: Range<usize>| self.body_offset(range.start)..self.body_offset(range.end);
        let replaced = in_body(old.clone());
        let alphabet = Alphabet::new(self.encoding, &self.body[replaced.clone()]);
        let (mut old_lines, mut start) = (HashMap::<_, VecDeque<_>>::new(), old.start);
        for line in self.text[old].split_inclusive('\n') {
            old_lines.entry(line).or_default().push_back(in_body(start..start + line.len()));
            start += line.len();
        }
        let mut endings = memchr::memchr_iter(b'\n', &self.body[replaced.clone()])
            .map(|at| self.ending_at(replaced.start + at));
        let mut ending = None;
        for line in new.split_inclusive('\n') {
            // A new line ends like the line that it replaces, and beyond those, like the last one.
            ending = endings.next().or(ending);
            match (old_lines.get_mut(line).and_then(VecDeque::pop_front), line.strip_suffix('\n')) {
                (Some(unchanged), _) => body.extend_from_slice(&self.body[unchanged]),
                (None, None) => alphabet.encode(line, body)?,
                (None, Some(content)) => {
                    alphabet.encode(content, body)?;
                    body.extend_from_slice(
                        ending.get_or_insert_with(|| self.ending_near(replaced.start)),
                    );
                }
            }
        }
        Ok(())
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
}

/// A malformed lead byte joins with whatever is written after it, and makes another character.
fn check_reads_as(encoding: Encoding, body: &[u8], meant: impl FnOnce() -> String) -> Result<()> {
    if let Some(encoding) = encoding.of_body()
        && encoding.decode_without_bom_handling(body).0.replace('\r', "")
            != meant().replace('\r', "")
    {
        bail!(
            "In {}, the new text would join with the bytes beside it into another character. Replace the character beside it too.",
            encoding.name()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests;
