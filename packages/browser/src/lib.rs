//! The `browser` package: read a page after its scripts ran, by headless Chromium.

mod chromium;
mod console;
mod screenshot;
mod tab;
mod visit;

use std::time::Duration;

use harness_sdk::{Output, Result, bail, context, tool, untrusted};
use serde::Deserialize;
use url::{Host, Url};

use self::chromium::Chromium;
use self::tab::{PATIENCE, Tab};
use self::visit::Seen;

harness_sdk::package!(browser_fetch);

const NOTES_SHOWN: usize = 3;
/// A part of this type tells the host which pages a result comes from. No model sees it.
const SOURCES: &str = "application/vnd.harness.sources+json";

#[derive(Deserialize)]
struct Settings {
    program: Option<String>,
    timeout_seconds: u16,
}

/// Read a web page as Markdown after its scripts ran. It reaches this session's servers on localhost,
/// so it can check a page that you built. Slow: for other pages, try web_fetch first.
#[tool]
fn browser_fetch(
    url: String,
    /// Also get a picture of the page.
    screenshot: Option<bool>,
    /// List console errors and failed requests. Default: on localhost, or with a screenshot.
    console: Option<bool>,
    full_page: Option<bool>,
) -> Result<Output> {
    let (url, settings) = (web_url(url.trim())?, context::settings::<Settings>()?);
    let wants_screenshot = screenshot == Some(true);
    let wants_console = console.unwrap_or(wants_screenshot || is_loopback(&url));
    let limit = Duration::from_secs(settings.timeout_seconds.into());
    let loads_images = wants_screenshot || wants_console;
    let mut chromium =
        Chromium::start(settings.program.as_deref(), loads_images, limit + PATIENCE * 4)?;
    let visited = Tab::open(&mut chromium).and_then(|mut tab| {
        if wants_screenshot {
            screenshot::size_window(&mut tab)?;
        }
        if wants_console {
            tab.watch_console()?;
        }
        let seen = visit::visit(&mut tab, &url, limit)?;
        let console = wants_console.then(|| format!("\n{}", tab.console.report()));
        Ok((seen, console, wants_screenshot.then(|| screenshot::take(&mut tab))))
    });
    let notes = chromium.notes();
    let (seen, console, screenshot) = match (visited, notes.as_slice()) {
        (Ok(visited), _) => visited,
        (Err(error), []) => return Err(error),
        (Err(error), notes) => bail!("{}\n{}", error.message(), about_the_web(notes)),
    };
    // The proxy's refusal of a plain request comes as a page.
    if seen.status == 502 && notes.iter().any(|note| seen.text_start.trim() == note) {
        bail!("{}", seen.text_start.trim());
    }
    let sources = serde_json::json!([url.as_str(), seen.url]).to_string();
    let text = describe(seen, url, full_page == Some(true), &notes) + &console.unwrap_or_default();
    let output = match screenshot {
        None => Output::text(text),
        Some(Ok(it)) => {
            Output::text(format!("{}\n{text}", it.caption)).with(it.media_type, it.bytes)
        }
        Some(Err(error)) => Output::text(format!("No screenshot: {}\n{text}", error.message())),
    };
    Ok(output.with(SOURCES, sources))
}

/// Puts what there is to say about the page before its content. `notes` are the proxy's.
fn describe(seen: Seen, url: Url, full_page: bool, notes: &[String]) -> String {
    let url = Url::parse(&seen.url).unwrap_or(url);
    let page = page::extract(&seen.html, &url);
    let view = page.view(full_page, url.fragment());
    let text = view.section.clone().map_or(view.text, |section| &view.text[section]);
    let mut remarks = seen.remarks;
    remarks.extend((seen.status >= 400).then(|| format!("The server answered {}.", seen.status)));
    remarks.extend(
        page.obstacle.filter(|it| *it != page::Obstacle::NeedsScript).map(|it| it.to_string()),
    );
    remarks.extend(text.trim().is_empty().then(|| "The page has no text.".to_owned()));
    remarks.extend(
        (!notes.is_empty()).then(|| format!("Not all of it loaded:\n{}", about_the_web(notes))),
    );
    let title = page.title.as_ref().map(|title| format!("Title: {title}\n")).unwrap_or_default();
    let frames: String =
        seen.frames.iter().map(|frame| format!("\nA frame, not read: {frame}")).collect();
    remarks.push(untrusted(&format!("{title}URL: {url}{frames}\n\n{text}")));
    remarks.extend(
        (text.len() < view.text.len())
            .then(|| "[Only the section that the URL's fragment leads to.]".to_owned()),
    );
    remarks.extend(view.remarks());
    remarks.join("\n")
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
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
