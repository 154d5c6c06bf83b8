//! The command line, as it is typed.

mod bench;
mod examples;
mod mcp;
mod model;
mod packages;
mod secret;
mod serve;
mod sessions;
mod task;

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use harness_base::{AgentMode, Error, Result};
use harness_config::{Egress, Options};
use harness_jail::Mode;

pub use self::bench::Bench;
#[cfg(feature = "bench")]
pub use self::bench::{BenchCommand, Control};
pub use self::mcp::{AddServer, Mcp, McpCommand, McpPlace, ProgramFlags, RemoteFlags, Transport};
pub use self::model::ModelChoice;
pub use self::packages::{
    Asking, AuthorCommand, GrantAction, Install, NewSigners, PackageCommand, Project, Scope, Test,
};
pub use self::secret::SecretCommand;
pub use self::serve::Serve;
#[cfg(feature = "agent")]
pub use self::sessions::{Export, ExportFormat, Prune};
pub use self::sessions::{Rewind, SessionCommand, Undo};

const EXAMPLES: &str = "\
Examples:
  harness
  harness --mode plan \"Add a --verbose flag\"
  harness ui
  harness demo
  harness run \"Find and fix the bug in the cart's total\" --folder ~/shop
  harness run --continue \"Now add a test for it\"
  harness undo
  harness call grep '{\"pattern\": \"fn main\"}'

Exit status: 0 done, 1 failed, 2 wrong usage or settings, 3 stopped at a limit, 130 cancelled.";

/// Run a language model on a task, with every tool in a sandbox that holds only what you granted. With no command, a chat.
#[derive(Debug, Parser)]
#[command(name = "harness", version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Start the chat with this message
    pub task: Option<String>,
    #[command(flatten)]
    pub chat: Chat,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Chat in your browser
    Ui(Ui),
    /// Run one task. The answer goes to stdout, the steps to stderr
    Run(Run),
    /// Research a question in up to four parts at once, and cite only what was fetched or found
    Research(Run),
    /// Run each task of a file in a session of its own. A rerun skips those that are done
    Batch(Batch),
    /// Run and grade the tasks of a suite, and print a scorecard
    Bench(Bench),
    /// Serve the agent behind an OpenAI-compatible API
    Serve(Serve),
    /// Add, list or log in to MCP servers. With no subcommand, serve the sandboxed tools on stdio
    Mcp(Mcp),
    /// Be the agent of an editor such as Zed, over ACP on stdio
    Acp(AgentFlags),
    /// Be the agent of a program such as the Python library, over JSON-RPC on stdio
    Embed,
    /// Take back the last turn's changes to the project
    Undo(Undo),
    /// Reverse the last undo
    Redo(Rewind),
    /// List, search, resume, fork, export, replay or remove stored conversations
    #[command(subcommand)]
    Sessions(SessionCommand),
    /// Print all that the model would be told, and call no model
    Prompt(Prompt),
    /// Fix a bug in a scratch folder with the real tools and a scripted model. Needs no key or network
    Demo {
        #[command(flatten)]
        jail: Jail,
        #[command(flatten)]
        format: Format,
    },
    /// List the tools
    Tools {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        choice: ToolChoice,
        #[command(flatten)]
        format: Format,
    },
    /// Call one tool with no model, and print its whole result. Undo does not cover it
    Call(Call),
    /// Choose a provider and a model, check its key, and store it
    Setup,
    /// Show each setting and where it came from, with keys masked
    Config(Inspection),
    /// Try the model, each package and the jail, and print what is enforced
    Doctor(Inspection),
    /// Print a shell's script for completing commands and flags
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Packages(PackageCommand),
    /// Store, list or remove the secrets that packages' requests carry
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Free the package versions, compiled code, jail homes and old API runs that nothing needs
    Gc {
        /// Remove the API runs that were last used this many days ago; 0 for all
        #[arg(long, value_name = "DAYS", default_value = "30", value_parser = sessions::days)]
        older_than: u32,
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        scope: Scope,
    },
    #[command(flatten)]
    Author(AuthorCommand),
    /// Build a package, and run its test cases in the sandbox
    Test(Test),
}

/// With no command, a chat.
#[derive(Debug, Args)]
pub struct Chat {
    /// Go on with this folder's latest conversation
    #[arg(long = "continue", short = 'c')]
    pub latest: bool,
    /// Go on with this conversation, or choose one
    #[arg(long, short, value_name = "ID", conflicts_with = "latest")]
    pub resume: Option<Option<String>>,
    #[command(flatten)]
    pub agent: AgentFlags,
}

#[derive(Debug, Args)]
pub struct Ui {
    /// The port on 127.0.0.1, or 0 for any that is free
    #[arg(long, value_name = "N", default_value = "8765")]
    pub port: u16,
    /// Only print the address
    #[arg(long)]
    pub no_browser: bool,
    #[command(flatten)]
    pub chat: Chat,
}

