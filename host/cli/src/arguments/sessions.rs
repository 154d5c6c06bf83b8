//! The commands on stored conversations, as they are typed.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::{AgentFlags, Format, Place, Scope};

#[derive(Debug, Subcommand)]
pub enum SessionCommand {
    /// List conversations, this folder's first
    List {
        /// Not only the first 20
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        scope: Scope,
    },
    /// List the conversations whose name, messages and replies have all of these words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Name a conversation. The name then works wherever its id does
    Rename {
        id: String,
        /// An empty name removes it
        name: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Copy a conversation into a new one, and print its id. No file of the project changes
    Fork {
        /// [default: this folder's latest]
        id: Option<String>,
        /// The last turn to keep, counted from 1 [default: the last]
        #[arg(long, value_name = "N")]
        turn: Option<u32>,
        /// A name for the fork
        #[arg(long, value_name = "NAME")]
        name: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Print a conversation, or with --json its events
    Show {
        /// Its name, its id, or a start or an end of that [default: this folder's latest]
        id: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Show what each package read, wrote and contacted, and what was refused
    Audit {
        /// [default: this folder's latest]
        id: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Go on with a conversation in a chat, in its own folder
    Resume {
        /// [default: choose one]
        id: Option<String>,
        #[command(flatten)]
        agent: Box<AgentFlags>,
    },
    /// Write a conversation as Markdown, traces or ATIF, or its changes as a patch
    Export(Export),
    /// Make a conversation's calls again on a copy of its files, and report the first that differs
    Replay {
        /// [default: this folder's latest]
        id: Option<String>,
        /// Also run its commands and web requests, which are otherwise answered from the record
        #[arg(long)]
        live: bool,
        #[command(flatten)]
        place: Box<Place>,
        #[command(flatten)]
        format: Format,
    },
    /// Write out the files that a conversation's undos and redos removed or overwrote
    Recover {
        /// [default: this folder's latest]
        id: Option<String>,
        /// The folder to create for them
        #[arg(long, short, value_name = "FOLDER", default_value = "recovered")]
        output: PathBuf,
        #[command(flatten)]
        scope: Scope,
    },
    /// Remove old conversations of every folder, and what undo kept for them
    Prune(Prune),
}

#[derive(Debug, Args)]
pub struct Export {
    /// [default: this folder's latest]
    pub id: Option<String>,
    #[arg(long, value_name = "FORMAT", default_value = "markdown")]
    pub format: ExportFormat,
    /// In place of stdout; for traces, a folder
    #[arg(long, short, value_name = "PATH")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub project: super::Project,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ExportFormat {
    #[value(alias = "md")]
    Markdown,
    /// For `git apply`
    #[value(alias = "diff")]
    Patch,
    /// ResearchHarness's, one for each turn
    Trace,
    /// Harbor's trajectory
    Atif,
}

#[derive(Debug, Args)]
pub struct Prune {
    /// Just these, however old
    pub ids: Vec<String>,
    /// Those last used at least this many days ago; 0 for all
    #[arg(long, value_name = "DAYS", default_value = "30", conflicts_with = "ids", value_parser = days)]
    pub older_than: u32,
    /// Only say what would go
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub scope: Scope,
}

#[derive(Debug, Args)]
pub struct Undo {
    /// Also move branches back to where they were before the turn, and so take back its commits
    #[arg(long)]
    pub git: bool,
    #[command(flatten)]
    pub rewind: Rewind,
}

#[derive(Debug, Args)]
pub struct Rewind {
    /// Keep your own changes and do the rest, where otherwise nothing is done
    #[arg(long)]
    pub partly: bool,
    #[command(flatten)]
    pub scope: Scope,
}

pub(super) fn days(text: &str) -> Result<u32, &'static str> {
    text.strip_suffix('d').unwrap_or(text).parse().map_err(|_| "give a whole number of days")
}
