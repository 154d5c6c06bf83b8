//! Names conversations, and finds them by what was said in them.

use harness_base::{Error, Result};
use harness_loop::{Event, Record};
use harness_session::StoredSession;

use super::{SessionInfo, Sessions};

const MAX_NAME_CHARS: usize = 100;
const EXCERPT_CHARS: usize = 120;
/// How many words before the match an excerpt starts.
const LEADING_WORDS: usize = 4;

impl Sessions {
    /// Gives a session a name, which then works wherever its id does. An empty name removes it. Fails
    /// if the name is too long, or is another session's.
    pub fn rename(&self, id: &str, name: &str) -> Result<SessionInfo> {
        let stored = self.stored(id)?;
        let name = self.check_name(name, Some(&stored.id))?;
        stored.set_name(&name)?;
        self.info_of(stored)
    }

    /// Returns a session's name, without reading its log.
    pub fn name_of(&self, id: &str) -> Result<Option<String>> {
        Ok(self.stored(id)?.name())
    }

    /// Returns `name` as it would be stored. Fails unless the session `owner`, or a new one, can have it.
    pub fn check_name(&self, name: &str, owner: Option<&str>) -> Result<String> {
        let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
        if name.is_empty() {
            return Ok(name);
        } else if name.chars().count() > MAX_NAME_CHARS || name.contains(char::is_control) {
            return Err(Error::usage("that cannot be a conversation's name").with_hint(
                format_args!("Use at most {MAX_NAME_CHARS} characters, and no control characters."),
            ));
        }
        let has_it = |it: &StoredSession| {
            Some(&*it.id) != owner && (it.id == name || it.name().as_ref() == Some(&name))
        };
        match StoredSession::all(&self.root)?.into_iter().find(has_it) {
            Some(other) => {
                Err(Error::usage(format_args!("the session {} has the name {name:?}", other.id))
                    .with_hint("Choose another, or rename that one first."))
            }
            None => Ok(name),
        }
    }

    /// Lists, in the order of [`Self::list`], the sessions whose name, messages and replies have every
    /// word of `query` between them, in any case. Logs are read lazily.
    pub fn search(&self, query: &str) -> Result<impl Iterator<Item = SessionInfo> + use<>> {
        let sessions = self.clone();
        let query = query.to_lowercase();
        Ok(self.list()?.filter_map(move |session| {
            let mut missing: Vec<_> = query.split_whitespace().collect();
            let mut excerpt = None;
            let mut texts =
                session.name.clone().into_iter().chain(sessions.spoken_texts(&session.id));
            while !missing.is_empty() {
                let text = texts.next()?;
                let lower = text.to_lowercase();
                let found: Vec<_> = missing.extract_if(.., |word| lower.contains(*word)).collect();
                // The word that is found last tends to be the rarest, and so tells the most.
                excerpt = found.first().map(|word| excerpt_around(word, &text));
            }
            Some(SessionInfo { excerpt, ..session })
        }))
    }

    /// Returns what the user and the main agent said, as far as the log can be read.
    fn spoken_texts(&self, id: &str) -> impl Iterator<Item = String> + use<> {
        const EVENTS: [&str; 4] = ["turn_started", "interjected", "reply", "reply_interrupted"];
        let records = self.stored(id).ok().and_then(|it| harness_loop::records(&it, &EVENTS).ok());
        records.into_iter().flatten().map_while(Result::ok).filter_map(|record| match record {
            Record { agent: Some(_), .. } => None,
            Record { event: Event::Reply(reply), .. } => Some(reply.text),
            Record { event: Event::ReplyInterrupted { text, .. }, .. } => Some(text),
            Record { event: Event::TurnStarted { content, .. }, .. }
            | Record { event: Event::Interjected { content }, .. } => super::first_text(&content),
            _ => None,
        })
    }
}

fn excerpt_around(lower_word: &str, text: &str) -> String {
    let at = text.split_whitespace().position(|it| it.to_lowercase().contains(lower_word));
    let skipped = at.unwrap_or(0).saturating_sub(LEADING_WORDS);
    let start = super::on_one_line(text.split_whitespace().skip(skipped), EXCERPT_CHARS);
    if skipped > 0 { format!("…{start}") } else { start }
}
