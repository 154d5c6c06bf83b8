//! The `browser` package: read a page after its scripts ran, by headless Chromium.

mod chromium;
mod tab;
mod visit;

use std::time::Duration;

use harness_sdk::{Result, bail, context, tool, untrusted};
use serde::Deserialize;
use url::Url;

use self::chromium::Chromium;
use self::tab::{PATIENCE, Tab};

harness_sdk::package!(browser_fetch);

const NOTES_SHOWN: usize = 3;

#[derive(Deserialize)]
struct Settings {
    program: Option<String>,
    timeout_seconds: u16,
}

/// Read a web page as Markdown after its scripts ran. Slow: use it where web_fetch gets no content.
#[tool]
fn browser_fetch(url: String) -> Result<String> {
    let (url, settings) = (web_url(url.trim())?, context::settings::<Settings>()?);
    let limit = Duration::from_secs(settings.timeout_seconds.into());
    let mut chromium = Chromium::start(settings.program.as_deref(), limit + PATIENCE * 3)?;
    let seen = Tab::open(&mut chromium).and_then(|mut tab| visit::visit(&mut tab, &url, limit));
    let notes = chromium.notes();
    let seen = match (seen, notes.as_slice()) {
        (Ok(seen), _) => seen,
        (Err(error), []) => return Err(error),
        (Err(error), notes) => bail!("{}\n{}", error.message(), about_the_web(notes)),
    };
    // The proxy's refusal of a plain request comes as a page.
    if seen.status == 502 && notes.iter().any(|note| seen.text_start.trim() == note) {
        bail!("{}", seen.text_start.trim());
    }

    let url = Url::parse(&seen.url).unwrap_or(url);
    let page = page::extract(&seen.html, &url);
    let mut remarks = seen.remarks;
    remarks.extend((seen.status >= 400).then(|| format!("The server answered {}.", seen.status)));
    remarks.extend(
        page.obstacle.filter(|it| *it != page::Obstacle::NeedsScript).map(|it| it.to_string()),
    );
    remarks.extend(page.markdown.trim().is_empty().then(|| "The page has no text.".to_owned()));
    remarks.extend(
        (!notes.is_empty()).then(|| format!("Not all of it loaded:\n{}", about_the_web(&notes))),
    );
    let title = page.title.map(|title| format!("Title: {title}\n")).unwrap_or_default();
    let frames: String =
        seen.frames.iter().map(|frame| format!("\nA frame, not read: {frame}")).collect();
    remarks.push(untrusted(&format!("{title}URL: {url}{frames}\n\n{}", page.markdown)));
    Ok(remarks.join("\n"))
}

fn web_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => bail!(
            "{text:?} is not an http or https URL. Give a whole one, such as https://example.com/page."
        ),
    }
}

/// Framed, since the page chose the hosts that they name.
fn about_the_web(notes: &[String]) -> String {
    let more = notes.len().saturating_sub(NOTES_SHOWN);
    let rest = (more > 0).then(|| format!("And {more} more."));
    untrusted(&notes.iter().take(NOTES_SHOWN).cloned().chain(rest).collect::<Vec<_>>().join("\n"))
}
