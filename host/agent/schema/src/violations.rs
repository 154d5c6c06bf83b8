//! Describes what is wrong with an answer, for the model and for the user.

use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;

const MAX_LISTED: usize = 20;
const MAX_LINE_BYTES: usize = 600;
/// A longer value is not quoted, as it would push the fault out of its line.
const MAX_QUOTED_BYTES: usize = 80;

/// The faults of one answer. It displays as a list, with a line for each.
#[derive(Debug, Clone)]
pub struct Violations(Vec<String>);

impl Violations {
    /// Returns `None` if there are no errors.
    pub(crate) fn among<'a>(mut errors: impl Iterator<Item = ValidationError<'a>>) -> Option<Self> {
        let mut lines: Vec<_> = errors.by_ref().take(MAX_LISTED).map(|it| describe(&it)).collect();
        if let more @ 1.. = errors.count() {
            lines.push(format!("and {more} more"));
        }
        (!lines.is_empty()).then_some(Self(lines))
    }
}

impl From<String> for Violations {
    fn from(fault: String) -> Self {
        Self(vec![fault])
    }
}

impl fmt::Display for Violations {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "- {}", self.0.join("\n- "))
    }
}

/// Describes one fault with its place, which is a JSON Pointer.
pub(crate) fn describe(error: &ValidationError<'_>) -> String {
    let place = match error.instance_path().as_str() {
        "" => "the top level",
        pointer => pointer,
    };
    let mut line = match error.instance().to_string().len() {
        ..=MAX_QUOTED_BYTES => format!("at {place}: {error}"),
        _ => format!("at {place}: {}", error.masked_with("the value")),
    };
    // That no alternative matches does not say what to change, so each adds its first fault.
    if let ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } =
        error.kind()
    {
        let faults: Vec<_> = context.iter().filter_map(|it| it.first()).map(describe).collect();
        line += &format!(" ({})", faults.join("; "));
    }
    if line.len() > MAX_LINE_BYTES {
        line.replace_range(line.floor_char_boundary(MAX_LINE_BYTES).., "…");
    }
    line
}
