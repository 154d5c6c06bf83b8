//! `Edit`.

use harness_sdk::{Result, bail, tool};
use serde_json::json;

use crate::call::{Target, tagged, target};
use crate::text::without_hash;

const APPLY_PATCH: Target = target("workspace", "apply_patch");
const SHAPE: &str =
    "Start each hunk with a line like @@ -1,2 +1,2 @@, and each of its lines with a space, - or +.";

/// Change one text file with the hunks of a unified diff.
#[tool]
pub fn Edit(
    path: String,
    /// Hunks that each start with a line like `@@ -1,2 +1,2 @@`. The numbers may be wrong; the lines
    /// must match.
    patch: String,
) -> Result<String> {
    tagged("Edit", || {
        if path.is_empty() || path.contains(['\n', '\r']) || path.trim() != path {
            bail!("The path {path:?} is empty, has a line break, or has a space at one end.");
        }
        let hunks = hunks_of(&patch)?;
        // In this format no line of a hunk can be taken for the header of another file.
        let patch = format!(
            "*** Begin Patch\n*** Update File: {path}\n{}\n*** End Patch\n",
            hunks.join("\n")
        );
        let result = APPLY_PATCH.text(json!({"patch": patch}))?;
        let count = hunks.iter().filter(|line| line.starts_with("@@")).count();
        Ok(format!(
            "[Edit] {}; applied_hunks: {count}",
            without_hash(&result).trim_end_matches('.')
        ))
    })
}

/// Returns the lines of the patch's hunks. The names in its headers are dropped, as `path` decides.
fn hunks_of(patch: &str) -> Result<Vec<&str>> {
    let lines: Vec<_> = patch.lines().collect();
    let Some(start) = lines.iter().position(|line| line.starts_with("@@")) else {
        bail!("The patch has no hunk. {SHAPE}");
    };
    let is_closing = |line: &&&str| ["", "```", "*** End Patch"].contains(line);
    let end = lines.len() - lines.iter().rev().take_while(is_closing).count();
    let mut kept = Vec::new();
    let mut rest = &lines[start..end];
    while let [line, after @ ..] = rest {
        let number = end - after.len();
        rest = after;
        if let [new, hunk, ..] = after
            && line.starts_with("--- ")
            && new.starts_with("+++ ")
            && hunk.starts_with("@@")
        {
            if !lines[..start].contains(new) {
                bail!("Line {number} of the patch starts another file. Call Edit once for each.");
            }
            rest = &after[1..];
        } else if let Some(ranges) = line.strip_prefix("@@") {
            // What follows the ranges, such as a function's name, is only a label.
            kept.push(ranges.find("@@").map_or("@@", |at| &line[..at + 4]));
        } else if line.is_empty() || line.starts_with([' ', '+', '-']) || line.starts_with("\\ ") {
            kept.push(line);
        } else {
            bail!("Line {number} of the patch, {line:?}, is not part of a hunk. {SHAPE}");
        }
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hunks_are_kept() {
        let header = "--- a/f\n+++ b/f\n";
        let patch =
            format!("```\n{header}@@ -1 +1 @@ fn é\n--- x\n+y\n{header}@@ here\n z\n\n```\n");
        assert_eq!(hunks_of(&patch).unwrap(), ["@@ -1 +1 @@", "--- x", "+y", "@@", " z"]);
    }

    #[test]
    fn a_patch_cannot_name_another_file() {
        for (patch, expected) in [
            ("-a\n+b\n", "has no hunk"),
            ("@@\n-a\n--- a/g\n+++ b/g\n@@\n-b\n", "Line 3 of the patch starts another file"),
            ("@@\n-a\n*** Delete File: g\n", "Line 3 of the patch, \"*** Delete File: g\""),
            ("@@\n-a\n*** End Patch\n+b\n", "Line 3 of the patch"),
        ] {
            let error = hunks_of(patch).unwrap_err();
            assert!(error.message().contains(expected), "{error:?}");
        }
    }
}
