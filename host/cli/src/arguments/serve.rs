//! The flags of `harness serve`.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;

use clap::Args;

use super::AgentFlags;

#[derive(Debug, Args)]
pub struct Serve {
    /// The address to listen on. Off loopback it needs a key
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// Or 0 for any that is free
    #[arg(long, value_name = "N", default_value = "8686")]
    pub port: u16,
    /// A file with the key that clients must send [env: HARNESS_SERVE_KEY]
    #[arg(long, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
    /// Where each run gets its folder [default: api-runs, beside the sessions]
    #[arg(long, value_name = "DIR")]
    pub api_runs_dir: Option<PathBuf>,
    /// Let a request's workspace-root be this folder or one beneath it. Repeatable
    #[arg(long, value_name = "DIR")]
    pub allow_root: Vec<PathBuf>,
    /// How many run at once
    #[arg(long, value_name = "N", default_value = "32")]
    pub max_concurrent_runs: NonZeroUsize,
    /// How many more may wait
    #[arg(long, value_name = "N", default_value = "256")]
    pub max_queued_runs: usize,
    /// The largest request
    #[arg(long, value_name = "N", default_value = "64")]
    pub max_body_mib: NonZeroU16,
    /// How long runs may go on after Ctrl+C or SIGTERM
    #[arg(long, value_name = "N", default_value = "30")]
    pub grace_seconds: u32,
    /// First have the model part the task from the format of its answer
    #[arg(long, overrides_with = "no_input_wrapper")]
    pub input_wrapper: bool,
    /// The default
    #[arg(long)]
    no_input_wrapper: bool,
    /// At the end have the model put the result in that format
    #[arg(long, overrides_with = "no_output_wrapper")]
    pub output_wrapper: bool,
    /// The default
    #[arg(long)]
    no_output_wrapper: bool,
    #[command(flatten)]
    pub agent: AgentFlags,
}
