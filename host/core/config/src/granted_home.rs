//! What the user is told when a granted folder holds their home folder.

use std::path::Path;

use harness_base::PermissionRequest;
use harness_jail::Mode;

use crate::Settings;

impl Settings {
    /// Returns the notice for a session whose granted folders hold `home`.
    pub fn home_notice(&self, home: &Path) -> String {
        format!(
            "A granted folder holds your home folder, {}. {}",
            home.display(),
            self.home_facts().join(" ")
        )
    }

    /// Returns the question to ask before tools get a folder that holds `home`.
    pub fn home_request(&self, home: &Path) -> PermissionRequest {
        let question = format!("Let tools work in your whole home folder, {}?", home.display());
        PermissionRequest::new(question, self.home_facts().map(str::to_owned).into())
    }

    fn home_facts(&self) -> [&'static str; 2] {
        let dotfiles = match self.jail.mode {
            Mode::Off => {
                "Its dot files and dot folders are hidden from file tools, but with --sandbox off, commands can read and change them."
            }
            _ => {
                "Its dot files and dot folders, such as .ssh and .bashrc, are hidden and protected."
            }
        };
        [
            dotfiles,
            "Everything else in it is open to the model, so a project's own folder is safer.",
        ]
    }
}
