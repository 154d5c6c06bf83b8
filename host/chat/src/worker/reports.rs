//! The commands that need no agent, and so are answered even during a turn.

use std::sync::Arc;

use harness::{Options, Result};

use crate::commands::{self, Action, COMMANDS, DEFAULT};
use crate::completion::own_commands;
use crate::shared::Shared;
use crate::{Diff, Entry, Status, words};

const FILES_OF_A_DIFF: usize = 200;

pub(super) struct Reports {
    shared: Arc<Shared>,
    keys: &'static [[&'static str; 2]],
}

impl Reports {
    pub(super) fn new(shared: Arc<Shared>, keys: &'static [[&'static str; 2]]) -> Self {
        Self { shared, keys }
    }

    pub(super) fn answer(&self, typed: &str) -> Result<()> {
        let Some((command, argument)) = commands::find(typed) else { return Ok(()) };
        let chosen = Some(argument.to_owned());
        let entry = match command.action {
            Action::Help => {
                self.shared.say(report("Commands", self.commands()));
                report("Keys", self.keys.iter().map(|row| row.map(str::to_owned)))
            }
            Action::Status => report("Status", self.status()),
            Action::Tools => report("Tools", self.tools()),
            Action::Diff => self.diff()?,
            Action::Model => {
                self.choose(|it| it.model = chosen, |model| format!("The model is {model}"))?
            }
            Action::Cache => {
                self.choose(|it| it.cache = chosen, |_| format!("The cache is set to {argument}"))?
            }
            Action::Reasoning => self.choose(
                |it| it.reasoning = chosen.filter(|effort| effort != DEFAULT),
                |_| format!("Reasoning is set to {argument}"),
            )?,
            _ => return Ok(()),
        };
        self.shared.say(entry);
        Ok(())
    }

    fn choose(
        &self,
        change: impl FnOnce(&mut Options),
        told: impl FnOnce(&str) -> String,
    ) -> Result<Entry> {
        let project = self.shared.project().with_model(change)?;
        let told = told(project.model.name());
        self.shared.change(|state| state.set_project(project));
        Ok(Entry::info(format_args!("{told}, from your next message on.")))
    }

    fn commands(&self) -> impl Iterator<Item = [String; 2]> {
        let own = own_commands(&self.shared.project())
            .map(|it| [format!("/{}", it.name), it.description]);
        COMMANDS.iter().map(|command| [command.usage(), command.about.to_owned()]).chain(own)
    }

    fn status(&self) -> impl Iterator<Item = [String; 2]> {
        let Status { model, folder, session, jail, context_tokens, context_limit, usage } =
            self.shared.read().view.status.clone();
        let (project, allowed) = (self.shared.project(), self.shared.read().allowed.clone());
        let setting =
            |key| project.model_setting(key).unwrap_or_else(|| "the model's own".to_owned());
        let rows = [
            ("model", model),
            ("reasoning", setting("reasoning")),
            ("cache", setting("cache")),
            ("context", format!("about {context_tokens} of {context_limit} tokens")),
            ("used", words::usage(&usage).unwrap_or_else(|| "no tokens counted".to_owned())),
            ("folder", folder),
            ("jail", jail),
            ("session", session.unwrap_or_else(|| "none until your first message".to_owned())),
        ];
        let allowed = allowed.into_iter().map(|kind| ("allowed", kind));
        rows.into_iter().chain(allowed).map(|(name, value)| [name.to_owned(), value])
    }

    fn tools(&self) -> Vec<[String; 2]> {
        let row = |tool: &harness::Tool| {
            // It is offered here, where someone can answer.
            let note = tool.note.as_ref().filter(|_| tool.name != harness::ASK_USER);
            let about = note.map_or_else(
                || words::first_sentence(&tool.description),
                |it| format!("Not offered: it {it}"),
            );
            [format!("{} ({})", tool.name, tool.package), about]
        };
        let offer = Arc::clone(&self.shared.read().offer);
        offer.tools.iter().map(row).chain(words::confinements(&offer.tools)).collect()
    }

    fn diff(&self) -> Result<Entry> {
        let (sessions, session) =
            (self.shared.sessions(), self.shared.read().view.status.session.clone());
        let (changes, notes) =
            session.map(|id| sessions.changes(&id)).transpose()?.unwrap_or_default();
        let mut diff = Diff::of(&sessions, &changes, FILES_OF_A_DIFF);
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
