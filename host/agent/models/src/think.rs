//! Separates the reasoning from the answer, where a server sends both as one text:
//! `<think>reasoning</think>answer`.

use crate::written_call::is_in_code;
use crate::{Finish, OnProgress, Progress, Reply};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// Moves the reasoning at the start of the reply's text to [`Reply::reasoning`].
pub(crate) fn take_reasoning(reply: &mut Reply) {
    while let Some((thought, answer)) = split(reply) {
        let thoughts = [reply.reasoning.as_str(), thought.trim()];
        let thoughts: Vec<_> = thoughts.into_iter().filter(|it| !it.is_empty()).collect();
        (reply.reasoning, reply.text) = (thoughts.join("\n\n"), answer.trim_start().to_owned());
        if !reply.text.starts_with(OPEN) {
            break;
        }
    }
}

fn split(reply: &Reply) -> Option<(&str, &str)> {
    let Some(rest) = reply.text.trim_start().strip_prefix(OPEN) else {
        // Some chat templates end the prompt with the opening tag, so the reply has only the other.
        let (thought, answer) = reply.text.split_once(&format!("\n{CLOSE}"))?;
        let is_in_call = thought.rfind("<tool_call>") > thought.rfind("</tool_call>");
        let is_introduced = thought.trim_end().ends_with(':') && !answer.starts_with("\n\n");
        let ends_answer = answer.trim().is_empty() && reply.calls.is_empty();
        let is_quoted = thought.contains(OPEN)
            || is_in_code(thought)
            || is_in_call
            || is_introduced
            || ends_answer;
        let is_thought = reply.reasoning.is_empty() && !is_quoted && !answer.starts_with(' ');
        return is_thought.then_some((thought, answer));
    };
    match rest.split_once(CLOSE) {
        Some((thought, answer)) if is_mention(thought) && answer.starts_with(' ') => None,
        Some(parts) => Some(parts),
        // A finished answer that never closes the tag only starts by mentioning it.
        None if reply.finish == Finish::Complete && reply.calls.is_empty() => None,
        None => Some((rest, "")),
    }
}

/// Whether this text between the tags only joins them, as in "<think> and </think> are tags".
fn is_mention(between: &str) -> bool {
    matches!(between.trim_matches(' '), "and" | "/" | "..." | "…")
}

/// Reports streamed text as reasoning while it is between the tags. It cannot look ahead, so
/// [`take_reasoning`] has the last word.
#[derive(Debug, Default)]
pub(crate) struct ThinkFilter {
    state: State,
    /// Text that may be the start of a tag.
    held: String,
}

#[derive(Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Start,
    Thinking,
    AfterThinking,
    Answer,
}

impl ThinkFilter {
    pub(crate) fn feed(&mut self, text: &str, report: OnProgress<'_>) {
        self.held.push_str(text);
        loop {
            match self.state {
                State::Start | State::AfterThinking => {
                    let start = self.held.trim_start();
                    if let Some(thought) = start.strip_prefix(OPEN) {
                        (self.state, self.held) = (State::Thinking, thought.to_owned());
                    } else if OPEN.starts_with(start) {
                        return;
                    } else if self.state == State::AfterThinking {
                        (self.state, self.held) = (State::Answer, start.to_owned());
                    } else {
                        self.state = State::Answer;
                    }
                }
                State::Thinking => {
                    let may_close = |at: &usize| CLOSE.starts_with(&self.held[*at..]);
                    let tag =
                        self.held.find(CLOSE).or_else(|| self.held.rfind('<').filter(may_close));
                    let thought: String =
                        self.held.drain(..tag.unwrap_or(self.held.len())).collect();
                    if !thought.is_empty() {
                        report(Progress::Reasoning(&thought));
                    }
                    let Some(rest) = self.held.strip_prefix(CLOSE) else { return };
                    (self.state, self.held) = (State::AfterThinking, rest.to_owned());
                }
                State::Answer => return report(Progress::Text(&std::mem::take(&mut self.held))),
            }
        }
    }

    /// Reports the text that was held back in case it became the opening tag.
    pub(crate) fn finish(&self, report: OnProgress<'_>) {
        if self.state == State::Start && !self.held.is_empty() {
            report(Progress::Text(&self.held));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    fn taken(text: &str, finish: Finish) -> [String; 2] {
        let mut reply = Reply { text: text.to_owned(), finish, ..Reply::default() };
        take_reasoning(&mut reply);
        [reply.reasoning, reply.text]
    }

    fn streamed<'a>(pieces: impl IntoIterator<Item = &'a str>) -> [String; 2] {
        let shown = Mutex::new([String::new(), String::new()]);
        let report = |progress: Progress<'_>| match progress {
            Progress::Reasoning(text) => shown.lock().unwrap()[0] += text,
            Progress::Text(text) => shown.lock().unwrap()[1] += text,
            _ => {}
        };
        let mut filter = ThinkFilter::default();
        pieces.into_iter().for_each(|piece| filter.feed(piece, &report));
        filter.finish(&report);
        shown.into_inner().unwrap()
    }

    #[test]
    fn reasoning_leaves_the_answer() {
        for (text, reasoning, answer) in [
            ("<think>Hm.</think>42", "Hm.", "42"),
            ("\n<think>\n\n</think>\n\n42", "", "42"),
            ("<think>a</think> <think>b</think>Use </think>.", "a\n\nb", "Use </think>."),
            ("Hm.\n</think>\n\n42", "Hm.", "42"),
            ("So:\n</think>\n\n42", "So:", "42"),
        ] {
            assert_eq!(taken(text, Finish::Complete), [reasoning, answer]);
        }
        assert_eq!(taken("<think>Cut o", Finish::Length), ["Cut o", ""]);
    }

    #[test]
    fn a_mention_of_the_tags_stays_whole() {
        for text in [
            "Use <think>x</think> tags.",
            "<think> is the tag that Qwen uses.",
            "<think> and </think> enclose the reasoning.",
            "<think>…</think> is the format.",
            "It ends so:\n```\n</think>\n```",
            "It looks so:\n<think>\nHm.\n</think>\n42",
            "</think> ends it.",
            "Its closing tag is:\n</think>\nPut it last.",
            "The template must end with\n\n</think>",
        ] {
            assert_eq!(taken(text, Finish::Complete), ["", text]);
        }
    }

    #[test]
    fn fuzz_what_is_shown_does_not_depend_on_how_it_arrives() {
        let sample = " <think>a < b</thin é</think>\n\n<thi> 42";
        assert_eq!(streamed([sample]), ["a < b</thin é", "<thi> 42"]);
        harness_fuzz::fuzz(2000, &[sample], |text| {
            assert_eq!(streamed(text.split_inclusive(|_| true)), streamed([text]));
            taken(text, Finish::Complete);
        });
    }
}
