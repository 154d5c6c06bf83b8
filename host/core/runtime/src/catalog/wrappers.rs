//! Connects wrappers to the tools that they use. A wrapper is a tool with `uses` in its manifest, and
//! its calls reach those tools even if the user's list leaves them out.

use std::borrow::Cow;

use harness_config::Settings;

use super::tool::{FORBIDS_WEB, ONLY_WRITES};
use super::{Catalog, Effect, Origin, Tool};

impl Catalog {
    /// Gives each wrapper the effect of the tools that it uses, and withdraws it where they would be.
    pub(super) fn connect_wrappers(&mut self, settings: &Settings) {
        for at in 0..self.tools.len() {
            let names = self.tools[at].rules.uses.iter();
            let used: Vec<_> = names.filter_map(|name| self.find_used(name, settings)).collect();
            let tools = || used.iter().map(|at| &self.tools[*at]);
            let writers = || tools().filter(|tool| !tool.read_only);
            let Some(effect) = writers().chain(tools()).next().map(|tool| tool.effect) else {
                continue;
            };
            let only_writes = writers().count() > 0 && writers().all(|it| it.only_writes);
            let needs_web = settings.forbids_web && tools().all(|it| it.effect == Effect::Fetch);
            let wrapper = &mut self.tools[at];
            wrapper.effect = effect;
            if wrapper.offered && (needs_web || only_writes) {
                wrapper.withdraw(if needs_web { FORBIDS_WEB } else { ONLY_WRITES }.to_owned());
            }
            if wrapper.offered {
                used.into_iter().for_each(|at| self.tools[at].is_wrapped = true);
            }
        }
    }

    /// Finds the tool that takes a wrapper's call of `name`. The error is a message for the wrapper.
    pub(crate) async fn find_for_wrapper(
        &self,
        name: &str,
        settings: &Settings,
    ) -> Result<Cow<'_, Tool>, String> {
        match self.find_used(name, settings).map(|at| &self.tools[at]) {
            Some(Tool { obstacle: Some(obstacle), .. }) => Err(format!("{name} {obstacle}.")),
            Some(tool) => Ok(Cow::Borrowed(tool)),
            None => self.find_current(name, settings).await,
        }
    }

    /// Returns the index of the package's or the agent's tool that `name` stands for in `uses`. Among
    /// namesakes, it is the one that would be offered if the user had named it.
    pub(crate) fn find_used(&self, name: &str, settings: &Settings) -> Option<usize> {
        let preferred = settings.packages.prefer.get(name).map(|package| package.as_str());
        let rank = |(index, tool): (usize, &Tool)| {
            let precedence = match tool.origin {
                Origin::Package(at) => self.packages[at].precedence,
                Origin::Agent => 0,
                Origin::Function(_) | Origin::Mcp(..) => return None,
            };
            let is_preferred = preferred == Some(&tool.package);
            Some((tool.obstacle.is_none(), is_preferred, precedence, index))
        };
        let namesakes = self.tools.iter().enumerate().filter(|(_, tool)| tool.name == name);
        namesakes.filter_map(rank).max().map(|(.., index)| index)
    }
}
