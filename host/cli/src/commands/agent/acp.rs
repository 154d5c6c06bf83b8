//! `harness acp`.

use harness_base::{Error, Result};

use crate::arguments::{AgentFlags, EXPORT_TRACES_LATER};
use crate::interrupt;

pub async fn acp(flags: AgentFlags) -> Result<()> {
    let options = flags.options_without_traces(EXPORT_TRACES_LATER)?;
    if options.folder.is_some() || options.scratch {
        return Err(Error::usage("the editor names each session's folder")
            .with_hint("Leave out --folder and --scratch."));
    }
    harness_acp::serve(options, interrupt::on_signal()?).await
}
