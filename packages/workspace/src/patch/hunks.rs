//! Finds where each hunk belongs, by its lines. Its number only chooses among places that match.

use std::collections::{BTreeMap, BTreeSet};

use harness_sdk::{Result, bail};

use super::lines::{Lines, content, text_without};
use super::parse::{Hunk, Line, Role};
use crate::text::{self, Splice};

pub struct Located {
    pub splices: Vec<Splice>,
    /// For the model, on each hunk that could have gone elsewhere.
    pub remarks: String,
}

/// The content of a new file, unless a hunk expects old lines.
pub fn new_file(hunks: &[Hunk]) -> Option<String> {
    let content = |line: &Line| {
        let is_new =
            line.role == Role::Added || (line.role == Role::Context && line.text.is_empty());
        is_new.then(|| {
            if line.is_unterminated { line.text.clone() } else { format!("{}\n", line.text) }
        })
    };
    hunks.iter().flat_map(|hunk| &hunk.lines).map(content).collect()
}

/// `path` is only for messages.
pub fn locate(path: &str, text: &str, hunks: &[Hunk]) -> Result<Located> {
    let file = Lines::new(text);
    let mut located = Located { splices: Vec::new(), remarks: String::new() };
    let (mut drift, mut earliest) = (0, 0);
    for (number, hunk) in (1..).zip(hunks) {
        let old: Vec<_> =
            hunk.lines.iter().filter(|line| line.role != Role::Added).map(content).collect();
        // A hunk with no old lines is numbered by the line before it.
        let stated = hunk.stated_line.map(|line| line.saturating_sub(usize::from(!old.is_empty())));
        let expected = stated.map(|index| index.saturating_add_signed(drift));
        let matches = file.matches(&old, stated, !hunk.anchors.is_empty());
        // The first match after an anchor is the one that is meant, even if a later one is more exact.
        let old_text = text_without(hunk, Role::Added);
        let loose = match matches.is_empty() || !hunk.anchors.is_empty() {
            true => file.loose_matches(&old_text),
            false => BTreeMap::new(),
        };
        let mut starts: BTreeSet<_> = matches.iter().chain(loose.keys()).copied().collect();
        let mismatch = |detail: &str| {
            format!("Hunk {number} does not match {path}{detail}. {}", text::nearest(text, &old))
        };
        if starts.is_empty() {
            return Err(mismatch("").into());
        }
        // Hunks with anchors come in the file's order.
        if !hunk.anchors.is_empty() && starts.last().is_some_and(|last| *last >= earliest) {
            starts.retain(|start| *start >= earliest);
        }
        let start = match file.narrowed(Vec::from_iter(starts), hunk, old.len(), stated).as_slice()
        {
            [] => bail!(
                "Hunk {number} matches {path} only above the line that its @@ names. Correct or remove that."
            ),
            &[only] => only,
            _ if old.is_empty() => {
                match stated.filter(|&index| drift == 0 && index <= file.count()) {
                    Some(0) if hunk.lines.first().map(content) == text.lines().next() => {
                        bail!(
                            "Hunk {number} would put a second copy on top of {path}. To replace a file, use write_file."
                        )
                    }
                    Some(index) => index,
                    None => bail!(
                        "Hunk {number} for {path} has no place to go. Give it lines of context."
                    ),
                }
            }
            starts => {
                let lines = starts
                    .iter()
                    .take(10)
                    .map(|start| (start + 1).to_string())
                    .collect::<Vec<_>>()
                    .join(", ");
                let Some(start) = choose(starts, stated, expected, earliest) else {
                    bail!(
                        "Hunk {number} matches {path} at lines {lines}. Give it more context, or give every hunk its right line number."
                    );
                };
                if Some(start) != stated {
                    located.remarks += &format!(
                        "; hunk {number} matches at lines {lines} and went to {}",
                        start + 1
                    );
                }
                start
            }
        };
        drift = stated.map_or(drift, |stated| start.wrapping_sub(stated).cast_signed());
        earliest = start + 1;
        let Some(found) = loose.get(&start).filter(|_| !matches.contains(&start)) else {
            located.splices.extend(file.splices(hunk, start));
            continue;
        };
        let differences = found.differences();
        let splice = found.splice(&text_without(hunk, Role::Removed), path);
        let splice = splice.ok_or_else(|| mismatch(&format!(" in its {differences}")))?;
        located.splices.push(file.without_added_ending(splice));
        located.remarks += &format!(
            "; hunk {number} differed from the file in its {differences}, and follows the file's style"
        );
    }
    located.splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    if located.splices.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
        bail!("Two hunks change the same lines of {path}. Make them one.");
    }
    Ok(located)
}

