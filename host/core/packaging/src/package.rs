//! A package's description: its manifest, and what was read from its component when it was packed.

use std::collections::BTreeSet;
use std::sync::Arc;

use harness_base::Result;
use harness_fs::Digest;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::document::Format;
use crate::{MANIFEST_FILE, Manifest, Skill, ToolRules, invalid_file};

pub(crate) const CONTENTS_FILE: &str = "contents.json";
pub(crate) const COMPONENT_FILE: &str = "component.wasm";

const MAX_TOOL_NAME: usize = 128;

/// Everything that is known about a package without loading its component.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Package {
    /// The sha256 of the archive.
    pub digest: Digest,
    pub manifest: Manifest,
    pub contents: Contents,
}

/// A package's tools and skills. They are stored in the archive as `contents.json`, so that a task
/// can start without compiling or running anything.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contents {
    pub format: Format,
    /// The version of `harness:tools` that the component was built against.
    pub interface: Version,
    /// The digest of the package's [`Code`](crate::Code).
    pub component_sha256: Digest,
    pub tools: Vec<ToolInfo>,
    /// The exports of a bare component that cannot be tools, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<Skill>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolInfo {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Arc<serde_json::Value>,
    pub hints: Vec<String>,
}

impl ToolInfo {
    pub fn is_read_only(&self) -> bool {
        self.hints.iter().any(|hint| hint == "read-only")
    }

    pub fn is_opt_in(&self) -> bool {
        self.hints.iter().any(|hint| hint == "opt-in")
    }

    /// Checks that the manifest's rules for this tool fit it. The error follows the table's name.
    fn check_rules(&self, rules: &ToolRules) -> Result<(), String> {
        let is_parameter = |name: &&String| self.parameters["properties"].get(name).is_some();
        let required = self.parameters["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut aliases = BTreeSet::new();
        let is_taken = |name: &&String| is_parameter(name) || !aliases.insert((*name).clone());
        let mut named = rules.aliases.keys().chain(&rules.unlisted);
        if let Some(name) = named.find(|name| !is_parameter(name)) {
            Err(format!("names `{name}`, which is no parameter of that tool"))
        } else if let Some(name) = rules.aliases.values().flatten().find(is_taken) {
            Err(format!("has the alias `{name}`, which already names a parameter"))
        } else if let Some(name) =
            rules.unlisted.iter().find(|it| required.iter().any(|r| r == *it))
        {
            Err(format!("has `{name}` as unlisted, but that parameter is required"))
        } else if rules.cache && !self.is_read_only() {
            Err("has `cache`, which only a read-only tool may have".to_owned())
        } else {
            Ok(())
        }
    }
}

impl Package {
    /// Parses and checks a description. `place` names the archive or folder that the two files came
    /// from.
    pub(crate) fn parse(
        digest: Digest,
        manifest: &[u8],
        contents: &[u8],
        place: &str,
    ) -> Result<Self> {
        let manifest = Manifest::parse(manifest, format_args!("{place}/{MANIFEST_FILE}"))?;
        let contents: Contents = serde_json::from_slice(contents).map_err(|error| {
            let fix = "Upgrade harness, or pack the package again with `harness build`.";
            invalid_file(format_args!("{place}/{CONTENTS_FILE}"), error, fix)
        })?;
        let package = Self { digest, manifest, contents };
        package.check_tools().and(package.check_skills()).map_err(|cause| {
            invalid_file(place, cause, "Correct the package and build it again.")
        })?;
        Ok(package)
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.contents.tools.iter().map(|tool| tool.name.clone()).collect()
    }

    pub(crate) fn skill_names(&self) -> Vec<String> {
        self.contents.skills.iter().map(|skill| skill.name.clone()).collect()
    }

    fn check_skills(&self) -> Result<(), String> {
        match self.contents.skills.iter().find(|skill| !skill.is_plain()) {
            Some(Skill { name, .. }) => {
                Err(format!("the skill {name:?} is not described in plain text"))
            }
            None => Ok(()),
        }
    }

    fn check_tools(&self) -> Result<(), String> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        let mut names = BTreeSet::new();
        for tool @ ToolInfo { name, parameters, .. } in &self.contents.tools {
            if !(1..=MAX_TOOL_NAME).contains(&name.len()) || !name.bytes().all(allowed) {
                return Err(format!(
                    "the tool name {name:?} must be 1 to {MAX_TOOL_NAME} of letters, digits, `_`, `-` and `.`"
                ));
            }
            if !names.insert(name) {
                return Err(format!("it has two tools named `{name}`"));
            }
            if !parameters.is_object() {
                return Err(format!("the parameters of `{name}` are not a JSON Schema object"));
            }
            if let Some(rules) = self.manifest.tools.get(name) {
                tool.check_rules(rules).map_err(|cause| format!("[tools.{name}] {cause}"))?;
            }
        }
        let is_read_only =
            |name: &str| self.contents.tools.iter().any(|it| it.name == name && it.is_read_only());
        if let Some(check) = self.manifest.checks.iter().find(|it| !is_read_only(&it.tool)) {
            return Err(format!(
                "[[checks]] calls `{}`, but the component has no such read-only tool",
                check.tool
            ));
        }
        match self.manifest.tools.keys().find(|name| !names.contains(name)) {
            Some(name) => Err(format!(
                "{MANIFEST_FILE} has [tools.{name}], but the component has no such tool"
            )),
            None => Ok(()),
        }
    }
}
