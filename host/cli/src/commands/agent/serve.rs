//! `harness serve`.

use std::path::Path;
use std::time::Duration;

use harness_base::{Error, Result};
use harness_serve::{Config, KEY_VARIABLE, Server};

use crate::arguments::Serve;
use crate::{interrupt, terminal};

pub async fn serve(flags: Serve) -> Result<()> {
    let key = match &flags.key_file {
        Some(file) => Some(read_key(file)?),
        None => std::env::var_os(KEY_VARIABLE)
            .filter(|key| !key.is_empty())
            .map(|key| key.to_string_lossy().into()),
    };
    let mut options = flags
        .agent
        .options_without_traces("Each run's trace is in its folder beneath --api-runs-dir.")?;
    options
        .private_paths
        .extend(flags.key_file.and_then(|it| it.canonicalize().ok()).filter(|it| it.is_file()));
    let config = Config {
        options,
        host: flags.host,
        port: flags.port,
        runs_dir: flags.api_runs_dir,
        allowed_roots: flags.allow_root,
        max_runs: flags.max_concurrent_runs,
        max_queued: flags.max_queued_runs,
        max_body_mib: flags.max_body_mib.get(),
        grace: Duration::from_secs(flags.grace_seconds.into()),
        input_wrapper: flags.input_wrapper,
        output_wrapper: flags.output_wrapper,
        // The excerpt has no line breaks, so a client cannot forge a line of the log.
        log: Box::new(|line| terminal::note(&terminal::excerpt(line, 2000))),
        key,
    };
    let (server, stop) = (Server::bind(config).await?, interrupt::on_signal()?);
    terminal::note(&format!(
        "Runs are kept in {}. The base URL for clients is:",
        server.runs_dir().display()
    ));
    terminal::data(&server.url()?)?;
    server.serve(stop).await
}

fn read_key(file: &Path) -> Result<String> {
    const MAX_KEY_KIB: u64 = 64;
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::usage(format_args!("--key-file {} cannot be read: {cause}", file.display()))
            .with_hint("Name a file that holds just the key.")
    };
    let text = std::fs::File::open(file)
        .and_then(|it| harness_packaging::document::read_text(it, MAX_KEY_KIB));
    text.map_err(|error| unusable(&error))
}
