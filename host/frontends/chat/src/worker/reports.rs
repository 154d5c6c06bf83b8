//! The commands that need no agent, and so are answered even during a turn.

use std::sync::Arc;

use harness_base::{Result, blocking};
use harness_config::Options;
use harness_display as display;
use harness_loop::agent_tools::ASK_USER;

use crate::commands::{self, Action, DEFAULT};
use crate::completion::all_commands;
use crate::shared::Shared;
use crate::{Diff, Entry, Status};

const MAX_DIFF_FILES: usize = 200;

pub(super) struct Reports {
    shared: Arc<Shared>,
    keys: &'static [[&'static str; 2]],
}

impl Reports {
    pub(super) fn new(shared: Arc<Shared>, keys: &'static [[&'static str; 2]]) -> Self {
        Self { shared, keys }
    }

    pub(super) async fn answer(&self, typed: &str) -> Result<()> {
        let Some((command, argument)) = commands::find(typed) else { return Ok(()) };
        let chosen = Some(argument.to_owned());
        let entry = match command.action {
            Action::Help => {
                self.shared.push_entry(report("Commands", self.commands()));
                report("Keys", self.keys.iter().map(|row| row.map(str::to_owned)))
            }
            Action::Status => report("Status", self.status()),
            Action::Tools => report("Tools", self.tools()),
            Action::Diff => return self.show_diff().await,
            Action::Model => self.change_model_option(
                |it| it.model = chosen,
                |model| format!("The model is {model}"),
            )?,
            Action::Cache => self.change_model_option(
                |it| it.cache = chosen,
                |_| format!("The cache is set to {argument}"),
            )?,
            Action::Reasoning => self.change_model_option(
                |it| it.reasoning = chosen.filter(|effort| effort != DEFAULT),
                |_| format!("Reasoning is set to {argument}"),
            )?,
            _ => return Ok(()),
        };
        self.shared.push_entry(entry);
        Ok(())
    }

    fn change_model_option(
        &self,
        change: impl FnOnce(&mut Options),
        describe: impl FnOnce(&str) -> String,
    ) -> Result<Entry> {
        let project = self.shared.project().with_model(change)?;
        let confirmation = describe(project.model.name());
        self.shared.change(|state| state.set_project(project));
        Ok(Entry::info(format_args!("{confirmation}, from your next message on.")))
    }

    fn commands(&self) -> impl Iterator<Item = [String; 2]> {
        let (built_in, custom) = all_commands(&self.shared);
        let built_in = built_in.into_iter().map(|it| [it.usage(), it.about.to_owned()]);
        let custom = custom.into_iter().map(|it| [format!("/{}", it.name), it.description]);
        let shell = ["!COMMAND", "Run your own command in the jail, and show the model its output"];
        built_in.chain([shell.map(str::to_owned)]).chain(custom)
    }

    fn status(&self) -> impl Iterator<Item = [String; 2]> {
        let Status {
            model,
            folder,
            session,
            name,
            mode,
            jail,
            context_tokens,
            context_limit,
            usage,
        } = self.shared.lock().view.status.clone();
        let project = self.shared.project();
        let allowed = self.shared.lock().allowed.clone();
        let setting =
            |key| project.model_setting(key).unwrap_or_else(|| "the model's own".to_owned());
        let rows = [
            ("model", model),
            ("mode", format!("{}: {}", mode.name(), mode.about().to_lowercase())),
            ("reasoning", setting("reasoning")),
            ("cache", setting("cache")),
            ("context", format!("about {context_tokens} of {context_limit} tokens")),
            (
                "used",
                display::describe_usage(&usage).unwrap_or_else(|| "no tokens counted".to_owned()),
            ),
            ("folder", folder),
            ("jail", jail),
            ("session", session.unwrap_or_else(|| "none until your first message".to_owned())),
        ];
        let allowed = allowed.into_iter().map(|kind| ("allowed", kind));
        rows.into_iter()
            .chain(name.map(|it| ("name", it)))
            .chain(allowed)
            .map(|(name, value)| [name.to_owned(), value])
    }

    fn tools(&self) -> Vec<[String; 2]> {
        let row = |tool: &harness_runtime::Tool| {
            // Ignore the note on `ask_user`: a chat has a user to answer, so it is offered.
            let note = tool.note.as_ref().filter(|_| tool.name != ASK_USER);
            let about = note.map_or_else(
                || display::first_sentence(&tool.description),
                |it| format!("Not offered: it {it}"),
            );
            [format!("{} ({})", tool.name, tool.package), about]
        };
        let resources = Arc::clone(&self.shared.lock().resources);
        resources
            .tools
            .iter()
            .map(row)
            .chain(harness_runtime::confinements(&resources.tools))
            .collect()
    }

    /// Reads the log and the file snapshots on another thread, so as not to block a running turn.
    /// That thread also shows the result, since this future is dropped when the turn ends.
    async fn show_diff(&self) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        blocking(move || {
            shared.push_entry(Self::diff(&shared).unwrap_or_else(Entry::error));
            Ok(())
        })
        .await
    }

    fn diff(shared: &Shared) -> Result<Entry> {
        let sessions = shared.sessions();
        let session = shared.lock().view.status.session.clone();
        let (changes, notes) =
            session.map(|id| sessions.changes(&id)).transpose()?.unwrap_or_default();
        let mut diff = Diff::of(&sessions, &changes, MAX_DIFF_FILES);
        diff.notes.extend(notes);
        Ok(if diff.is_empty() {
            Entry::info("This conversation has no changes in place.")
        } else {
            Entry::Diff(diff)
        })
    }
}

fn report(title: &str, rows: impl IntoIterator<Item = [String; 2]>) -> Entry {
    Entry::Report { title: title.to_owned(), rows: rows.into_iter().collect() }
}
