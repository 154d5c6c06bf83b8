//! Completes the text before the cursor: a command, its argument, or a path after `@`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use harness_base::{Error, Result};
use harness_display as display;
use harness_display::excerpt;
use harness_history::SessionInfo;
use harness_prompt::{PromptCommand, Task, starts_mention};
use harness_providers::known_models;
use harness_runtime::is_of_server;
use serde::Serialize;

use crate::commands::{self, Action, Argument, COMMANDS, Command, DEFAULT};
use crate::message::SEND_AS_TEXT;
use crate::project::Project;
use crate::shared::Shared;
use crate::{Entry, Item};

const MAX_SUGGESTIONS: usize = 50;
const MAX_SESSIONS: usize = 100;
/// How long a cached disk read is reused for later keystrokes.
const CACHE_TTL: Duration = Duration::from_secs(3);
const CURRENT: &str = "in use";

/// The suggestions for one input text.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Completions {
    /// The suffix of the typed text that a suggestion replaces.
    pub replaces: String,
    pub suggestions: Vec<Suggestion>,
    /// The index of the suggestion that Enter accepts. It is `None` if the text may be intended as
    /// typed.
    pub preferred: Option<usize>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Suggestion {
    pub text: String,
    pub label: String,
    pub detail: String,
    /// Whether the suggestion finishes a command, so that Enter also sends it.
    pub is_final: bool,
}

pub(crate) struct Completer {
    shared: Arc<Shared>,
    paths: FolderCache<String>,
    sessions: FolderCache<SessionInfo>,
}

/// Caches one list for the current project folder, for up to [`CACHE_TTL`].
struct FolderCache<T>(Mutex<Option<CacheEntry<T>>>);
type CacheEntry<T> = (PathBuf, Instant, Arc<[T]>);

