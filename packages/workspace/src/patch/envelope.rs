//! Reads the `*** Begin Patch` format, which OpenAI's models are trained to write. Its hunks have
//! no line numbers. Each may name the lines that lead up to it, such as its function's first.

use harness_sdk::{Result, bail};

use super::parse::{FilePatch, Hunk, Line, Role, stated_line};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

/// Whether the patch has this format. The first line that belongs to either format decides.
pub fn is_envelope(patch: &str) -> bool {
    let is_unified =
        |line: &str| ["--- ", "diff --git ", "@@"].iter().any(|it| line.starts_with(it));
    lines(patch).take_while(|line| !is_unified(line)).any(starts_envelope)
}

pub fn parse(patch: &str) -> Result<Vec<FilePatch>> {
    let mut files = Vec::<FilePatch>::new();
    let mut is_open = false;
    let lines: Vec<_> = lines(patch).collect();
    for (number, &line) in (1..).zip(&lines) {
        // Empty lines before a header only set it apart.
        let next = || lines[number..].iter().find(|it| !it.is_empty());
        if line.is_empty() && next().is_none_or(|it| it.starts_with(['@', '*'])) {
            continue;
        }
        is_open |= starts_envelope(line);
        let path_after = |marker| line.strip_prefix(marker).map(|path| path.trim().to_owned());
        let file = |old, new| FilePatch { old, new, ..FilePatch::default() };
        match line.trim_end() {
            // What surrounds the envelope, such as a code fence or a here-document, is not part of it.
            _ if !is_open && !line.starts_with(['+', '-', '@']) => {}
            _ if is_open && line.trim() == BEGIN && (files.is_empty() || line.starts_with('*')) => {
            }
            END => is_open = false,
            _ if line.starts_with(ADD) => files.push(file(None, path_after(ADD))),
            _ if line.starts_with(DELETE) => files.push(file(path_after(DELETE), None)),
            _ if line.starts_with(UPDATE) => {
                files.push(file(path_after(UPDATE), path_after(UPDATE)))
            }
            _ if is_open && files.last_mut().is_some_and(|file| add_line(file, line)) => {}
            "" => {}
            _ => bail!(
                "Line {number} of the patch, {line:?}, does not belong there. Between `{BEGIN}` and \
                 `{END}`, start each file with `{UPDATE} PATH`, `{ADD} PATH` or `{DELETE} PATH`, \
                 each hunk with `@@`, and each of its lines with a space, - or +."
            ),
        }
    }
    if is_open {
        bail!("The patch does not end with `{END}`, so a part of it may be missing.");
    } else if files.is_empty() {
        bail!("The patch names no file. Start each with `{UPDATE} PATH`.");
    }
    Ok(files.into_iter().map(with_places).fold(Vec::new(), merge))
}

fn lines(patch: &str) -> impl Iterator<Item = &str> {
    patch.trim_start_matches('\u{FEFF}').lines()
}

fn starts_envelope(line: &str) -> bool {
    line.trim() == BEGIN || [ADD, DELETE, UPDATE].iter().any(|marker| line.starts_with(marker))
}

/// Adds a line to a file's section. Returns false if it cannot stand there.
fn add_line(file: &mut FilePatch, line: &str) -> bool {
    if let Some(path) = line.strip_prefix(MOVE).filter(|_| file.old == file.new) {
        file.new = Some(path.trim().to_owned());
        file.is_rename = file.old != file.new;
        return true;
    }
    let header = line.strip_prefix("@@");
    // Several headers in a row narrow down the place of one hunk.
    if file.hunks.last().is_none_or(|last| header.is_some() && !last.lines.is_empty()) {
        file.hunks.push(Hunk::default());
    }
    let Some(hunk) = file.hunks.last_mut() else { return false };
    if let Some(header) = header {
        let number = stated_line(header);
        let after_numbers = header.split_once("@@").map_or("", |(_, rest)| rest);
        hunk.anchors.extend(anchor(if number.is_some() { after_numbers } else { header }));
        hunk.stated_line = hunk.stated_line.or(number);
    } else if line.starts_with("\\ ") {
        hunk.mark_unterminated();
    } else if line.trim_end() == END_OF_FILE {
        hunk.is_at_end = true;
    } else if let Some(line) = Line::parse(line) {
        hunk.lines.push(line);
    } else {
        return false;
    }
    true
}

fn anchor(header: &str) -> Option<String> {
    Some(header.trim().trim_end_matches("@@").trim_end().to_owned()).filter(|it| !it.is_empty())
}

/// A hunk with nothing but new lines, and no place for them, goes at the end of the file.
fn with_places(mut file: FilePatch) -> FilePatch {
    for hunk in &mut file.hunks {
        hunk.is_at_end |= hunk.anchors.is_empty()
            && hunk.stated_line.is_none()
            && hunk.lines.iter().all(|line| line.role == Role::Added);
    }
    file.hunks.retain(|hunk| !hunk.lines.is_empty());
    file
}

