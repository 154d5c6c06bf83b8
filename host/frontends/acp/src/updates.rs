//! Converts agent events to ACP session updates. Stored logs and live turns use the same code.
//!
//! Editors render text as Markdown, so text from a file or a web page goes in a code fence.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, Diff, ImageContent, SessionNotification, SessionUpdate, ToolCall,
    ToolCallContent, ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
    ToolKind, UsageUpdate,
};
use harness_base::{CallId, ProposedChange, fenced};
use harness_config::Settings;
use harness_display as display;
use harness_history::Sessions;
use harness_loop::{Event, Record};
use harness_models::Reply;
use harness_runtime::{Effect, Tool};
use harness_snapshots::Change;
use harness_tool::{Content, ToolResult};
use serde_json::{Map, Value};

use crate::Editor;

const MAX_DIFFS_PER_CALL: usize = 20;

/// Sends one session's updates to the editor.
pub(crate) struct Updates {
    editor: Editor,
    session: String,
    sessions: Sessions,
    project: PathBuf,
    kinds: HashMap<String, ToolKind>,
    context_tokens: Option<usize>,
    /// Buffers events until the editor knows the session, and is `None` after that.
    buffered: Option<Vec<Event>>,
    /// Whether any of this step's text (index 0) and reasoning (index 1) has been streamed.
    streamed: [bool; 2],
    running: HashMap<CallId, Running>,
    calls: u64,
}

struct Running {
    /// The id that the editor sees. It is generated here, because a model's ids can repeat.
    id: String,
    changes: Vec<ToolCallContent>,
    locations: Vec<ToolCallLocation>,
}

impl Updates {
    pub(crate) fn new(
        editor: Editor,
        settings: &Settings,
        tools: &[Tool],
        context_tokens: Option<usize>,
    ) -> Self {
        let kind = |tool: &Tool| match tool.effect {
            Effect::Read => ToolKind::Read,
            Effect::Edit => ToolKind::Edit,
            Effect::Run => ToolKind::Execute,
            Effect::Fetch => ToolKind::Fetch,
            _ => ToolKind::Other,
        };
        Self {
            session: String::new(),
            sessions: Sessions::new(settings),
            project: settings.folder().to_owned(),
            kinds: tools.iter().map(|tool| (tool.name.clone(), kind(tool))).collect(),
            buffered: Some(Vec::new()),
            streamed: [false; 2],
            running: HashMap::new(),
            calls: 0,
            editor,
            context_tokens,
        }
    }