#[derive(Debug, Args)]
pub struct Run {
    /// What to do, or - to read that from stdin. /NAME is a command of yours; @PATH attaches a file
    #[arg(required_unless_present = "images")]
    pub task: Option<String>,
    /// Send the task as it is, with no /NAME or @PATH
    #[arg(long, conflicts_with = "chat")]
    pub literal: bool,
    /// Attach what comes on stdin, as in: git diff | harness run --stdin "Review this"
    #[arg(long, conflicts_with = "chat")]
    pub stdin: bool,
    /// Pictures to send with it
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub images: Vec<PathBuf>,
    /// Go on with this folder's latest conversation
    #[arg(long = "continue", short = 'c')]
    pub latest: bool,
    /// Go on with this session
    #[arg(long, value_name = "ID", conflicts_with = "latest", visible_alias = "resume")]
    pub session: Option<String>,
    /// Accept an answer only once this command passes, in the jail
    #[arg(long, value_name = "COMMAND", conflicts_with = "chat")]
    pub until: Option<String>,
    /// Accept only an answer that matches this JSON Schema, and print only its JSON
    #[arg(long, value_name = "FILE", conflicts_with = "chat")]
    pub output_schema: Option<PathBuf>,
    /// Also write the answer to this file, if the task gets done
    #[arg(long, short, value_name = "FILE", conflicts_with = "chat")]
    pub output: Option<PathBuf>,
    /// Stay in the conversation afterwards
    #[arg(long, conflicts_with = "json")]
    pub chat: bool,
    /// Print events, one a line; the last is turn_result
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub agent: AgentFlags,
}

#[derive(Debug, Args)]
pub struct Batch {
    /// Tasks parted by blank lines, or JSON Lines with `task` and perhaps `id` and `images`
    pub file: PathBuf,
    /// How many run at once
    #[arg(long, short, value_name = "N", default_value = "1")]
    pub jobs: std::num::NonZeroUsize,
    /// Where the results go, as JSON Lines [default: FILE.results.jsonl]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Accept only answers that match this JSON Schema
    #[arg(long, value_name = "FILE")]
    pub output_schema: Option<PathBuf>,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub agent: AgentFlags,
}

#[derive(Debug, Args)]
pub struct Prompt {
    /// A message, to see it with its command filled in and its files attached
    pub task: Option<String>,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub agent: AgentFlags,
}

