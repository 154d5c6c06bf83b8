//! Reruns a session's recorded tool calls without a model, and compares the results.

use std::collections::{BTreeMap, HashMap, HashSet};

use harness_base::{AgentMode, Error, Result};
use harness_jail::Mode;
use harness_loop::{Event, Record};
use harness_sandbox::CallError;
use harness_snapshots::{Change, NetChanges, Version};
use harness_tool::{Content, ToolCall, ToolResult};
use serde::Serialize;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::replay_project::ReplayProject;
use super::{Sessions, turns};

const NO_SNAPSHOT: &str = "That turn only read, and so has no snapshot. The files of another turn, or of today, stand in, so an edit in between shows as a difference.";

/// The outcome of a replay.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The number of calls that were run again.
    pub calls_run: u32,
    /// The number of calls whose recorded result was used instead.
    pub calls_recorded: u32,
    /// The first difference, if there was one. The replay stopped there.
    pub difference: Option<Difference>,
    /// Caveats that help the user interpret the outcome.
    pub notes: Vec<String>,
}

/// A tool call whose replay differed from the recording.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The turn's number, counted from 1.
    pub turn: u32,
    /// The step's number among that agent's steps, counted from 1.
    pub step: u32,
    /// The sub-agent that made the call, or `None` for the main agent.
    pub agent: Option<String>,
    /// The name of the tool.
    pub tool: String,
    /// The call's arguments.
    pub arguments: Map<String, Value>,
    /// The recorded result or, if the results match, the recorded file changes.
    pub recorded: String,
    /// The replay's counterpart of `recorded`.
    pub replayed: String,
}

/// One agent's current step and available tools at a point in the log.
#[derive(Default)]
struct AgentState {
    step: u32,
    tools: Vec<String>,
}

impl Sessions {
    /// Replays a session on a scratch copy of the files that it started from, with the package
    /// versions that it used. Unless `live` is set, commands and web requests are not run again,
    /// and their recorded results are used.
    pub async fn replay(&self, id: &str, live: bool, cancel: &CancellationToken) -> Result<Replay> {
        if live && self.settings.jail.mode == Mode::Off {
            return Err(Error::usage(
                "--live needs a jail, or a command could change the real project",
            )
            .with_hint("Pass --sandbox auto."));
        }
        let stored = self.stored(id)?;
        let records = self.records(id)?.collect::<Result<Vec<_>>>()?;
        let turns = turns::of(&stored)?;
        let project = stored.project().unwrap_or_default();
        let mut replay_project = ReplayProject::new(&self.settings, stored, project)?;
        let mut replay = Replay::default();
        let start = match turns.iter().find_map(|turn| turn.snapshot) {
            None => replay_project.snapshot_of_original(cancel)?,
            first => first,
        };

        let mut agents = HashMap::<_, AgentState>::new();
        // The calls that pass a limit to some paths on to those that they make.
        let mut limiting = HashSet::new();
        let mut turn = 0;
        let mut opened = None;
        let mut mode = AgentMode::Auto;
        let mut listed = turns::ListedChanges::default();
        for (at, Record { agent, event, .. }) in records.iter().enumerate() {
            let state = agents.entry(agent).or_default();
            match event {
                Event::SessionOpened { packages, read_only, .. } => {
                    (opened, mode) = (Some((packages, *read_only)), AgentMode::Auto)
                }
                Event::ModeChanged { mode: now } => mode = *now,
                Event::Instructed { tools, on_demand, .. } => {
                    state.tools =
                        tools.iter().map(|it| &it.name).chain(on_demand).cloned().collect()
                }
                Event::TurnStarted { .. } if agent.is_none() => {
                    let snapshot =
                        turns.get(turn).and_then(|it| it.snapshot).or(start.filter(|_| turn == 0));
                    snapshot.map(|tree| replay_project.check_out(tree, cancel)).transpose()?;
                    if let Some((packages, read_only)) = opened.take() {
                        replay_project.use_packages(packages, read_only).await?;
                    }
                    turn += 1;
                }
                Event::StepStarted { step, .. } => state.step = *step,
                Event::TurnResult(_) => state.step = 0,
                Event::UserEdited { changes, .. } => replay_project.apply(changes)?,
                // Skip the user's own calls: those outside a step, or before the first turn since
                // the session was opened.
                Event::CallStarted { id, name, arguments, wrapped, parent, .. }
                    if state.step > 0 && opened.is_none() =>
                {
                    // Run by itself, a call would lack its caller's limit.
                    let was_limited =
                        parent.as_ref().is_some_and(|it| limiting.contains(&(agent, it)));
                    if was_limited || replay_project.has_paths(name) {
                        limiting.insert((agent, id));
                    }
                    let was_allowed = (*wrapped || state.tools.contains(name)) && !was_limited;
                    let outside = replay_project.reaches_outside(name).filter(|_| was_allowed);
                    // The user or the mode may have refused the call, which nothing here would.
                    let was_held_back = |result: &ToolResult| {
                        replay_project.may_write(name)
                            && (mode == AgentMode::Plan
                                || mode == AgentMode::Ask && result.is_error)
                    };
                    let can_run =
                        |(outside, (result, changes)): &(bool, (_, Vec<Change>))| match outside {
                            _ if was_held_back(result) => false,
                            true => live,
                            false => {
                                !replay_project.names_unkept_path(arguments)
                                    && changes.iter().all(|it| it.unkept().is_none())
                            }
                        };
                    let Some((outside, (result, changes))) =
                        outside.zip(outcome_of(agent, id, &records[at..])?).filter(can_run)
                    else {
                        replay.calls_recorded += 1;
                        continue;
                    };
                    let call = ToolCall::new(id, name, arguments.clone());
                    // The user's edits are logged only at the next write. A call that writes came
                    // after them, and one that reads may have.
                    let is_writing = replay_project.may_write(name);
                    let edits = next_user_edits(&records[at..], is_writing);
                    edits.filter(|_| is_writing).map(|it| replay_project.apply(it)).transpose()?;
                    let (mut new_result, mut new_changes) =
                        replay_project.run(call.clone(), cancel).await?;
                    if let Some(edits) = edits.filter(|_| !is_writing && new_result != result) {
                        replay_project.apply(edits)?;
                        (new_result, new_changes) = replay_project.run(call, cancel).await?;
                    }
                    if cancel.is_cancelled() {
                        return Err(Error::failed("the replay was cancelled"));
                    }
                    replay.calls_run += 1;
                    let texts =
                        (new_result != result).then(|| [&result, &new_result].map(describe_result));
                    if let Some([recorded, replayed]) =
                        texts.or_else(|| compare_files(&changes, &new_changes, outside))
                    {
                        let agent = agent.clone();
                        let tool = name.clone();
                        let arguments = arguments.clone();
                        let difference = Difference {
                            turn: turn as u32,
                            step: state.step,
                            agent,
                            tool,
                            arguments,
                            recorded,
                            replayed,
                        };
                        if turns.get(turn - 1).is_some_and(|it| it.snapshot.is_none()) {
                            replay.notes.push(NO_SNAPSHOT.to_owned());
                        }
                        return Ok(Replay { difference: Some(difference), ..replay });
                    }
                }
                event => match listed.of(event) {
                    changes if changes.is_empty() => {}
                    changes => replay_project.apply(&changes)?,
                },
            }
        }
        Ok(replay)
    }
}