/// Picks among several places. `expected` is the stated one, moved as far as the previous hunk was;
/// `earliest` is the first after that hunk.
fn choose(
    starts: &[usize],
    stated: Option<usize>,
    expected: Option<usize>,
    earliest: usize,
) -> Option<usize> {
    if let Some(stated) = stated.filter(|stated| starts.contains(stated)) {
        return expected
            .is_none_or(|expected| expected == stated || !starts.contains(&expected))
            .then_some(stated);
    }
    let starts = match &starts[starts.partition_point(|&start| start < earliest)..] {
        [] => starts,
        &[only] => return Some(only),
        later => later,
    };
    let expected = expected?;
    let nearest = starts.iter().copied().min_by_key(|start| start.abs_diff(expected))?;
    starts
        .iter()
        .all(|&other| {
            other == nearest || other.abs_diff(expected) / 2 >= nearest.abs_diff(expected)
        })
        .then_some(nearest)
}

#[cfg(test)]
mod tests {
    use super::super::parse::parse;
    use super::*;
    use crate::text::Document;

    fn apply(file: &str, hunks: &str) -> Result<String, String> {
        let run = || {
            let (document, patch) =
                (Document::decode(file.into())?, parse(&format!("--- a/f\n+++ b/f\n{hunks}"))?);
            document.spliced(&locate("f", document.text(), &patch[0].hunks)?.splices)
        };
        run()
            .map(|bytes| String::from_utf8(bytes).unwrap())
            .map_err(|error| error.message().to_owned())
    }

    #[test]
    fn hunks_land_where_their_lines_are() {
        let twice = "x\n1\n2\n3\n4\n5\n6\n7\nx\n";
        let cases = [
            ("a\nb\nc\n", "@@ -90,7 +90,1 @@\n a\n-b\n+B\n c\n", "a\nB\nc\n"),
            ("a\nb\nc\n", "@@ @@\n-c\n+C\n@@\n-a\n+A\n", "A\nb\nC\n"),
            ("a\n\nb\n", "@@ -1,3 +1,3 @@\n a\n\n-b\n+B\n\n\n```\n", "a\n\nB\n"),
            ("a  \r\nb\r\n", "@@ -1,2 +1,3 @@\n a\n+new\n b\n", "a  \r\nnew\r\nb\r\n"),
            ("a\r\nb\r\n", "@@ -1,2 +1,2 @@\n a\r\n-b\r\n+B\r\n", "a\r\nB\r\n"),
            ("a\nb\n", "@@ -1,0 +2 @@\n+new\n", "a\nnew\nb\n"),
            ("", "@@ -0,0 +1 @@\n+new\n", "new\n"),
            ("a\n", "@@ -0,0 +1 @@\n+new\n", "new\na\n"),
            ("a\n\nb\n", "@@ -2,1 +2,2 @@\n+new\n\n", "a\nnew\n\nb\n"),
            ("x \nx\n", "@@ -1 +1 @@\n-x\n+y\n", "y\nx\n"),
            (
                "a\n1\n2\nb\n1\n2\n",
                "@@ -1,2 +1,2 @@\n-a\n+A\n 1\n@@ -2,2 +2,2 @@\n 1\n-2\n+two\n",
                "A\n1\ntwo\nb\n1\n2\n",
            ),
            (
                "a\nb\n",
                "@@ -1 +1 @@\n-a\n+A\n-- \n2.47.3\n\nFrom x\n---\n--- a/f\n+++ b/f\n@@ -2 +2 @@\n-b\n+B\n",
                "A\nB\n",
            ),
            (twice, "@@ -8 +8 @@\n-x\n+y\n", "x\n1\n2\n3\n4\n5\n6\n7\ny\n"),
            (twice, "@@\n-1\n+one\n@@\n-x\n+y\n", "x\none\n2\n3\n4\n5\n6\n7\ny\n"),
            ("-- a\nb\n", "@@ -1 +1 @@\n--- a\n+++ c\n@@ -2 +2 @@\n-b\n+B\n", "++ c\nB\n"),
            ("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+B\n-- \n2.47.3\n\n", "a\nB\n"),
        ];
        for (file, hunks, expected) in cases {
            assert_eq!(apply(file, hunks).as_deref(), Ok(expected), "{hunks}");
        }
    }