impl Completer {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            paths: FolderCache(Mutex::default()),
            sessions: FolderCache(Mutex::default()),
        }
    }

    pub(crate) fn complete(&self, typed: &str) -> Completions {
        let project = self.shared.project();
        if let Some(word) = mention_at_end(typed) {
            let is_whole = |it: &Suggestion| it.text.trim_end() == word;
            let start = word.trim_start_matches(['@', '"']);
            let suggestions = self.paths(&project, start);
            // Preselect only a case-sensitive match: `@Override` is not a typo for `override.rs`.
            let is_meant =
                !start.is_empty() && suggestions.first().is_some_and(|it| it.text.contains(start));
            let preferred = (is_meant && !suggestions.iter().any(is_whole)).then_some(0);
            return Completions::new(word, suggestions, preferred);
        }
        match (typed.strip_prefix('/'), commands::find(typed)) {
            (Some(start), _) if !start.contains(char::is_whitespace) => {
                let mut names = names(&self.shared);
                names.retain(|it| it.text.starts_with(typed));
                names.sort_by_key(|it| it.text.trim_end() != typed);
                Completions::new(typed, names, Some(0))
            }
            (Some(rest), Some((command, _))) if !rest.contains('\n') => {
                let start = rest[command.name.len()..].trim_start();
                self.arguments(&project, command, start)
            }
            _ => Completions::default(),
        }
    }

    /// Fails if the command picks from a list of sessions or skills, and that list is empty.
    pub(crate) fn require_choices(&self, command: &Command) -> Result<()> {
        let error = match command.argument {
            Argument::Session => Error::usage("there is no other conversation yet"),
            Argument::Turn => Error::usage("this conversation has no message to go back to"),
            // The skills are unknown until the first conversation has opened.
            Argument::Skill if self.shared.lock().view.epoch > 0 => {
                Error::usage("there are no skills")
                    .with_hint("To make one, write it into .agents/skills/NAME/SKILL.md.")
            }
            _ => return Ok(()),
        };
        if self.choices(&self.shared.project(), command).is_empty() { Err(error) } else { Ok(()) }
    }

    /// Fails if `typed` starts with a likely misspelling of a built-in command. Custom commands are
    /// checked later, when their turn starts.
    pub(crate) fn require_known(&self, typed: &str) -> Result<()> {
        let Some((name, _)) = commands::split(typed) else { return Ok(()) };
        let Some(meant) =
            harness_packaging::document::closest(name, COMMANDS.iter().map(|it| it.name))
        else {
            return Ok(());
        };
        let settings = self.shared.project().settings;
        if settings.mcp_servers.keys().any(|server| is_of_server(name, server)) {
            return Ok(());
        }
        let custom = PromptCommand::all(&settings);
        let is_unknown = custom.is_ok_and(|custom| custom.iter().all(|it| it.name != name));
        if is_unknown && !std::path::Path::new("/").join(name).exists() {
            // One name can be the start of another, as with /mode and /model.
            let meant = COMMANDS.iter().map(|it| it.name).filter(|it| it.starts_with(meant));
            let meant = meant.collect::<Vec<_>>().join(" or /");
            return Err(Error::usage(format_args!("there is no command /{name}"))
                .with_hint(format_args!("Did you mean /{meant}? /help lists them all."))
                .with_hint(SEND_AS_TEXT));
        }
        Ok(())
    }

    fn arguments(&self, project: &Project, command: &Command, start: &str) -> Completions {
        let mut choices = self.choices(project, command);
        let wanted = start.to_lowercase();
        choices.retain(|it| match command.argument {
            Argument::Turn if start.starts_with(|it: char| it.is_ascii_digit()) => it.text == start,
            Argument::OneOf(_) | Argument::Skill => it.label.to_lowercase().starts_with(&wanted),
            _ => has_words(&format!("{} {}", it.text, it.label), &wanted),
        });
        choices.sort_by_key(|it| it.label != start);
        if command.argument == Argument::Session && choices.is_empty() {
            choices = self.sessions_that_say(start);
        }
        let preferred = match command.argument {
            Argument::Model if !start.is_empty() => None,
            _ => choices.iter().position(|it| start.is_empty() && it.detail == CURRENT).or(Some(0)),
        };
        Completions::new(start, choices, preferred)
    }

    fn choices(&self, project: &Project, command: &Command) -> Vec<Suggestion> {
        let among = |words: Vec<String>, current: &str| {
            let choice = |word: String| {
                Suggestion::finishing(&word, &word, if word == current { CURRENT } else { "" })
            };
            words.into_iter().map(choice).collect()
        };
        match command.argument {
            Argument::None | Argument::Flags(_) | Argument::Text(_) | Argument::OptionalText(_) => {
                Vec::new()
            }
            Argument::Turn => self.shared.lock().view.items.iter().rev().filter_map(turn).collect(),
            Argument::OneOf(words) => {
                let current = match command.action {
                    Action::Mode => Some(self.shared.lock().view.status.mode.name().to_owned()),
                    _ => project.model_setting(command.name),
                };
                among(
                    words.iter().map(|it| it.to_string()).collect(),
                    current.as_deref().unwrap_or(DEFAULT),
                )
            }
            Argument::Model => among(self.models(project), project.model.name()),
            Argument::Skill => {
                let skill =
                    |it: &harness_prompt::Skill| Suggestion::partial(&it.name, &it.description);
                self.shared.lock().resources.skills.iter().map(skill).collect()
            }
            Argument::Session => {
                let list = || Ok(self.shared.sessions().list()?.take(MAX_SESSIONS).collect());
                let current = self.shared.lock().view.status.session.clone();
                let sessions = self.sessions.get(project, list);
                sessions.iter().filter(|it| Some(&it.id) != current.as_ref()).map(session).collect()
            }
        }
    }

    /// Suggests the other conversations in which `words` were said.
    fn sessions_that_say(&self, words: &str) -> Vec<Suggestion> {
        let current = self.shared.lock().view.status.session.clone();
        let found = self.shared.sessions().search(words).into_iter().flatten();
        let others = found.filter(|it| Some(&it.id) != current.as_ref());
        others.take(MAX_SUGGESTIONS).map(|it| session(&it)).collect()
    }

    fn models(&self, project: &Project) -> Vec<String> {
        self.shared.wants_models.notify_one();
        let mut names = vec![project.model.name().to_owned()];
        let served = self.shared.lock().served_models.clone();
        for name in
            known_models(&project.model_settings).unwrap_or_default().into_iter().chain(served)
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        names
    }

    /// Suggests paths that match `start`. Prefix matches on the path rank first, then those on the
    /// file name, then substring matches. Ties go to visible and shallower paths.
    fn paths(&self, project: &Project, start: &str) -> Vec<Suggestion> {
        let paths = self.paths.get(project, || Task::attachable(&project.settings));
        let wanted = start.to_lowercase();
        let rank = |path: &str| {
            let lower = path.to_lowercase();
            let name = lower.trim_end_matches('/').rsplit('/').next()?;
            let fits =
                [lower.starts_with(&wanted), name.starts_with(&wanted), lower.contains(&wanted)];
            Some((
                fits.iter().position(|fits| *fits)?,
                path.starts_with('.'),
                path.matches('/').count() - usize::from(path.ends_with('/')),
            ))
        };
        let mut found: Vec<_> = paths.iter().filter_map(|path| Some((rank(path)?, path))).collect();
        found.sort_unstable();
        let suggest = |(_, path): (_, &String)| {
            let text = match (path.contains(char::is_whitespace), path.ends_with('/')) {
                (true, _) => format!("@\"{path}\" "),
                (false, true) => format!("@{path}"),
                (false, false) => format!("@{path} "),
            };
            Suggestion { text, ..Suggestion::partial(path, "") }
        };
        found.into_iter().take(MAX_SUGGESTIONS).map(suggest).collect()
    }
}

