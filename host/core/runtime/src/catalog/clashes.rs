//! Decides between tools that have the same name.

use std::collections::HashMap;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_manager::tool_clash;

use super::{Catalog, LoadedPackage, Origin, Tool};

impl Catalog {
    /// Applies `[prefer]`, and then lets drop-in files replace other packages' tools.
    pub(super) fn choose_among_namesakes(&mut self, settings: &Settings) {
        for (name, chosen) in &settings.packages.prefer {
            let is_chosen = |tool: &Tool| tool.package == chosen.as_str();
            let namesakes = self.tools.iter_mut().filter(|tool| tool.offered && tool.name == *name);
            let namesakes: Vec<_> = namesakes.collect();
            if namesakes.iter().any(|tool| is_chosen(tool)) {
                for tool in namesakes.into_iter().filter(|tool| !is_chosen(tool)) {
                    tool.withdraw(format!("gives way to that of {chosen}, by [prefer]"));
                }
            }
        }
        let package_of = |tool: &Tool| match tool.origin {
            Origin::Package(at) if tool.offered => self.packages.get(at),
            _ => None,
        };
        let mut drop_ins: Vec<_> =
            self.tools.iter().filter_map(|it| Some((it.name.clone(), package_of(it)?))).collect();
        drop_ins.retain(|(_, package)| package.is_drop_in());
        drop_ins.sort_by_key(|(_, package)| package.precedence);
        let winners: HashMap<_, &LoadedPackage> = drop_ins.into_iter().collect();
        for tool in &mut self.tools {
            let (Some(own), Some(winner)) = (package_of(tool), winners.get(&tool.name)) else {
                continue;
            };
            let (name, file) = (tool.name.clone(), winner.path().unwrap_or("".as_ref()));
            if settings
                .options
                .functions
                .iter()
                .any(|it| harness_tool::describe_function(it).0.name == name)
            {
                tool.withdraw("gives way to the program's own function".to_owned());
            } else if own.precedence < winner.precedence {
                tool.withdraw(format!("gives way to that of {}", file.display()));
                // A project's file is meant to replace the user's, so that goes without a word.
                if !own.is_drop_in() || own.path().and_then(|it| it.parent()) == file.parent() {
                    self.notices.push(format!(
                        "{} replaces the tool {name} of {}.",
                        file.display(),
                        own.name()
                    ));
                }
            }
        }
    }

    /// Fails if two offered tools still have the same name.
    pub(super) fn check_names(&self) -> Result<()> {
        let mut packages = HashMap::new();
        let mut clashes = Vec::new();
        for Tool { name, package, .. } in self.tools.iter().filter(|tool| tool.offered) {
            clashes.extend(
                packages.insert(name, package).map(|other| tool_clash(name, other, package)),
            );
        }
        // The first clash is the error, and the others follow its hint.
        clashes.into_iter().reduce(Error::with_hint).map_or(Ok(()), Err)
    }
}

impl Tool {
    pub(super) fn withdraw(&mut self, note: String) {
        self.offered = false;
        self.note = Some(note);
    }
}
