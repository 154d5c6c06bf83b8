//! `harness mcp` and its subcommands, as they are typed.

use std::num::NonZeroU16;
use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use super::{AgentFlags, Format};

/// With no subcommand, it serves.
#[derive(Debug, Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Mcp {
    #[command(subcommand)]
    pub command: Option<McpCommand>,
    #[command(flatten)]
    pub serve: AgentFlags,
}

#[derive(Debug, Subcommand)]
pub enum McpCommand {
    /// Add a server to your settings, and try it
    Add(Box<AddServer>),
    /// List the servers, and try each that is in force
    List {
        #[command(flatten)]
        place: McpPlace,
        #[command(flatten)]
        format: Format,
    },
    /// Remove a server from the settings, with its login
    Remove {
        name: String,
        /// Only from the project's harness.toml
        #[arg(long, conflicts_with = "user")]
        project: bool,
        /// Only from your own settings
        #[arg(long)]
        user: bool,
        #[command(flatten)]
        place: McpPlace,
    },
    /// Log in to a server with OAuth
    Login {
        name: String,
        /// Also ask for this scope. Repeatable
        #[arg(long, value_name = "SCOPE")]
        oauth_scope: Vec<String>,
        /// Only print the address to open
        #[arg(long)]
        no_browser: bool,
        #[command(flatten)]
        place: McpPlace,
    },
    /// Revoke and forget the login to a server
    Logout {
        name: String,
        #[command(flatten)]
        place: McpPlace,
    },
    /// Copy the servers of the project's .mcp.json to its harness.toml, once you agree
    Import {
        /// [default: all]
        names: Vec<String>,
        /// Give each program the network, and not only those that download themselves
        #[arg(long)]
        network: bool,
        /// Say yes to what is asked
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        place: McpPlace,
    },
}

#[derive(Debug, Args)]
pub struct McpPlace {
    /// The project [default: the current folder]
    #[arg(long, value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// Trust what the project's files name, for this run only
    #[arg(long)]
    pub trust: bool,
}

#[derive(Debug, Args)]
pub struct AddServer {
    /// Its tools are then called NAME__TOOL
    pub name: String,
    /// Its URL; or after --, its command and arguments. ${VAR} stands for your variable
    #[arg(value_name = "URL|COMMAND", required = true)]
    pub target: Vec<String>,
    /// Add it to the project's harness.toml instead
    #[arg(long)]
    pub project: bool,
    /// [default: http for a URL, and otherwise stdio]
    #[arg(long, short)]
    pub transport: Option<Transport>,
    #[command(flatten)]
    pub place: McpPlace,
    #[command(flatten)]
    pub program: ProgramFlags,
    #[command(flatten)]
    pub remote: RemoteFlags,
}

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "For a command")]
pub struct ProgramFlags {
    /// Set a variable for it. Repeatable
    #[arg(long, short, value_name = "NAME=VALUE")]
    pub env: Vec<String>,
    /// Pass on this variable of yours. Repeatable
    #[arg(long, value_name = "NAME")]
    pub pass_env: Vec<String>,
    /// Give it the network
    #[arg(long)]
    pub network: bool,
    /// Let it read this folder too. Repeatable
    #[arg(long, value_name = "DIR")]
    pub read_dir: Vec<PathBuf>,
    /// Where it starts, from the project
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Run it with all your rights
    #[arg(long, conflicts_with = "project")]
    pub no_jail: bool,
}

#[derive(Debug, Default, PartialEq, Args)]
#[command(next_help_heading = "For a URL")]
pub struct RemoteFlags {
    /// Send this header. Repeatable
    #[arg(long, short = 'H', value_name = "NAME: VALUE")]
    pub header: Vec<String>,
    /// Send this variable of yours as its key
    #[arg(long, value_name = "NAME")]
    pub bearer_variable: Option<String>,
    /// Log in as this OAuth client, if the server registers none by itself
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// The variable that holds that client's secret
    #[arg(long, value_name = "NAME", requires = "client_id")]
    pub client_secret_variable: Option<String>,
    /// The port of that client's redirect, http://localhost:PORT/callback
    #[arg(long, value_name = "PORT")]
    pub callback_port: Option<NonZeroU16>,
    /// Ask for this scope in place of those that the server names. Repeatable
    #[arg(long, value_name = "SCOPE")]
    pub oauth_scope: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Transport {
    /// A program on stdin and stdout
    Stdio,
    /// Streamable HTTP
    Http,
    /// The older HTTP with server-sent events
    Sse,
}
