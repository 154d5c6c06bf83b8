//! Exports a session in Harbor's Agent Trajectory Interchange Format (ATIF). The format rejects
//! unknown keys, so data that it has no field for goes under `extra`.

use std::collections::BTreeMap;

use harness_base::{Error, Result};
use harness_loop::{Event, Record, Speaker};
use harness_models::{Reply, Usage};
use harness_tool::{ToolResult, ToolSpec};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Sessions, text_of};

const VERSION: &str = "ATIF-v1.8";

/// What one agent did.
#[derive(Default)]
struct Trajectory {
    steps: Vec<Step>,
    model: Option<String>,
    tools: Vec<ToolSpec>,
    usage: Usage,
    /// The index of the step whose tool calls are running.
    calling_step: usize,
}

#[derive(Default, Serialize)]
struct Step {
    step_id: usize,
    timestamp: Timestamp,
    source: &'static str,
    /// The message, always as text, because ATIF supports images only as separate files.
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    model_name: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Value>,
    #[serde(skip_serializing_if = "Observation::is_empty")]
    observation: Observation,
    #[serde(skip_serializing_if = "Option::is_none")]
    metrics: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    is_copied_context: Option<bool>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    extra: Map<String, Value>,
}

#[derive(Default, Serialize)]
struct Observation {
    results: Vec<Value>,
}

impl Sessions {
    /// Exports the conversation as an ATIF trajectory, with its sub-agents' trajectories nested
    /// inside. Fails if the session has no turn.
    pub fn atif(&self, id: &str) -> Result<Value> {
        let id = self.stored(id)?.id;
        let mut main = Trajectory::default();
        let mut sub_agents = BTreeMap::<_, Trajectory>::new();
        let mut version = String::new();
        let mut packages = Vec::new();
        for record in self.records(&id)? {
            match record? {
                Record { event: Event::SessionOpened { harness, packages: used, .. }, .. } => {
                    (version, packages) = (harness, used);
                }
                Record { agent: Some(agent), time, event, .. } => {
                    sub_agents.entry(agent).or_default().add_event(event, time);
                }
                Record { time, event, .. } => main.add_event(event, time),
            }
        }
        if main.steps.is_empty() {
            return Err(Error::usage(format_args!(
                "the session {id} has no turn, and so no trajectory"
            ))
            .with_hint("Name a conversation."));
        }
        sub_agents.retain(|_, it| !it.steps.is_empty());
        sub_agents.values().for_each(|it| main.usage += it.usage);
        let mut whole = main.into_json(&id, &id, &version);
        whole["agent"]["extra"] = json!({"packages": packages});
        if !sub_agents.is_empty() {
            let inner = sub_agents.into_iter().map(|(name, it)| it.into_json(&id, &name, &version));
            whole["subagent_trajectories"] = inner.collect();
        }
        Ok(whole)
    }
}

