//! The tools and images that requests to a model go without, because its server refused them.

use harness_tool::ToolSpec;

use crate::images::Image;

const REFUSED_TOOLS: &str = include_str!("../prompts/refused-tools.md");

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Item {
    Tool(String),
    /// The image with this [`Image::id`].
    Image(u64),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct LeftOut(pub(crate) Vec<Item>);

impl LeftOut {
    pub(crate) fn tools(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|item| match item {
            Item::Tool(name) => Some(name.as_str()),
            Item::Image(_) => None,
        })
    }

    pub(crate) fn has_tool(&self, tool: &ToolSpec) -> bool {
        self.tools().any(|name| name == tool.name)
    }

    pub(crate) fn has_image(&self, image: &Image<'_>) -> bool {
        !self.0.is_empty() && self.0.contains(&Item::Image(image.id()))
    }

    /// Returns the tools that are sent, in the order by which a server counts them.
    pub(crate) fn kept<'a>(&self, tools: &'a [ToolSpec]) -> impl Iterator<Item = &'a ToolSpec> {
        tools.iter().filter(|tool| !self.has_tool(tool))
    }

    /// Returns the system prompt, with a line about those of `tools` that are left out.
    pub(crate) fn explained_in(&self, system: &str, tools: &[ToolSpec]) -> String {
        let refused = tools.iter().filter(|tool| self.has_tool(tool));
        let names: Vec<_> = refused.map(|tool| tool.name.as_str()).collect();
        if names.is_empty() {
            return system.to_owned();
        }
        format!("{system}\n\n{}", REFUSED_TOOLS.replace("{tools}", &names.join(", ")))
    }
}