/// Finds a call's untruncated result and its file changes. Returns `None` if the call was cancelled
/// or killed before it had a result.
fn outcome_of(
    agent: &Option<String>,
    id: &str,
    later: &[Record],
) -> Result<Option<(ToolResult, Vec<Change>)>> {
    let mut changed = NetChanges::default();
    for record in later {
        match &record.event {
            Event::SessionOpened { .. } => break,
            _ if record.agent != *agent => {}
            Event::TurnResult(_) => break,
            Event::FilesChanged { call: Some(call), changes } if call == id => {
                changed.add(changes.clone())
            }
            Event::CallFinished { result, saved, .. } if result.id == id => {
                let mut result = result.clone();
                if let (Some(path), Some(text)) = (saved, result.content.first_mut()) {
                    *text = Content::text(fs_err::read_to_string(path)?);
                }
                let was_cancelled = result.is_error
                    && Content::text_of(&result.content)
                        .starts_with(&CallError::Cancelled.to_string());
                return Ok((!was_cancelled).then(|| (result, changed.iter().cloned().collect())));
            }
            _ => {}
        }
    }
    Ok(None)
}

/// Returns the user's edits that the log has next, unless the files change in another way first.
fn next_user_edits(later: &[Record], is_writing: bool) -> Option<&[Change]> {
    for record in later {
        match &record.event {
            Event::UserEdited { changes, .. } => return Some(changes),
            Event::CallFinished { .. } if is_writing => break,
            Event::FilesChanged { .. } | Event::SessionOpened { .. } => break,
            Event::TurnResult(_) if record.agent.is_none() => break,
            _ => {}
        }
    }
    None
}

fn describe_result(result: &ToolResult) -> String {
    let part = |part: &Content| match part {
        Content::Text { text } => text.clone(),
        Content::Image { data, .. } => {
            format!("[a picture, {:.12}]", harness_fs::Digest::of(data.as_bytes()))
        }
        _ => String::new(),
    };
    let text = result.content.iter().map(part).collect::<Vec<_>>().join("\n");
    if result.is_error { format!("Error: {text}") } else { text }
}

/// Describes the recorded and the replayed changes if they differ. For a file tool, paths that only
/// the recording changed are ignored, because a background process may have changed them.
fn compare_files(
    recorded: &[Change],
    replayed: &[Change],
    is_command: bool,
) -> Option<[String; 2]> {
    let contents = |changes: &[Change]| -> BTreeMap<_, _> {
        let content = |version| match version {
            Some(Version::File { sha256, .. } | Version::Link { sha256 }) => {
                format!("has the sha256 {sha256}")
            }
            _ => "is removed".to_owned(),
        };
        let files = changes.iter().filter(|it| it.unkept().is_none() && !it.is_of_folder());
        files.map(|it| (it.path.to_string(), content(it.after))).collect()
    };
    let unkept: Vec<_> =
        recorded.iter().filter(|it| it.unkept().is_some()).map(|it| it.path.to_string()).collect();
    let (mut recorded, mut replayed) = (contents(recorded), contents(replayed));
    replayed.retain(|path, _| !unkept.contains(path));
    recorded.retain(|path, _| is_command || replayed.contains_key(path));
    let listed =
        |files: BTreeMap<_, _>| files.iter().map(|(path, now)| format!("{path} {now}\n")).collect();
    (recorded != replayed).then(|| [recorded, replayed].map(listed))
}
