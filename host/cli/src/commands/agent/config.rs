//! `harness config`.

use harness_base::Result;
use harness_config::{Listing, Setting, Settings};
use harness_providers::list_settings;
use serde_json::Value;

use crate::arguments::Inspection;
use crate::terminal;

pub fn config(flags: Inspection) -> Result<()> {
    let (options, format) = flags.options();
    let listing = list_settings(&Settings::load(options)?);
    if format.json {
        return Ok(terminal::json(&listing)?);
    }
    let Listing { file, settings, model, untrusted, notes, .. } = listing;
    terminal::data(&format!("Your settings are in {}", file.display()))?;
    for (title, settings) in [
        ("Settings", settings),
        ("The model in use", model),
        ("Left out until you run `harness trust`", untrusted),
    ] {
        if !settings.is_empty() {
            terminal::data(&format!("\n{title}"))?;
            terminal::table(settings.into_iter().map(row))?;
        }
    }
    notes.iter().for_each(|note| terminal::labelled(terminal::WARNING, "note", note));
    Ok(())
}

/// Formats a setting as a table row. The value comes last, as some are long.
fn row(Setting { key, value, source, .. }: Setting) -> [String; 2] {
    match value {
        Value::Null => [format!("  {key}"), "not set".to_owned()],
        value => [format!("  {key}"), format!("{value}  ({source})")],
    }
}
