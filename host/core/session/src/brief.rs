//! The shorter wording of a result that the model gets. It is stored as a difference from the full
//! one, so that the log does not hold each file that was read twice.

use harness_tool::{Content, ToolResult};
use serde::{Deserialize, Serialize};

/// Replaces the first lines of a result's text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Brief {
    /// What the model gets in place of those lines.
    pub text: String,
    /// How many lines are replaced.
    pub replaces_lines: usize,
}

impl Brief {
    /// Returns what turns the text of `full` into that of `brief`, unless they are the same.
    pub(crate) fn between(full: &[Content], brief: &[Content]) -> Option<Self> {
        let (full, brief) = (full.first()?.as_text()?, brief.first()?.as_text()?);
        let pairs = full.split_inclusive('\n').rev().zip(brief.split_inclusive('\n').rev());
        let same_end: usize = pairs.take_while(|(a, b)| a == b).map(|(line, _)| line.len()).sum();
        (full != brief).then(|| Self {
            text: brief[..brief.len() - same_end].to_owned(),
            replaces_lines: full[..full.len() - same_end].split_inclusive('\n').count(),
        })
    }

    /// Turns a result into the one that the model gets.
    pub fn apply(&self, result: &mut ToolResult) {
        if let Some(Content::Text { text }) = result.content.first_mut() {
            let end: usize =
                text.split_inclusive('\n').take(self.replaces_lines).map(str::len).sum();
            text.replace_range(..end, &self.text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_that_differ_are_stored() {
        for (full, brief, stored) in [
            ("long\n1\n2\n", "short\n1\n2\n", "short\n"),
            ("a:1\na:2\n[note]", "a\n1\n2\n[note]", "a\n1\n2\n"),
            ("long", "short", "short"),
            ("a\nb", "b", ""),
            ("b", "a\nb", "a\n"),
        ] {
            let [content, brief] = [full, brief].map(|text| vec![Content::text(text)]);
            let difference = Brief::between(&content, &brief).unwrap();
            let mut result =
                ToolResult { id: String::new(), name: String::new(), content, is_error: false };
            difference.apply(&mut result);
            assert_eq!((result.content, difference.text.as_str()), (brief, stored));
        }
    }
}