    pub(crate) fn replay(&mut self, session: &str, past: Vec<Record>) {
        session.clone_into(&mut self.session);
        for Record { agent, event, .. } in past {
            match (event, agent) {
                // In a live turn, the editor shows the user's message itself.
                (Event::TurnStarted { content, .. } | Event::Interjected { content }, None) => {
                    self.abandon_calls();
                    content.into_iter().for_each(|it| {
                        self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(
                            to_content_block(it),
                        )))
                    });
                }
                (Event::Notice { .. }, _) => {}
                (event, agent) => self.apply(agent.as_deref(), &event),
            }
        }
        self.abandon_calls();
    }

    pub(crate) fn start_streaming(&mut self) {
        self.buffered.take().iter().flatten().for_each(|event| self.apply(None, event));
    }

    pub(crate) fn show(&mut self, event: &Event) {
        match &mut self.buffered {
            Some(buffered) => buffered.push(event.clone()),
            None => self.apply(None, event),
        }
    }

    /// Returns the id under which the editor knows a call, if that is still running.
    pub(crate) fn editor_call_id(&self, call: &CallId) -> Option<String> {
        self.running.get(call).map(|it| it.id.clone())
    }

    /// Shows a call that is not the model's, and returns its id. The end of a turn does not end it.
    pub(crate) fn start_pending_call(&mut self, title: &str, kind: ToolKind) -> String {
        self.calls += 1;
        let id = format!("call-{}", self.calls);
        let title = display::excerpt(title, display::SUMMARY_CHARS);
        self.send(SessionUpdate::ToolCall(ToolCall::new(id.clone(), title).kind(kind)));
        id
    }

    pub(crate) fn proposed_diff(&self, change: &ProposedChange) -> ToolCallContent {
        let ProposedChange { path, before, after, .. } = change.clone();
        Diff::new(self.project.join(path), after.unwrap_or_default()).old_text(before).into()
    }

    pub(crate) fn send_message(&self, text: &str) {
        self.send(SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())));
    }

    /// Sends a notice as a thought, so that it does not become part of the answer.
    pub(crate) fn send_notice(&self, text: &str) {
        self.send_thought(&format!("\n\n{}\n\n", fenced(text)));
    }

    /// Sends an update. A failure is ignored: the editor is gone, and the session is about to
    /// close.
    pub(crate) fn send(&self, update: SessionUpdate) {
        let _ =
            self.editor.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    fn send_thought(&self, text: &str) {
        self.send(SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into())));
    }

    fn apply(&mut self, agent: Option<&str>, event: &Event) {
        let key = |id: &str| CallId { agent: agent.map(str::to_owned), id: id.to_owned() };
        match event {
            Event::SubAgent { id, event } => self.apply(Some(id), event),
            Event::CallStarted { id, name, arguments, parent, .. } => {
                self.start_call(key(id), name, arguments, parent.is_some())
            }
            Event::CallOutput { id, tail, .. } => self.show_output(&key(id), tail),
            Event::FilesChanged { call: Some(id), changes } => self.note_changes(&key(id), changes),
            Event::CallFinished { result, failed, .. } => {
                self.finish_call(key(&result.id), result, *failed)
            }
            _ if agent.is_some() => {}
            Event::TextDelta { text } => (self.streamed[0], ()) = (true, self.send_message(text)),
            Event::ReasoningDelta { text } => {
                (self.streamed[1], ()) = (true, self.send_thought(text))
            }
            Event::Reply(reply) => self.finish_reply(reply),
            Event::Retry { .. } | Event::ModelSwitched { .. } => {
                // The protocol cannot retract text that was already streamed.
                if std::mem::take(&mut self.streamed)[0] {
                    self.send_message("\n\n*(That reply broke off, and starts again.)*\n\n");
                }
                self.send_notice(&display::describe_event(event).unwrap_or_default());
            }
            Event::ReplyInterrupted { text, .. } => {
                self.finish_reply(&Reply::new(text, Vec::new()))
            }
            Event::TurnResult(result) => {
                self.streamed = [false; 2];
                self.abandon_calls();
                if let Some(receipt) = &result.receipt {
                    let lines = display::describe_receipt(receipt).into_iter();
                    let lines = lines.map(|it| format!("{} {}", it.verdict.mark(), it.text));
                    self.send_notice(&lines.collect::<Vec<_>>().join("\n"));
                }
            }
            Event::Reminder { .. } => {}
            event => display::describe_event(event).iter().for_each(|line| self.send_notice(line)),
        }
    }

    fn finish_reply(&mut self, Reply { text, reasoning, usage, .. }: &Reply) {
        let [has_said, has_thought] = std::mem::take(&mut self.streamed);
        if !has_thought && !reasoning.is_empty() {
            self.send_thought(reasoning);
        }
        if !has_said && !text.is_empty() {
            self.send_message(text);
        }
        if let Some(size) = self.context_tokens.filter(|_| usage.input_tokens > 0) {
            self.send(SessionUpdate::UsageUpdate(UsageUpdate::new(
                usage.input_tokens.saturating_add(usage.output_tokens),
                size as u64,
            )));
        }
    }

    fn start_call(
        &mut self,
        key: CallId,
        name: &str,
        arguments: &Map<String, Value>,
        is_nested: bool,
    ) {
        self.calls += 1;
        let id = format!("call-{}", self.calls);
        let who = key.agent.as_ref().map(|it| format!("[{it}] ")).unwrap_or_default();
        let who = if is_nested { who + "│ " } else { who };
        let path = arguments.get("path").and_then(Value::as_str);
        let call = ToolCall::new(
            id.clone(),
            format!(
                "{who}{} {}",
                display::excerpt(name, 64),
                display::summarize_arguments(arguments)
            )
            .trim_end(),
        )
        .kind(self.kinds.get(name).copied().unwrap_or_default())
        .status(ToolCallStatus::InProgress)
        .locations(
            path.map(|it| ToolCallLocation::new(self.project.join(it))).into_iter().collect(),
        )
        .raw_input(Value::from(arguments.clone()));
        self.send(SessionUpdate::ToolCall(call));
        self.running.insert(key, Running { id, changes: Vec::new(), locations: Vec::new() });
    }

    fn show_output(&self, key: &CallId, tail: &str) {
        if let Some(call) = self.running.get(key).filter(|_| !tail.is_empty()) {
            let fields = ToolCallUpdateFields::new().content(vec![fenced(tail).into()]);
            self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(call.id.clone(), fields)));
        }
    }

    fn note_changes(&mut self, key: &CallId, changes: &[Change]) {
        let Some(call) = self.running.get_mut(key) else { return };
        let mut unshown = Vec::new();
        for change in changes.iter().filter(|it| !it.is_of_folder()) {
            let path = self.project.join(&change.path.0);
            let texts = (call.changes.len() < MAX_DIFFS_PER_CALL && path.to_str().is_some())
                .then(|| self.sessions.texts_of(change))
                .flatten();
            match texts {
                Some([old, new]) => {
                    call.locations.push(ToolCallLocation::new(path.clone()));
                    call.changes
                        .push(Diff::new(path, new.unwrap_or_default()).old_text(old).into());
                }
                None => unshown.push(change.path.to_string()),
            }
        }
        if let Some(first) = unshown.first() {
            let count = display::pluralize(unshown.len() as u64, "more file");
            call.changes.push(
                fenced(&format!("{count} changed, with no diff to show, such as {first}")).into(),
            );
        }
    }

    fn finish_call(&mut self, key: CallId, result: &ToolResult, failed: bool) {
        if !self.running.contains_key(&key) {
            // A refused call has no start event, so the editor does not know it yet.
            self.start_call(key.clone(), &result.name, &Map::new(), false);
        }
        let Some(Running { id, changes, locations }) = self.running.remove(&key) else { return };
        let output = result.content.iter().map(|it| {
            it.as_text().map_or_else(|| to_content_block(it.clone()), |text| fenced(text).into())
        });
        let fields = ToolCallUpdateFields::new()
            .status(if failed || result.is_error {
                ToolCallStatus::Failed
            } else {
                ToolCallStatus::Completed
            })
            .content(output.map(ToolCallContent::from).chain(changes).collect::<Vec<_>>())
            .locations(Some(locations).filter(|it| !it.is_empty()));
        self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields)));
    }

    fn abandon_calls(&mut self) {
        for Running { id, .. } in std::mem::take(&mut self.running).into_values() {
            self.send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
                id,
                ToolCallUpdateFields::new().status(ToolCallStatus::Failed),
            )));
        }
    }
}

fn to_content_block(content: Content) -> ContentBlock {
    match content {
        Content::Text { text } => text.into(),
        Content::Image { media_type, data } => {
            ContentBlock::Image(ImageContent::new(data, media_type))
        }
        _ => String::new().into(),
    }
}
