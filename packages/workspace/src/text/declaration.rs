//! Finds the encoding that a file declares for itself.

use super::Encoding;

/// A declaration is looked for in this much of a file.
const START_BYTES: usize = 512;

/// Returns the encoding in an XML declaration, or in a comment such as `# coding: gbk` in the first
/// two lines, which Python, Ruby and Emacs obey.
pub fn declared(file: &[u8]) -> Option<Encoding> {
    let start = String::from_utf8_lossy(&file[..file.len().min(START_BYTES)]);
    let may_declare = |line: &&str| line.starts_with("<?xml") || line.trim_start().starts_with('#');
    start.lines().take(2).filter(may_declare).find_map(|line| {
        let (_, value) = line.split_once("coding:").or_else(|| line.split_once("coding="))?;
        let mut words = value
            .trim_start_matches([' ', '\t', '"', '\''])
            .split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_".contains(letter));
        // Browsers take ASCII for windows-1252, which is not what such a file means.
        let label = words.next().filter(|label| !label.to_ascii_lowercase().ends_with("ascii"))?;
        Encoding::named(label).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_declaration_at_the_top_counts() {
        for (file, name) in [
            ("# -*- coding: gbk -*-\n", Some("GBK")),
            ("#!/bin/python\n# vim: set fileencoding=cp932 :\n", Some("Shift_JIS")),
            ("<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?>", Some("windows-1252")),
            ("\n\n# coding: gbk\n", None),
            ("open(path, encoding='gbk')\n", None),
            ("# coding: us-ascii\n", None),
        ] {
            assert_eq!(declared(file.as_bytes()).map(Encoding::name), name, "{file}");
        }
    }
}