impl<T> FolderCache<T> {
    /// Returns the cached list, or calls `read`. A failed read gives an empty list, and the user
    /// sees the error on sending.
    fn get(&self, project: &Project, read: impl FnOnce() -> Result<Vec<T>>) -> Arc<[T]> {
        let mut cached = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        cached.take_if(|(folder, time, _)| *folder != project.folder || time.elapsed() > CACHE_TTL);
        let read = || {
            let items = read().unwrap_or_default().into();
            (project.folder.clone(), Instant::now(), items)
        };
        Arc::clone(&cached.get_or_insert_with(read).2)
    }
}

impl Completions {
    fn new(replaces: &str, mut suggestions: Vec<Suggestion>, preferred: Option<usize>) -> Self {
        suggestions.truncate(MAX_SUGGESTIONS);
        let preferred = preferred.filter(|at| *at < suggestions.len());
        Self { replaces: replaces.to_owned(), suggestions, preferred }
    }
}

impl Suggestion {
    /// Suggests a word that more text may follow.
    fn partial(word: &str, detail: &str) -> Self {
        Self { text: format!("{word} "), is_final: false, ..Self::finishing(word, word, detail) }
    }

    /// Suggests the text that finishes a command.
    fn finishing(text: &str, label: &str, detail: &str) -> Self {
        Self {
            text: text.to_owned(),
            label: excerpt(label, 200),
            detail: excerpt(detail, 200),
            is_final: true,
        }
    }
}

/// Suggests the built-in commands, and then the user's custom ones.
fn names(shared: &Shared) -> Vec<Suggestion> {
    let (built_in, custom) = all_commands(shared);
    let built_in = built_in.iter().map(|it| (it.name.to_owned(), it.about.to_owned()));
    let custom = custom.into_iter().map(|it| (it.name, it.description));
    // Every name is final, because a command sent without its argument prompts for it.
    let suggest = |(name, about): (String, String)| Suggestion {
        is_final: true,
        ..Suggestion::partial(&format!("/{name}"), &about)
    };
    built_in.chain(custom).map(suggest).collect()
}

/// Returns the built-in commands, and the user's custom ones with the MCP servers' prompts. Of two
/// with one name, only the one that runs is returned.
pub(crate) fn all_commands(shared: &Shared) -> (Vec<&'static Command>, Vec<PromptCommand>) {
    let mut custom = PromptCommand::all(&shared.project().settings).unwrap_or_default();
    custom.extend(shared.lock().resources.server_commands.clone());
    commands::without_shadowed(COMMANDS.iter(), custom)
}

fn session(it: &SessionInfo) -> Suggestion {
    let passage = it.excerpt.as_ref().map(|text| format!(": {text}")).unwrap_or_default();
    let detail = describe_session(it) + &passage;
    let title = it.name.as_ref().unwrap_or(if it.title.is_empty() { &it.id } else { &it.title });
    Suggestion::finishing(&it.id, &excerpt(title, 60), &detail)
}

/// Suggests the number of the turn that an entry began.
fn turn(item: &Item) -> Option<Suggestion> {
    let Entry::User { text, turn: Some(turn), .. } = &*item.entry else { return None };
    Some(Suggestion::finishing(&turn.to_string(), &excerpt(text, 60), &format!("turn {turn}")))
}

fn has_words(text: &str, wanted: &str) -> bool {
    let text = text.to_lowercase();
    wanted.split_whitespace().all(|word| text.contains(word))
}

/// Returns the `@path` that the text ends in. After `@"` it may contain spaces.
fn mention_at_end(typed: &str) -> Option<&str> {
    let (before, after) = typed.rsplit_once('@')?;
    let is_open = match after.strip_prefix('"') {
        Some(quoted) => !quoted.contains(['"', '\n']),
        None => !after.contains(char::is_whitespace),
    };
    (starts_mention(before) && is_open).then(|| &typed[before.len()..])
}

/// Describes a session by its age, its number of turns, and its folder if that is not this one.
pub fn describe_session(session: &SessionInfo) -> String {
    let place = if session.is_here {
        String::new()
    } else {
        format!(", in {}", display::folder(&session.folder))
    };
    let fork = if session.forked_from.is_some() { ", a fork" } else { "" };
    format!(
        "{}, {}{fork}{place}",
        display::age(session.updated),
        display::pluralize(session.turns, "turn")
    )
}