impl Trajectory {
    fn add_event(&mut self, event: Event, time: Timestamp) {
        match event {
            Event::Instructed { system_prompt, tools, .. } => {
                self.tools = tools;
                self.add("system", system_prompt, time);
            }
            Event::TurnStarted { model, content, .. } => {
                self.model.get_or_insert(model);
                self.add("user", text_of(&content), time);
            }
            Event::Interjected { content } => _ = self.add("user", text_of(&content), time),
            Event::Recalled { speaker, content } => {
                let source = if speaker == Speaker::User { "user" } else { "agent" };
                self.add(source, text_of(&content), time).is_copied_context = Some(true);
            }
            Event::Reminder { text } | Event::Briefing { text, .. } => {
                _ = self.add("system", text, time)
            }
            Event::Reply(reply) => {
                self.calling_step = self.steps.len();
                self.add_reply(reply, time);
            }
            Event::ReplyInterrupted { text, .. } => {
                self.add("agent", text, time).extra.insert("interrupted".into(), true.into());
            }
            Event::Aside(aside) => {
                self.add_reply(aside.reply, time)
                    .extra
                    .insert("aside".into(), aside.purpose.into());
            }
            Event::Compacted(it) => {
                let step = self.add("system", text_of(&it.summary.unwrap_or_default()), time);
                let sizes =
                    json!({"tokens_before": it.tokens_before, "tokens_after": it.tokens_after});
                step.extra.insert("compaction".into(), sizes);
            }
            Event::CallStarted { id, name, arguments, parent: Some(parent), .. } => {
                let call =
                    json!({"id": id, "parent": parent, "name": name, "arguments": arguments});
                if let Some(step) = self.steps.get_mut(self.calling_step) {
                    let calls = step.extra.entry("calls_by_tools").or_insert(json!([]));
                    calls.as_array_mut().into_iter().zip([call]).for_each(|(all, it)| all.push(it));
                }
            }
            Event::CallFinished { mut result, brief, duration_ms, parent: None, .. } => {
                brief.inspect(|brief| brief.apply(&mut result));
                self.observe(result, duration_ms);
            }
            Event::AgentSpawned { id, .. } => {
                let reference = json!({"subagent_trajectory_ref": [{"trajectory_id": id}]});
                if let Some(step) = self.steps.last_mut() {
                    step.observation.results.push(reference);
                }
            }
            _ => {}
        }
    }

    fn add(&mut self, source: &'static str, message: String, timestamp: Timestamp) -> &mut Step {
        let step_id = self.steps.len() + 1;
        self.steps.push_mut(Step { step_id, timestamp, source, message, ..Step::default() })
    }

    fn add_reply(&mut self, reply: Reply, time: Timestamp) -> &mut Step {
        let Reply { model, text, reasoning, calls, usage, .. } = reply;
        self.usage += usage;
        let step = self.add("agent", text, time);
        (step.model_name, step.reasoning_content) = (Some(model), reasoning);
        step.metrics = Some(metrics("", usage));
        step.tool_calls.extend(calls.into_iter().map(
            |it| json!({"tool_call_id": it.id, "function_name": it.name, "arguments": it.arguments}),
        ));
        step
    }

    /// Adds a tool result to the step that made the call. A call that the user made directly
    /// belongs to no step, and is skipped.
    fn observe(&mut self, ToolResult { id, content, is_error, .. }: ToolResult, duration_ms: u64) {
        let has_it = |step: &&mut Step| step.tool_calls.iter().any(|it| it["tool_call_id"] == id);
        if let Some(step) = self.steps.get_mut(self.calling_step).filter(has_it) {
            step.observation.results.push(json!({
                "source_call_id": id,
                "content": text_of(&content),
                "extra": {"is_error": is_error, "duration_ms": duration_ms},
            }));
        }
    }

    fn into_json(self, session: &str, id: &str, version: &str) -> Value {
        let tools = self.tools.iter().map(|tool| json!({"type": "function", "function": tool}));
        let mut totals = metrics("total_", self.usage);
        totals["total_steps"] = self.steps.len().into();
        json!({
            "schema_version": VERSION,
            "session_id": session,
            "trajectory_id": id,
            "agent": {
                "name": "harness",
                "version": version,
                "model_name": self.model,
                "tool_definitions": tools.collect::<Value>(),
            },
            "steps": self.steps,
            "final_metrics": totals,
        })
    }
}

impl Observation {
    fn is_empty(&self) -> bool {
        self.results.is_empty()
    }
}

fn metrics(prefix: &str, usage: Usage) -> Value {
    let counts = [
        ("prompt_tokens", usage.input_tokens),
        ("completion_tokens", usage.output_tokens),
        ("cached_tokens", usage.cached_tokens),
    ];
    let cost = usage.cost.map(|cost| ("cost_usd", json!(cost)));
    let all = counts.into_iter().map(|(name, count)| (name, json!(count))).chain(cost);
    all.map(|(name, value)| (format!("{prefix}{name}"), value)).collect()
}
