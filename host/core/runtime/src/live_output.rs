//! Shows what a command prints while it runs.
//!
//! The output is on disk already. Only its end is read, a few times a second, so neither the cost nor
//! the memory depends on how fast the command prints.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use harness_base::CallId;
use harness_jail::Process;
use harness_session::Session;

const INTERVAL: Duration = Duration::from_millis(100);
const SHOWN_BYTES: u64 = 4 << 10;

/// Reports the output of the process that `latest` returns, whenever there is more of it.
pub(crate) async fn report(
    session: &Session,
    call: &CallId,
    latest: impl Fn() -> Option<Arc<Process>>,
) -> Infallible {
    let mut reported = None;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let Some(process) = latest() else { continue };
        let position = (process.id().to_owned(), process.status().output_bytes);
        if reported.replace(position.clone()) != Some(position) {
            let (tail, _) = readable_tail(&process, SHOWN_BYTES);
            session.report_output(call.agent.as_deref(), call.id.clone(), tail);
        }
    }
}

/// Returns the end of a process's output as a terminal would leave it, with secrets masked. Also
/// returns whether there was more before it.
pub(crate) fn readable_tail(process: &Process, max_bytes: u64) -> (String, bool) {
    // A secret that starts before the cut could not be masked, so that margin is read too.
    const MARGIN_BYTES: u64 = 4 << 10;

    let wanted = max_bytes + MARGIN_BYTES;
    let start = process.status().output_bytes.saturating_sub(wanted);
    let (start, bytes) = process.read(start, wanted).unwrap_or_default();
    let masked = harness_secrets::known().mask(&bytes).into_owned();
    let cut = if start > 0 { masked.len().min(MARGIN_BYTES as usize) } else { 0 };
    let text = String::from_utf8_lossy(&masked[cut..]);
    let whole_lines = text.split_once('\n').filter(|(_, rest)| start > 0 && !rest.is_empty());
    (readable(whole_lines.map_or(&text, |(_, rest)| rest)), start > 0)
}

/// Drops escape codes, and what a carriage return has drawn over.
fn readable(text: &str) -> String {
    let last_drawn = |line: &str| {
        let last = line.rsplit('\r').find(|it| !it.is_empty()).unwrap_or_default();
        anstream::adapter::strip_str(last).to_string()
    };
    text.split('\n').map(last_drawn).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    #[test]
    fn colours_and_progress_bars_leave_their_last_text() {
        assert_eq!(
            super::readable("\x1b[31mred\x1b[0m\r\n10%\r99%\r\x1b]0;t\x07end\n"),
            "red\nend\n"
        );
    }
}
