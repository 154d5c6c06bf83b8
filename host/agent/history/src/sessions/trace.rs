//! Exports turns as traces in ResearchHarness's format. A trace repeats every request in full, so
//! it is produced only as an export, and is written one row at a time.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_base::Result;
use harness_fs::{Digest, create_private, write_private};
use harness_loop::{Aside, Compaction, Conversation, Event, Record, Status, StopCause, TurnResult};
use harness_models::{Finish, Reply, Transcript, TranscriptExt};
use harness_tool::Content;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::Sessions;

const STATE_VERSION: u32 = 1;
const SUB_AGENTS_FOLDER: &str = "agents";
const IMAGES_FOLDER: &str = "images";

/// One row of a trace. The format has these 17 keys, and none is ever null.
#[derive(Default, Serialize)]
struct Row {
    run_id: String,
    event_index: u64,
    turn_index: u32,
    timestamp: String,
    model_name: String,
    workspace_root: PathBuf,
    role: &'static str,
    text: String,
    tool_call_ids: Vec<String>,
    tool_names: Vec<String>,
    tool_arguments: Vec<Value>,
    finish_reason: &'static str,
    termination: String,
    error: String,
    image_paths: Vec<PathBuf>,
    capture_type: &'static str,
    payload: serde_json::Map<String, Value>,
}

/// Writes the trace of one turn of one agent.
struct Trace {
    path: PathBuf,
    file: BufWriter<fs_err::File>,
    run_id: String,
    model: String,
    project: PathBuf,
    prompt: String,
    rows: u64,
    steps: u32,
    awaits_reply: bool,
    time: Timestamp,
    /// The latest row. It is not written yet, because the final row must carry the termination.
    last: Option<Row>,
    summary: Option<Aside>,
    compactions: Vec<Value>,
}

impl Sessions {
    /// Writes a trace and a state file into `folder` for each turn from `first_turn` on, counted
    /// from 1. Sub-agents' traces go into its `agents/` subfolder. Returns the paths of the main
    /// traces.
    pub fn write_traces(&self, id: &str, first_turn: u32, folder: &Path) -> Result<Vec<PathBuf>> {
        let stored = self.stored_with_secrets(id)?;
        let folder = std::path::absolute(folder)?;
        let project = stored.project().unwrap_or_default();
        let mut turns = 0;
        let mut paths = Vec::new();
        let mut agents = HashMap::<_, (Conversation, Option<Trace>)>::new();
        for (line, record) in harness_loop::records(&stored, &[])?.enumerate() {
            let Record { agent, time, event, .. } = record?;
            let (conversation, trace) = agents.entry(agent.clone()).or_default();
            if let Event::TurnStarted { model, .. } = &event {
                trace
                    .take()
                    .map(|killed| killed.end(None, conversation.transcript()))
                    .transpose()?;
                turns += u32::from(agent.is_none());
                let folder =
                    if agent.is_some() { folder.join(SUB_AGENTS_FOLDER) } else { folder.clone() };
                let run_id =
                    format!("{:.32}", Digest::of(format!("{} {line}", stored.id).as_bytes()));
                *trace = (turns >= first_turn)
                    .then(|| Trace::create(&folder, run_id, time, model, &project))
                    .transpose()?;
                paths.extend(trace.iter().filter(|_| agent.is_none()).map(|it| it.path.clone()));
            }
            match (trace.as_mut(), event) {
                (Some(_), Event::TurnResult(result)) => {
                    trace
                        .take()
                        .map(|it| it.end(Some((time, result)), conversation.transcript()))
                        .transpose()?;
                }
                (Some(trace), event) => trace.add_event(event, time, conversation)?,
                (None, event) => conversation.apply(event, time),
            }
        }
        for (conversation, trace) in agents.into_values() {
            trace.map(|killed| killed.end(None, conversation.transcript())).transpose()?;
        }
        Ok(paths)
    }
}

impl Trace {
    fn create(
        folder: &Path,
        run_id: String,
        time: Timestamp,
        model: &str,
        project: &Path,
    ) -> Result<Self> {
        fs_err::create_dir_all(folder)?;
        let path =
            folder.join(format!("trace_{}_{run_id:.12}.jsonl", time.strftime("%Y%m%d_%H%M%S")));
        Ok(Self {
            file: BufWriter::new(create_private(&path)?),
            model: model.to_owned(),
            project: project.to_owned(),
            prompt: String::new(),
            rows: 0,
            steps: 0,
            awaits_reply: false,
            last: None,
            summary: None,
            compactions: Vec::new(),
            path,
            run_id,
            time,
        })
    }

