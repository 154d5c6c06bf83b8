//! Takes apart a result of the `terminal` package: a line of state, the output, and notes.

use harness_sdk::{Result, bail};

/// A longer line in brackets is taken for output, and so is one above this many others.
const MAX_NOTE_BYTES: usize = 2000;
const MAX_NOTES: usize = 10;

#[derive(Debug, PartialEq)]
pub struct Process {
    pub id: String,
    /// Such as `running`, `exited` or `timeout`.
    pub state: String,
    pub exit_code: Option<i32>,
    pub output: String,
    /// The last lines, if they are in brackets. A command may have printed them too.
    pub notes: Vec<String>,
}

impl Process {
    pub fn parse(result: &str) -> Result<Self> {
        let mut lines: Vec<_> = result.split('\n').collect();
        let mut words = lines.remove(0).split([' ', ',']);
        let (Some(id), Some(state)) = (words.next(), words.next()) else {
            bail!("The result names no process: {result}");
        };
        let exit_code =
            words.skip_while(|word| *word != "code").nth(1).and_then(|it| it.parse().ok());
        let count = lines.iter().rev().take(MAX_NOTES).take_while(|line| is_note(line)).count();
        let notes = lines.split_off(lines.len() - count).into_iter().map(str::to_owned).collect();
        Ok(Self { id: id.into(), state: state.into(), exit_code, output: lines.join("\n"), notes })
    }

    pub fn is_alive(&self) -> bool {
        self.state == "running"
    }

    /// Returns the exit code as Python prints it.
    pub fn return_code(&self) -> String {
        self.exit_code.map_or_else(|| "None".to_owned(), |code| code.to_string())
    }
}

/// A note is prose, which a printed list or a progress bar is not.
fn is_note(line: &str) -> bool {
    let inside = line.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    inside.is_some_and(|it| {
        it.len() <= MAX_NOTE_BYTES
            && it.contains(' ')
            && it.starts_with(|first: char| first.is_alphabetic() || "`/.~".contains(first))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_state_the_output_and_the_notes_are_told_apart() {
        let ended =
            Process::parse("p3 timeout, exit code 143 (signal TERM)\na\n[1, 2]\n[It was stopped.]");
        let expected = Process {
            id: "p3".into(),
            state: "timeout".into(),
            exit_code: Some(143),
            output: "a\n[1, 2]".into(),
            notes: vec!["[It was stopped.]".into()],
        };
        assert_eq!(ended, Ok(expected));
        let running = Process::parse("p1 running").unwrap();
        assert_eq!((running.is_alive(), running.return_code()), (true, "None".to_owned()));
    }
}
