//! Uses of `context`, and results of every kind.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use harness_sdk::{Output, Result, bail, context};

static CALLS: AtomicU32 = AtomicU32::new(0);

pub fn run(action: &str, target: &str, value: &str) -> Result<Output> {
    let text = match action {
        "count" => (CALLS.fetch_add(1, Ordering::Relaxed) + 1).to_string(),
        "settings" => context::settings::<serde_json::Value>()?.to_string(),
        "granted" => context::granted().join(" "),
        "get" => context::state(target)?.unwrap_or_else(|| "unset".to_owned()),
        "set" => context::set_state(target, &value).map(|()| "set".to_owned())?,
        "remove" => context::remove_state(target).map(|()| "removed".to_owned())?,
        "keys" => context::state_keys().join(" "),
        // Ends only if a call that sets the key runs at the same time.
        "await" => loop {
            match context::state(target)? {
                Some(value) => break value,
                None => std::thread::sleep(Duration::from_millis(2)),
            }
        },
        "set-late" => {
            std::thread::sleep(Duration::from_millis(200));
            return run("set", target, value);
        }
        "progress" => {
            context::report_progress(value);
            "reported".to_owned()
        }
        "save" => context::save_artifact(target, value.as_bytes())?,
        "part" => return Ok(Output::default().with(target, value)),
        _ => bail!("unknown action {action}"),
    };
    Ok(Output::text(text))
}
