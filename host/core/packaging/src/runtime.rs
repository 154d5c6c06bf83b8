//! The ways in which a package's code can run, and the keys of a manifest that depend on them.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::archive::is_plain_relative;
use crate::python_keys::{is_script, tidy};
use crate::{Manifest, PackageName, Range, ToolInfo, ToolRules};

/// The `runtime` key of a manifest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Runtime {
    /// A component that exports its tools.
    #[default]
    Component,
    /// A WASI command, which is run once for each call. Its manifest describes its tools.
    Command,
    /// Python source, which runs on an interpreter that is a package of its own.
    Python,
}

impl Runtime {
    /// Returns the package that runs this one's source, and the versions of it that will do. Lock
    /// files hold both, so they must never change.
    pub fn interpreter(self) -> Option<(PackageName, Range)> {
        let (name, range) = match self {
            Self::Component | Self::Command => return None,
            Self::Python => ("python-runtime", ">=0.2"),
        };
        name.parse().ok().zip(range.parse().ok())
    }
}

impl Manifest {
    /// Returns the path of the component or of the first source file, relative to the manifest.
    pub fn main_file(&self) -> &str {
        self.package.component.as_ref().or(self.package.entry.as_ref()).map_or("", String::as_str)
    }

    /// Returns the tools of a command.
    pub fn described_tools(&self) -> Vec<ToolInfo> {
        let describe = |(name, rules): (&String, &ToolRules)| {
            let none = json!({"type": "object", "properties": {}, "additionalProperties": false});
            let hints = [("read-only", rules.read_only), ("opt-in", rules.opt_in)];
            ToolInfo {
                name: name.clone(),
                description: rules.description.as_deref().unwrap_or_default().trim().to_owned(),
                parameters: rules.parameters.clone().map_or(none, Into::into).into(),
                hints: hints.iter().filter(|(_, is_on)| *is_on).map(|it| it.0.into()).collect(),
            }
        };
        self.tools.iter().map(describe).collect()
    }

    pub(crate) fn check_runtime(&self) -> Result<(), String> {
        let about = &self.package;
        match (about.runtime, &about.component, &about.entry) {
            (_, Some(_), Some(_)) => Err("it has both `component` and `entry`".to_owned()),
            (Runtime::Python, _, None) => {
                Err("runtime = \"python\" needs an `entry`, such as \"tools.py\"".to_owned())
            }
            (Runtime::Python, _, Some(entry)) => self.check_python(entry),
            (_, None, None) => Err("missing field `component`".to_owned()),
            (Runtime::Component, _, Some(_)) => {
                Err("`entry` needs runtime = \"python\" beside it".to_owned())
            }
            _ if self.python.is_some() => Err("[python] needs runtime = \"python\"".to_owned()),
            _ => Ok(()),
        }?;
        self.check_descriptions()
    }

    fn check_python(&self, entry: &str) -> Result<(), String> {
        if !is_script(entry.as_ref()) {
            return Err(format!("`entry` must name a .py file, and not {entry:?}"));
        }
        let included = self.python.iter().flat_map(|it| &it.include).map(String::as_str);
        match included.chain([entry]).find(|path| !is_plain_relative(tidy(path))) {
            Some(path) => Err(format!("{path:?} is not a plain path inside the package's folder")),
            None => Ok(()),
        }
    }

    fn check_descriptions(&self) -> Result<(), String> {
        let is_command = self.package.runtime == Runtime::Command;
        if is_command && self.tools.is_empty() {
            return Err("a command needs a [tools.NAME], with a `description`".to_owned());
        }
        for (name, ToolRules { description, parameters, read_only, opt_in, .. }) in &self.tools {
            let kind = parameters.as_ref().map(|schema| schema.get("type"));
            let cause = if !is_command {
                (description.is_some() || parameters.is_some() || *read_only || *opt_in).then_some(
                    "describes the tool, which is only for runtime = \"command\": any other says that in its code",
                )
            } else if description.as_ref().is_none_or(|text| text.trim().is_empty()) {
                Some("needs a `description`: it tells the model what the tool does")
            } else {
                kind.is_some_and(|kind| kind.is_none_or(|it| it != "object")).then_some(
                    "needs `parameters` with type = \"object\", and each under `properties`",
                )
            };
            cause.map_or(Ok(()), |cause| Err(format!("[tools.{name}] {cause}")))?;
        }
        Ok(())
    }
}