/// Joins the sections that are about one file. To delete a file and add it again replaces it.
fn merge(mut files: Vec<FilePatch>, file: FilePatch) -> Vec<FilePatch> {
    match files.iter_mut().find(|earlier| earlier.old.is_some() && earlier.old == file.new) {
        Some(deleted) if deleted.new.is_none() && file.old.is_none() => {
            *deleted = FilePatch { old: file.new.clone(), replaces_whole: true, ..file };
        }
        Some(earlier)
            if earlier.new == file.new && file.old == file.new && !earlier.replaces_whole =>
        {
            earlier.hunks.extend(file.hunks);
        }
        _ => files.push(file),
    }
    files
}

#[cfg(test)]
mod tests {
    use super::super::hunks::locate;
    use super::*;
    use crate::text::Document;

    const TWO_CLASSES: &str = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n";

    fn apply(file: &str, hunks: &str) -> Result<String, String> {
        let run = || {
            let document = Document::decode(file.into())?;
            let patch = parse(&format!("{BEGIN}\n{UPDATE} f\n{hunks}{END}"))?;
            document.spliced(&locate("f", document.text(), &patch[0].hunks)?.splices)
        };
        run().map(|bytes| String::from_utf8(bytes).unwrap()).map_err(|it| it.message().to_owned())
    }

    #[test]
    fn hunks_land_after_their_anchors() {
        let second = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    y\n";
        for (file, hunks, expected) in [
            ("a\nb\n", " a\n-b\n+B\n\n", "a\nB\n"),
            ("a\r\nb\r\n", "@@\r\n-a\r\n+A\r\n@@ gone\r\n-b\r\n+B\r\n", "A\r\nB\r\n"),
            (TWO_CLASSES, "@@ class B:\n-    x\n+    y\n", second),
            (TWO_CLASSES, "@@ class B\n@@   def f():\n-    x\n+    y\n", second),
            (TWO_CLASSES, "@@\n-    x\n+    y\n*** End of File\n", second),
            (TWO_CLASSES, "@@ -6 +6 @@\n-    x\n+    y\n", second),
            ("a\nx\nb\nx\n", "@@ a\n-x\n+y\n", "a\ny\nb\nx\n"),
            ("a:\n\tx\nb:\n    x\n", "@@ a:\n-    x\n+    y\n", "a:\n\ty\nb:\n    x\n"),
            ("a\nx \nb\nx\n", "@@ a\n-x\n+y\n", "a\ny\nb\nx\n"),
            ("a\nx\nb\nx\n", "@@ -2 +2 @@ b\n-x\n+y\n", "a\nx\nb\ny\n"),
            ("a\nx\nx\n", "@@ -3 +3 @@ a\n-x\n+y\n", "a\nx\ny\n"),
            ("a\nb\nx\n", "@@ b\n a\n b\n-x\n+y\n", "a\nb\ny\n"),
            ("a\n\nb\n", "@@\n+new\n \n", "a\nnew\n\nb\n"),
            ("a\n\tx", "-    x\n\\ No newline at end of file\n+    y\n", "a\n\ty"),
            ("a\nx\nq\nx\n", "@@ a\n-q\n+Q\n@@ a\n-x\n+y\n", "a\nx\nQ\ny\n"),
            ("a\nb\n", "@@ a\n+new\n", "a\nnew\nb\n"),
            ("a\nb\n", "@@\n+new\n", "a\nb\nnew\n"),
            ("f {\n\t“a”\n}\n", " f {\n-    \"a\"\n+    \"b\"\n", "f {\n\t“b”\n}\n"),
        ] {
            assert_eq!(apply(file, hunks).as_deref(), Ok(expected), "{hunks}");
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for (file, hunks, expected) in [
            (TWO_CLASSES, "@@\n-    x\n+    y\n", "matches f at lines 3, 6"),
            (TWO_CLASSES, "@@ def f():\n-    x\n+    y\n", "matches f at lines 3, 6"),
            (TWO_CLASSES, "@@ class C:\n-    x\n+    y\n", "matches f at lines 3, 6"),
            ("def f_a():\nx\ndef g():\nx\n", "@@ def f\n-x\n+y\n", "matches f at lines 2, 4"),
            ("x\nb\n", "@@ b\n-x\n+y\n", "matches f only above the line"),
            ("A\nf\nx\nB\n", "@@ B\n@@ f\n-x\n+y\n", "matches f only above the line"),
            ("a\n", "@@ gone\n+new\n", "no place to go"),
            ("a\nb\n", " a\nb\n+c\n", "Line 4 of the patch, \"b\""),
            ("a\n", "-a\n*** End Patch\n+b\n", "Line 5 of the patch, \"+b\""),
        ] {
            let error = apply(file, hunks).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_unified_diff_may_contain_the_markers() {
        assert!(!is_envelope("--- a/f\n+++ b/f\n@@ -1 +1 @@\n *** Begin Patch\n-a\n"));
        assert!(is_envelope("apply_patch <<'EOF'\n*** Begin Patch\n"));
    }

    #[test]
    fn fuzz_no_patch_panics() {
        let samples = ["@@ class B:\n-    x\n+  é\n*** End of File\n", "*** Move to: g\n@@\n+a\n"];
        harness_fuzz::fuzz(3000, &samples, |hunks| {
            assert_ne!(apply(TWO_CLASSES, hunks), Err(String::new()));
        });
    }
}
