//! The offer of `harness setup` to import from microharness.

use harness_base::Result;
use harness_config::Settings;
use harness_providers::MicroharnessImport;

use crate::questions::{answer, is_terminal, is_yes};
use crate::terminal;

/// What came of the offer.
pub enum Offer {
    Imported,
    /// Nothing was imported. A script that knows nothing of the offer has answered it with the line that
    /// it meant for the next question.
    NotImported {
        next_answer: Option<String>,
    },
}

/// Shows what an import would add, and asks whether to do it. If it would add nothing, asks nothing.
pub fn offer_import(settings: &Settings) -> Result<Offer> {
    let nothing = Offer::NotImported { next_answer: None };
    let import = match MicroharnessImport::find(settings, &std::env::current_dir()?) {
        Ok(import) => import,
        Err(error) => {
            terminal::warning(&error.context("nothing is imported from microharness").to_string());
            return Ok(nothing);
        }
    };
    let additions = import.additions();
    if additions.is_empty() {
        return Ok(nothing);
    }
    let sources: Vec<_> = import.sources.iter().map(|it| it.display().to_string()).collect();
    let heading = format!(
        "These can be imported from {}. Settings go into {}.",
        sources.join(" and "),
        settings.home.config_file().display()
    );
    for (heading, lines) in [(heading.as_str(), &additions), ("Left out:", &import.left_out)] {
        if !lines.is_empty() {
            terminal::note(heading);
            lines.iter().for_each(|line| terminal::note(&format!("  {}", line.replace('\n', " "))));
        }
    }

    let typed = answer("Import them from microharness? [y/N] ")?;
    if is_yes(typed.clone()) {
        import.apply()?;
        terminal::note("Imported.");
        return Ok(Offer::Imported);
    }
    let is_no = |typed: &String| ["n", "no"].contains(&typed.to_lowercase().as_str());
    Ok(Offer::NotImported { next_answer: typed.filter(|it| !is_terminal() && !is_no(it)) })
}
