//! Works out from a server's command line what it will need in its jail.

use std::path::Path;

use crate::McpServer;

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
}
