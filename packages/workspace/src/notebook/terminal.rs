//! Turns what a program wrote for a terminal into plain text.

use anstream::adapter::strip_str;

const ESCAPE: char = '\x1B';

/// Returns the text with no escape codes, and of a progress bar only its last state.
pub fn cleaned(text: &str) -> String {
    let states = |line| {
        let line = without_escapes(line);
        let states: Vec<_> = line.split('\r').filter(|state| !state.is_empty()).collect();
        match states.as_slice() {
            [earlier @ .., last] if is_redrawn(&line, earlier) => (*last).to_owned(),
            _ => states.join("\n"),
        }
    };
    text.lines().map(states).collect::<Vec<_>>().join("\n")
}

/// A carriage return also ends the lines of some files, so only a clear sign counts: the line starts
/// with one, or each of its `earlier` states shows progress.
fn is_redrawn(line: &str, earlier: &[&str]) -> bool {
    let shows_progress = |state: &&str| {
        state.trim().is_empty()
            || ["%|", "it/s", "ETA"].iter().any(|it| state.contains(it))
            || state.trim_end().ends_with('%') && !state.contains([',', ';', '\t'])
    };
    line.starts_with('\r') || earlier.iter().all(shows_progress)
}

/// A sequence such as `ESC ]` runs up to a terminator. If the line has none, what follows is text.
fn without_escapes(line: &str) -> String {
    let starts_string =
        |&(at, _): &(usize, &str)| line[at + 1..].starts_with([']', 'P', 'X', '^', '_']);
    let terminated = line.rfind('\x07').max(line.rfind("\x1B\\")).unwrap_or(0);
    let mut text = String::new();
    let mut start = 0;
    for (at, _) in line.match_indices(ESCAPE).filter(starts_string).filter(|it| it.0 >= terminated)
    {
        text += &strip_str(&line[start..at]).to_string();
        start = at + 1;
    }
    text + &strip_str(&line[start..]).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_escape_codes_and_earlier_states_of_progress_are_dropped() {
        for (written, shown) in [
            ("name,price\r1,2\r3,4\r", "name,price\n1,2\n3,4"),
            ("a,5%\rb,6%\r", "a,5%\nb,6%"),
            ("\rstep 1\rstep 2\ndone\r\n", "step 2\ndone"),
            ("10%\r50%\r100%\n", "100%"),
            ("a\x1B]0;title\x07b \x1B[1mc\x1B[0m", "ab c"),
            ("a\x1B]rest\nnext\x1BPmore", "a]rest\nnextPmore"),
        ] {
            assert_eq!(cleaned(written), shown);
        }
    }
}
