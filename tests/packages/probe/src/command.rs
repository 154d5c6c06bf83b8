//! Makes the probe a WASI command too, for a manifest with `runtime = "command"`.

#![cfg(target_family = "wasm")]
#![allow(unsafe_code, reason = "generated code")]

use std::io;

use serde_json::Value;

struct Command;

impl wasip2::exports::cli::run::Guest for Command {
    fn run() -> Result<(), ()> {
        let arguments: Value = serde_json::from_reader(io::stdin()).map_err(drop)?;
        let [action, target, value] =
            ["action", "target", "value"].map(|name| arguments[name].as_str().unwrap_or_default());
        let said = match action {
            "session.granted" => Ok(harness_sdk::context::granted().join(" ")),
            _ => crate::reach::run(action, target, value),
        };
        let said = said.map_err(|error| eprintln!("{}", error.message()))?;
        io::Write::write_all(&mut io::stdout(), said.as_bytes()).map_err(drop)?;
        io::Write::flush(&mut io::stdout()).map_err(drop)
    }
}

wasip2::cli::command::export!(Command);