    #[test]
    fn the_last_newline_changes_only_when_the_patch_says_so() {
        let marker = "\\ No newline at end of file\n";
        assert_eq!(apply("a", "@@ -1 +1 @@\n-a\n+b\n").unwrap(), "b");
        assert_eq!(apply("a", "@@ -1 +1,2 @@\n a\n+b\n").unwrap(), "a\nb");
        assert_eq!(apply("a", &format!("@@ -1 +1 @@\n-a\n{marker}+a\n")).unwrap(), "a\n");
        assert_eq!(apply("a\n", &format!("@@ -1 +1 @@\n-a\n+a\n{marker}")).unwrap(), "a");
    }

    #[test]
    fn what_is_unclear_is_refused() {
        let cases = [
            ("x\n1\n2\n3\nx\n", "@@ -3 +3 @@\n-x\n+y\n", "matches f at lines 1, 5"),
            (
                "let total = 1;\n",
                "@@ -1 +1 @@\n-let total = 2;\n+y\n",
                "nearest match is at line 1",
            ),
            (
                "a\nb\n",
                "@@ -1 +1 @@\n-a\n+A\n@@ -1 +1 @@\n-a\n+B\n",
                "Two hunks change the same lines",
            ),
            ("a\nb\nc\n", "@@ -1,3 +1,3 @@\n-a\n+A\nb\n-c\n+C\n", "Line 6 of the patch, \"b\""),
            ("1\n2\n3\n4\n5\n", "@@ -3 +3 @@\n-1\n+one\n@@ -5,0 +6 @@\n+new\n", "no place to go"),
            ("a\nb\n", "@@ -0,0 +1,2 @@\n+a\n+B\n", "a second copy"),
            ("a\n", "@@ -9,0 +10 @@\n+new\n", "no place to go"),
        ];
        for (file, hunks, expected) in cases {
            let error = apply(file, hunks).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn property_bytes_outside_a_hunk_never_change() {
        harness_fuzz::seeds(2000, |random| {
            let (mut file, mut expected, mut hunks) = (String::new(), String::new(), String::new());
            for number in 0..random.usize(1..12) {
                let text = format!(
                    "{number}{}",
                    harness_fuzz::pick(random, &["", " ", "\t é", "🦀", " \r x"])
                );
                let ending = harness_fuzz::pick(random, &["\n", "\r\n"]);
                file += &format!("{text}{ending}");
                let stated = random.usize(1..20);
                match random.u8(..5) {
                    0 => hunks += &format!("@@ -{stated} +{stated},0 @@\n-{text}\n"),
                    1 => {
                        hunks += &format!("@@ -{stated} +{stated} @@\n-{text}\n+new\n");
                        expected += &format!("new{ending}");
                    }
                    _ => expected += &format!("{text}{ending}"),
                }
            }
            if !hunks.is_empty() {
                assert_eq!(apply(&file, &hunks), Ok(expected), "{file:?}\n{hunks}");
            }
        });
    }

    #[test]
    fn fuzz_a_patch_applies_or_is_explained() {
        let samples = [
            "@@ -1,3 +1,3 @@ fn\n a\n-b\n+B\n é\n@@ -4,0 +5 @@\n+x\n\\ No newline at end of file\n",
            "@@ -1 +1 @@\n-a\n+A\ndiff --git \"a/\\303\\251\" \"b/x y\"\nrename from \"\\303\\251\"\nrename to x y\nnew mode 100755\n-- \n2.4\n",
            "@@\n-a\n--- /dev/null\n+++ b/n\t2020-01-01\n@@ -0,0 +1 @@\n+n\ndiff --git a/é b/é\ndeleted file mode 100644\n",
        ];
        harness_fuzz::fuzz(3000, &samples, |hunks| {
            if parse(&format!("--- a/f\n+++ b/f\n{hunks}")).is_ok() {
                assert_ne!(apply("a\r\nb\né\na", hunks), Err(String::new()));
            }
        });
    }
}
