//! Shows a server's command line or URL, and works out from it what the server needs in its jail.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;

use super::{McpServer, mask};

/// A longer path in a URL may be a key, and is not shown.
const MAX_SHOWN_PATH: usize = 16;

/// The commands that download a package and run it.
const PACKAGE_RUNNERS: [&[&str]; 8] = [
    &["npx"],
    &["bunx"],
    &["pnpx"],
    &["uvx"],
    &["pnpm", "dlx"],
    &["yarn", "dlx"],
    &["pipx", "run"],
    &["uv", "tool", "run"],
];

impl McpServer {
    /// Whether the command downloads the server before it runs it, as `npx` does.
    pub fn downloads_itself(&self) -> bool {
        let program = self.command.iter().filter_map(|it| it.rsplit('/').next());
        let words: Vec<_> = program.chain(self.args.iter().map(String::as_str)).collect();
        PACKAGE_RUNNERS.iter().any(|runner| words.starts_with(runner))
    }

    /// Whether the command line has a relative path to something in `folder`.
    pub fn names_a_path_in(&self, folder: &Path) -> bool {
        let script = self.command.iter().filter(|it| it.contains('/'));
        let values = self.args.iter().map(|it| it.split_once('=').map_or(it.as_str(), |it| it.1));
        let mut words = script.map(String::as_str).chain(values);
        words.any(|it| !it.is_empty() && Path::new(it).is_relative() && folder.join(it).exists())
    }

    /// Returns the URL or the command line, with what may be a key masked.
    pub fn masked_target(&self) -> String {
        let masked = mask::servers(json!({"it": {"url": self.url, "args": self.args}}));
        let is_plain = |url: Url| {
            url.path().len() <= MAX_SHOWN_PATH
                && url.query().is_none()
                && !url.authority().contains('@')
        };
        let mut target = match &self.url {
            Some(url) if url.starts_with("${") || Url::parse(url).is_ok_and(is_plain) => {
                url.clone()
            }
            Some(_) => masked["it"]["url"].as_str().unwrap_or_default().to_owned(),
            None => {
                let args = mask::masked("args", &masked["it"]["args"]);
                let args = args.as_array().into_iter().flatten().filter_map(Value::as_str);
                self.command.as_deref().into_iter().chain(args).collect::<Vec<_>>().join(" ")
            }
        };
        harness_secrets::known().mask_text(&mut target);
        target
    }
}