/// All that shapes an agent.
#[derive(Debug, Args)]
pub struct AgentFlags {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    model: ModelChoice,
    #[command(flatten)]
    choice: ToolChoice,
    /// What the agent may do without asking [default: auto]
    #[arg(long, value_name = "MODE", value_parser = mode_parser())]
    mode: Option<AgentMode>,
    /// Add this file's text to the system prompt. Repeatable
    #[arg(long, value_name = "FILE")]
    role_prompt_file: Vec<PathBuf>,
    /// Write a trace of each turn here, in ResearchHarness's format
    #[arg(long, value_name = "DIR")]
    pub trace_dir: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Call {
    pub tool: String,
    /// A JSON object, or - to read it from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    pub arguments: String,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub choice: ToolChoice,
    /// Use the state and saved outputs of this session
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Show what the tool printed, and each capability that it used or was refused
    #[arg(long, short)]
    pub verbose: bool,
    #[command(flatten)]
    pub format: Format,
}

/// The flags of a run, for a command that only looks at them.
#[derive(Debug, Args)]
pub struct Inspection {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    model: ModelChoice,
    #[command(flatten)]
    pub format: Format,
}

/// The folders that tools get.
#[derive(Debug, Args)]
pub struct Place {
    #[command(flatten)]
    project: Project,
    /// As --folder, and make it if it is not there
    #[arg(long, value_name = "DIR", conflicts_with = "folder")]
    workspace_root: Option<PathBuf>,
    /// Grant another folder, read-only with :ro. Repeatable
    #[arg(long, value_name = "PATH[:ro]")]
    dir: Vec<String>,
    /// Let no tool or command change a file
    #[arg(long)]
    read_only: bool,
    /// Let packages' web requests reach this private address. Repeatable
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    allow_host: Vec<String>,
    /// When the model has seen private data, and its text is about to go to a host that --net does not allow [default: ask]
    #[arg(long, value_name = "MODE")]
    egress: Option<EgressMode>,
    /// Send a package's secret to this host too. Repeatable
    #[arg(long, value_name = "NAME=HOST[:PORT]")]
    secret_host: Vec<String>,
    /// Give a value to a package's setting. Repeatable
    #[arg(long, value_name = "PACKAGE.KEY=VALUE")]
    set: Vec<String>,
    /// Work in an empty folder that is removed at the end
    #[arg(long)]
    scratch: bool,
    #[command(flatten)]
    jail: Jail,
}

/// Where commands run.
#[derive(Debug, Args)]
pub struct Jail {
    /// The jail for commands [default: auto]
    #[arg(long, value_name = "MODE")]
    sandbox: Option<Sandbox>,
    /// Run commands in a container of this image
    #[arg(long, value_name = "IMAGE")]
    container_image: Option<String>,
    /// Give every command the network
    #[arg(long)]
    allow_net: bool,
    /// Let commands connect to a host. *.HOST covers subdomains, `registries` your package indexes,
    /// and 127.0.0.1:PORT one port of this machine
    #[arg(long, value_name = "HOST[:PORT]")]
    net: Vec<String>,
    /// Make a server in the jail on this port reachable on your loopback
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    expose: Vec<u16>,
    /// Let commands read this hidden file. Its secret values are masked in their output
    #[arg(long, value_name = "PATH")]
    reveal: Vec<PathBuf>,
    /// Let commands make this setting in the repository's real git config
    #[arg(long, value_name = "KEY[=VALUE]")]
    git_config: Vec<String>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Sandbox {
    /// The strongest that works here
    Auto,
    /// Linux namespaces, with no fallback
    Namespaces,
    /// Landlock with seccomp
    Landlock,
    /// A Docker or Podman container of --container-image
    Container,
    /// No jail: commands can do all that you can
    Off,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum EgressMode {
    /// Show the whole URL and ask. With nobody to ask, send it and report that
    Ask,
    /// Refuse
    Strict,
    /// Send it
    Open,
}

#[derive(Debug, Default, Args)]
pub struct ToolChoice {
    /// Offer exactly these tools
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    tools: Option<Vec<String>>,
    /// Also offer an opt-in tool. Repeatable
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    extra_tool: Vec<String>,
}

#[derive(Debug, Clone, Copy, Args)]
pub struct Format {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Cli {
    pub fn with_examples() -> clap::Command {
        Self::command().mut_subcommands(|command| mark_if_left_out(examples::add_to(command)))
    }

    /// Exits if it is wrong, or asks for help.
    pub fn read() -> Self {
        let matches = task::matches(Self::with_examples);
        matches.and_then(|it| Self::from_arg_matches(&it)).unwrap_or_else(|error| error.exit())
    }
}

/// For the commands that serve other programs, and so take no `--trace-dir`.
pub const EXPORT_TRACES_LATER: &str =
    "`harness sessions export ID --format trace --output DIR` writes a session's traces.";

impl AgentFlags {
    /// For a command that writes no traces of its own. `instead` tells the user where to get them.
    pub fn options_without_traces(self, instead: &str) -> Result<Options> {
        match self.trace_dir {
            Some(_) => Err(Error::usage("--trace-dir is not for this command").with_hint(instead)),
            None => Ok(self.options()),
        }
    }

    pub fn options(self) -> Options {
        let mut options = self.model.add_to(options(self.place, self.choice));
        options.role_prompt_files = self.role_prompt_file;
        options.mode = self.mode;
        options
    }
}

#[cfg(feature = "agent")]
impl Inspection {
    pub fn options(self) -> (Options, Format) {
        (self.model.add_to(options(self.place, ToolChoice::default())), self.format)
    }
}

impl Jail {
    pub fn options(self) -> Options {
        let mut options = Options::default();
        (options.container_image, options.allow_net) = (self.container_image, self.allow_net);
        options.net = self.net;
        options.expose = self.expose;
        options.reveal = self.reveal;
        options.git_config = self.git_config;
        options.sandbox = self.sandbox.map(|sandbox| match sandbox {
            Sandbox::Auto => Mode::Auto,
            Sandbox::Namespaces => Mode::Namespaces,
            Sandbox::Landlock => Mode::Landlock,
            Sandbox::Container => Mode::Container,
            Sandbox::Off => Mode::Off,
        });
        options
    }
}

pub fn options(place: Place, choice: ToolChoice) -> Options {
    let mut options = place.project.add_to(place.jail.options());
    if place.workspace_root.is_some() {
        (options.folder, options.creates_folder) = (place.workspace_root, true);
    }
    (options.read_only, options.scratch) = (place.read_only, place.scratch);
    options.allow_hosts = place.allow_host;
    options.secret_hosts = place.secret_host;
    options.package_texts = place.set;
    options.on_delay = Some(crate::terminal::note);
    options.egress = place.egress.map(|mode| match mode {
        EgressMode::Ask => Egress::Ask,
        EgressMode::Strict => Egress::Strict,
        EgressMode::Open => Egress::Open,
    });
    (options.tools, options.extra_tools) = (choice.tools.map(names), names(choice.extra_tool));
    for dir in place.dir {
        match dir.strip_suffix(":ro") {
            Some(path) => options.read_only_dirs.push(path.into()),
            None => options.dirs.push(dir.into()),
        }
    }
    options
}

fn mark_if_left_out(command: clap::Command) -> clap::Command {
    match crate::features::missing_for(command.get_name()) {
        Some(feature) => {
            command.about(format!("Not in this build: it needs the cargo feature `{feature}`"))
        }
        None => command,
    }
}

fn mode_parser() -> impl TypedValueParser<Value = AgentMode> {
    let modes = AgentMode::ALL.iter().map(|it| PossibleValue::new(it.name()).help(it.about()));
    PossibleValuesParser::new(modes).map(|name| AgentMode::named(&name).unwrap_or_default())
}

fn names(typed: Vec<String>) -> Vec<String> {
    typed.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}