    fn add_event(
        &mut self,
        event: Event,
        time: Timestamp,
        conversation: &mut Conversation,
    ) -> Result<()> {
        let transcript = conversation.transcript();
        let text_row = |role, text: &str| Row { role, text: text.to_owned(), ..Row::default() };
        self.time = time;
        match &event {
            Event::TurnStarted { content, .. } => {
                self.prompt = Content::text_of(content);
                self.add(text_row("system", transcript.system()))?;
                self.add(Row {
                    image_paths: self.save_images(content)?,
                    ..text_row("user", &self.prompt)
                })?;
            }
            Event::StepStarted { step, .. } => (self.steps, self.awaits_reply) = (*step, true),
            Event::Interjected { content } => self.add(Row {
                image_paths: self.save_images(content)?,
                ..text_row("user", &Content::text_of(content))
            })?,
            Event::Reminder { text } | Event::Briefing { text, .. } => {
                self.add(text_row("user", text))?
            }
            Event::Reply(reply) => {
                (self.model, self.awaits_reply) = (reply.model.clone(), false);
                self.add(model_call(transcript.to_chat_messages(), transcript, reply))?;
                self.add(Row {
                    tool_call_ids: reply.calls.iter().map(|call| call.id.clone()).collect(),
                    tool_names: reply.calls.iter().map(|call| call.name.clone()).collect(),
                    tool_arguments: reply.calls.iter().map(|call| json!(call.arguments)).collect(),
                    finish_reason: finish_reason(reply),
                    ..text_row("assistant", &reply.text)
                })?;
            }
            Event::CallFinished { result, brief, parent: None, .. } => {
                let mut result = result.clone();
                brief.iter().for_each(|brief| brief.apply(&mut result));
                let call = transcript.messages().iter().rev().find_map(|message| match message {
                    harness_models::Message::Assistant(reply) => {
                        reply.calls.iter().find(|it| it.id == result.id)
                    }
                    _ => None,
                });
                self.add(Row {
                    tool_call_ids: vec![result.id.clone()],
                    tool_names: vec![call.map_or(&result.name, |call| &call.name).clone()],
                    tool_arguments: vec![call.map_or(json!({}), |call| json!(call.arguments))],
                    image_paths: self.save_images(&result.content)?,
                    ..text_row("tool", &Content::text_of(&result.content))
                })?;
            }
            Event::Aside(aside) if aside.purpose == "summary" => self.summary = Some(aside.clone()),
            Event::Aside(aside) => {
                self.add(model_call(request_of(aside), &Transcript::default(), &aside.reply))?
            }
            Event::Compacted(compaction) => {
                let before = transcript.to_chat_messages();
                let compaction = compaction.clone();
                conversation.apply(event, time);
                return self.add_compaction(
                    &compaction,
                    before,
                    conversation.transcript().to_chat_messages(),
                );
            }
            _ => {}
        }
        conversation.apply(event, time);
        Ok(())
    }

    fn add_compaction(
        &mut self,
        compaction: &Compaction,
        before: Vec<Value>,
        after: Vec<Value>,
    ) -> Result<()> {
        let aside = self.summary.take().filter(|_| compaction.summary.is_some());
        let mut payload = json!({
            "trigger_reason": compaction.reason,
            "status": "ok",
            "prior_token_estimate": compaction.tokens_before,
            "new_token_estimate": compaction.tokens_after,
            "summary_text": aside.as_ref().map_or("", |it| &it.reply.text),
        });
        let mut record = payload.clone();
        (record["turn_index"], record["error"]) = (self.steps.into(), "".into());
        (record["prior_message_count"], record["new_message_count"]) =
            (before.len().into(), after.len().into());
        self.compactions.push(record);
        payload["summary_request"] = aside.as_ref().map(request_of).unwrap_or_default().into();
        payload["summary_response"] = aside.map_or(json!({}), |it| response(&it.reply));
        (payload["pre_messages"], payload["post_messages"]) = (before.into(), after.into());
        self.add(capture("compaction", payload))
    }

    fn add(&mut self, row: Row) -> Result<()> {
        self.rows += 1;
        let row = Row {
            run_id: self.run_id.clone(),
            event_index: self.rows,
            turn_index: self.steps,
            timestamp: format!("{:.3}", self.time).replace('Z', "+00:00"),
            model_name: self.model.clone(),
            workspace_root: self.project.clone(),
            ..row
        };
        self.last.replace(row).map_or(Ok(()), |row| self.write(&row))
    }

    fn write(&mut self, row: &Row) -> Result<()> {
        serde_json::to_writer(&mut self.file, row).map_err(std::io::Error::from)?;
        Ok(self.file.write_all(b"\n")?)
    }

