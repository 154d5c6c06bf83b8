//! Rebuilds a session's conversations from its log, so that they can be resumed.

use harness_session::SessionError;

use crate::sub_agents::RestoredSubAgents;
use crate::{Conversation, Record, Recorder, records};

/// The conversations of the main agent and of each sub-agent. A new session uses the default.
#[derive(Debug, Default)]
pub struct RestoredConversations {
    pub(crate) main: Conversation,
    pub(crate) sub_agents: RestoredSubAgents,
}

impl RestoredConversations {
    /// Reads the whole log of a session that was just resumed. Fails on a line that cannot be read.
    pub fn read(recorder: &Recorder) -> Result<Self, SessionError> {
        let mut restored = Self::default();
        for record in records(recorder.session().stored(), &[])? {
            let Record { agent, time, event } = record?;
            recorder.add_to_totals(&event);
            match agent {
                Some(id) => restored.sub_agents.apply(id, event, time),
                None => {
                    restored.sub_agents.apply_main_event(&event);
                    restored.main.apply(event, time);
                }
            }
        }
        Ok(restored)
    }
}

#[cfg(test)]
mod tests {
    use harness_session::StoredSession;

    use super::*;

    #[test]
    fn fuzz_a_damaged_log_is_an_error_or_makes_a_conversation() {
        let sample = include_str!(
            "../../../../tests/fixtures/release-0.1/home/sessions/20261226-000000-00000001/log.jsonl"
        );
        let folder = tempfile::tempdir().unwrap();
        let stored = StoredSession {
            id: "s".into(),
            folder: folder.path().into(),
            updated: jiff::Timestamp::now(),
        };
        harness_fuzz::fuzz_bytes(300, &[sample], |bytes| {
            std::fs::write(folder.path().join("log.jsonl"), bytes).unwrap();
            let mut conversation = Conversation::default();
            // A damaged line is skipped, so later events are applied to a conversation that lacks
            // it.
            for (line, record) in (1..).zip(records(&stored, &[]).unwrap()) {
                match record {
                    Ok(record) => conversation.apply(record.event, record.time),
                    Err(error) => {
                        assert!(error.to_string().contains(&format!("line {line}")), "{error}")
                    }
                }
            }
        });
    }
}
