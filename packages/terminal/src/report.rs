//! A process as the model reads it: a line of state, the output as text, and notes in brackets.

use std::ops::Range;

use harness_sdk::Result;
use harness_sdk::process::{self, ProcessStatus};

use crate::screen;

/// Of more than twice this, a result has the first and the last so many bytes.
const HALF_BYTES: u64 = 512 << 10;

const REDRAWN: &str =
    "Text that was drawn over after a \\r is left out; read_output with an offset shows it.";

/// What becomes of text that a carriage return draws over.
#[derive(Clone, Copy, PartialEq)]
pub enum Redrawn {
    /// As in a terminal.
    Dropped,
    /// Dropped too, but from a pipe it may have been data.
    Noted,
    Shown,
}

pub fn state(status: &ProcessStatus) -> String {
    let mut line = format!("{} {}", status.id, status.state);
    if let Some(code) = status.exit_code.filter(|_| status.state != "running") {
        line += &format!(", exit code {code}");
        line.extend(status.signal.iter().map(|signal| format!(" (signal {signal})")));
    }
    line
}

/// With the text of these bytes. What is left out is also said at the end, since the middle of a long
/// result is cut.
pub fn whole(mut status: ProcessStatus, bytes: Range<u64>, redrawn: Redrawn) -> Result<String> {
    let text = if bytes.end - bytes.start <= 2 * HALF_BYTES {
        kept_text(&mut status, bytes, redrawn)?
    } else {
        let (from, to) = (bytes.start + HALF_BYTES, bytes.end - HALF_BYTES);
        let note =
            format!("Bytes {from} to {to} are not in this result; read_output takes an offset.");
        let head = kept_text(&mut status, bytes.start..from, redrawn)?;
        let text = format!("{head}\n[{note}]\n{}", kept_text(&mut status, to..bytes.end, redrawn)?);
        status.notes.push(note);
        text
    };
    let notes = status.notes.iter().map(|note| format!("[{note}]"));
    let lines = [state(&status), text.strip_suffix('\n').unwrap_or(&text).to_owned()]
        .into_iter()
        .chain(notes);
    Ok(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
}

fn kept_text(
    status: &mut ProcessStatus,
    Range { mut start, end }: Range<u64>,
    redrawn: Redrawn,
) -> Result<String> {
    let mut text = String::new();
    while start < end {
        let mut output = process::read(&status.id, start, end - start, 0)?;
        if output.offset > start {
            text += &format!("\n[Bytes {start} to {} were not kept.]\n", output.offset);
        }
        output.data.truncate(end.saturating_sub(output.offset) as usize);
        if output.data.is_empty() {
            break;
        }
        let unfolded = screen::unfold(&output.data);
        if redrawn == Redrawn::Noted
            && unfolded.is_some()
            && !status.notes.iter().any(|it| it == REDRAWN)
        {
            status.notes.push(REDRAWN.to_owned());
        }
        text += &screen::plain(
            unfolded.as_ref().filter(|_| redrawn == Redrawn::Shown).unwrap_or(&output.data),
        );
        start = output.offset + output.data.len() as u64;
    }
    Ok(text)
}