    /// Finishes the trace and writes the state file. `result` is `None` if the turn was killed.
    fn end(
        mut self,
        result: Option<(Timestamp, TurnResult)>,
        transcript: &Transcript,
    ) -> Result<()> {
        let (termination, error) = match result {
            Some((time, result)) => {
                self.time = time;
                (termination(&result), result.reason)
            }
            None => ("interrupted".to_owned(), Some("the turn has no end in the log".to_owned())),
        };
        if let Some(error) = &error {
            if self.awaits_reply {
                let unanswered = Reply::default().by(&self.model);
                let mut row = model_call(transcript.to_chat_messages(), transcript, &unanswered);
                row.payload["response"] = json!({"status": "error", "error": error});
                self.add(row)?;
            }
            self.add(Row {
                role: "runtime",
                text: error.clone(),
                error: error.clone(),
                ..Row::default()
            })?;
        }
        let last = self.last.take().unwrap_or_default();
        self.write(&Row { termination: termination.clone(), ..last })?;
        self.file.flush()?;

        let state = json!({
            "version": STATE_VERSION,
            "run_id": self.run_id,
            "model_name": self.model,
            "workspace_root": self.project.to_string_lossy(),
            "prompt": self.prompt,
            "trace_path": self.path.to_string_lossy(),
            "turn_index": self.steps,
            "termination": termination,
            "error": error.unwrap_or_default(),
            "messages": transcript.to_chat_messages(),
            "compactions": self.compactions,
        });
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy().replacen(
            "trace",
            "session_state",
            1,
        );
        Ok(write_private(&self.path.with_file_name(name + ".json"), format!("{state:#}\n"))?)
    }

    fn save_images(&self, content: &[Content]) -> Result<Vec<PathBuf>> {
        let folder = self.path.with_file_name(IMAGES_FOLDER);
        let mut paths = Vec::new();
        for part in content {
            let Content::Image { media_type, data } = part else { continue };
            let bytes = STANDARD.decode(data).unwrap_or_default();
            let kind = media_type.rsplit('/').next();
            let path =
                folder.join(format!("{:.16}.{}", Digest::of(&bytes), kind.unwrap_or_default()));
            fs_err::create_dir_all(&folder).and_then(|()| write_private(&path, bytes))?;
            paths.push(path);
        }
        Ok(paths)
    }
}

fn capture(capture_type: &'static str, payload: Value) -> Row {
    let Value::Object(payload) = payload else { return Row::default() };
    Row { role: "runtime", capture_type, payload, ..Row::default() }
}

fn model_call(messages: Vec<Value>, offered: &Transcript, reply: &Reply) -> Row {
    let tools: Vec<_> =
        offered.tools().iter().map(|tool| json!({"type": "function", "function": tool})).collect();
    let payload = json!({
        "model_name": reply.model,
        "request_messages": messages,
        "tools_enabled": !tools.is_empty() && !offered.forbids_calls(),
        "native_tools": tools,
        "response": response(reply),
    });
    capture("llm_call", payload)
}

fn request_of(aside: &Aside) -> Vec<Value> {
    vec![
        json!({"role": "system", "content": aside.system_prompt}),
        json!({"role": "user", "content": aside.request}),
    ]
}

fn response(reply: &Reply) -> Value {
    let calls = reply.calls.iter().map(|call| {
        json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json!(call.arguments).to_string()}})
    });
    let (input, output) = (reply.usage.input_tokens, reply.usage.output_tokens);
    json!({
        "status": "ok",
        "finish_reason": finish_reason(reply),
        "content": reply.text,
        "tool_calls": calls.collect::<Value>(),
        "reasoning_content": reply.reasoning,
        "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": input.saturating_add(output)},
    })
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.finish {
        Finish::Length => "length",
        Finish::Filtered => "content_filter",
        _ if reply.calls.is_empty() => "stop",
        _ => "tool_calls",
    }
}

/// Describes how a turn ended, in the trace format's vocabulary. A limit that the format has no
/// term for maps to the closest one, and the row's `error` gives the exact reason.
pub fn termination(result: &TurnResult) -> String {
    match (result.status, result.limit) {
        (Status::Done, _) => "result".to_owned(),
        (Status::Cancelled, _) => "interrupted".to_owned(),
        (_, Some(StopCause::Steps | StopCause::Repeats | StopCause::Check | StopCause::Schema)) => {
            "exceed available rounds".to_owned()
        }
        (_, Some(StopCause::ModelCalls | StopCause::Cost)) => {
            "exceed available llm calls".to_owned()
        }
        (_, Some(StopCause::Time { seconds })) => {
            format!("agent runtime limit reached: {seconds}s")
        }
        (_, Some(StopCause::Context { tokens, limit })) => {
            format!("input token limit reached: {tokens} > {limit}")
        }
        _ => "llm api error".to_owned(),
    }
}
