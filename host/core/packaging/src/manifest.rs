//! Reads and checks `package.toml`, which says what a package is and what it asks for.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::Path;

use harness_base::Result;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::document::{self, Format};
use crate::python_keys::{PythonTable, is_script};
use crate::{Capabilities, PackageName, Range, Runtime, invalid_file};

pub const MANIFEST_FILE: &str = "package.toml";

const FIX: &str = "Correct it; docs/packages.md describes each key.";
const MEMORY_MIB: RangeInclusive<u32> = 1..=4096;
const TIMEOUT_SECONDS: RangeInclusive<u32> = 1..=3600;

/// The contents of a `package.toml`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(default)]
    pub format: Format,
    pub package: About,
    pub build: Option<Build>,
    pub python: Option<PythonTable>,
    /// These include the interpreter, if the runtime has one.
    #[serde(default)]
    pub dependencies: BTreeMap<PackageName, Range>,
    #[serde(default)]
    pub capabilities: Capabilities,
    #[serde(default)]
    pub settings: BTreeMap<String, Setting>,
    #[serde(default)]
    pub tools: BTreeMap<String, ToolRules>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// The file as it was read, so that what is packed is what was checked and shown.
    #[serde(skip)]
    pub(crate) bytes: Vec<u8>,
}

/// The `[package]` table of a manifest.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct About {
    pub name: PackageName,
    pub version: Version,
    pub description: String,
    /// The host versions that can run it.
    pub harness: Range,
    #[serde(default)]
    pub runtime: Runtime,
    /// The path of the component or the command, relative to the manifest.
    pub component: Option<String>,
    /// The path of the source file that defines the tools, relative to the manifest.
    pub entry: Option<String>,
    /// The supported platforms, such as `linux` or `linux-x86_64`. An empty list means all.
    #[serde(default)]
    pub platforms: Vec<String>,
    pub license: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    /// A shell command, which runs in the package's folder.
    pub command: String,
}

/// A value that the user can give the package.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setting {
    #[serde(rename = "type")]
    pub kind: SettingType,
    #[serde(default)]
    pub description: String,
    pub default: Option<serde_json::Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SettingType {
    String,
    Url,
    Integer,
    Number,
    Boolean,
}

impl Display for SettingType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

impl SettingType {
    /// Checks that `value` has this type. The error describes the expected type.
    pub fn check(self, value: &serde_json::Value) -> Result<(), &'static str> {
        let is_url =
            |text| url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let (fits, expected) = match self {
            Self::String => (value.is_string(), "a string"),
            Self::Url => (value.as_str().is_some_and(is_url), "an http or https URL"),
            Self::Integer => (value.is_i64(), "a whole number"),
            Self::Number => (value.is_number(), "a number"),
            Self::Boolean => (value.is_boolean(), "true or false"),
        };
        if fits { Ok(()) } else { Err(expected) }
    }
}

/// A `[tools.NAME]` table of a manifest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolRules {
    /// Whether the model gets its definition only on demand. By default that holds unless the
    /// package writes files or runs commands, and has no `hosts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_demand: Option<bool>,
    /// Other names that are accepted for its parameters, listed by parameter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aliases: BTreeMap<String, Vec<String>>,
    /// Optional parameters that are accepted, but left out of its definition.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<String>,
    /// Whether a call that is repeated within a turn gets the first one's result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cache: bool,
    /// The only tools that it calls, which makes it a wrapper. It reaches them even if they are not
    /// offered to the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<String>,
    /// The tool is offered only when one of these secrets or settings is set.
    #[serde(default)]
    pub requires_any: Vec<String>,
    /// This and the keys below describe a command's tool.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameters: Option<serde_json::Map<String, serde_json::Value>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opt_in: bool,
}

/// A cheap call with which `harness doctor` tries a secret or a setting.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The secret or setting that the call tries. It is made only if that is set.
    pub of: String,
    /// Other secrets and settings that must be set, and not be false.
    #[serde(default)]
    pub when: Vec<String>,
    /// Secrets and settings that would keep the call from using `of`.
    #[serde(default)]
    pub unless: Vec<String>,
    pub tool: String,
    #[serde(default)]
    pub arguments: serde_json::Map<String, serde_json::Value>,
}

/// The memory and time that one call may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub memory_mib: u32,
    pub timeout_seconds: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_mib: 256, timeout_seconds: 60 }
    }
}

/// Returns whether `path` names a component, rather than a package folder or an archive.
pub fn is_component_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"))
}

/// Returns whether `path` names a file that has no manifest of its own, and so can be granted capabilities.
pub fn takes_grant(path: &Path) -> bool {
    is_component_file(path) || is_script(path)
}

pub(crate) fn name_after_file(path: &Path) -> Result<PackageName> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = stem.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_', "-");
    name.parse().map_err(|cause| {
        invalid_file(path.display(), cause, "The package is named after the file, so rename it.")
    })
}

impl Manifest {
    /// Reads the manifest of a package folder.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST_FILE);
        let bytes = document::read_at_most(&path, document::MAX_CONFIG_MIB)?.ok_or_else(|| {
            let fix = format_args!(
                "Name a folder that holds a {MANIFEST_FILE}; `harness new` makes one."
            );
            invalid_file(path.display(), "there is no such file", fix)
        })?;
        Self::parse(&bytes, path.display())
    }

    pub fn parse(bytes: &[u8], file: impl Display) -> Result<Self> {
        if bytes.len() as u64 > document::MAX_CONFIG_MIB << 20 {
            return Err(invalid_file(
                file,
                format_args!("it has more than {} MiB", document::MAX_CONFIG_MIB),
                FIX,
            ));
        }
        let mut manifest: Self = document::parse_with_lf(bytes, &file, FIX)?;
        manifest.check().map_err(|cause| invalid_file(file, cause, FIX))?;
        if let Some((interpreter, range)) = manifest.package.runtime.interpreter() {
            manifest.dependencies.entry(interpreter).or_insert(range);
        }
        Ok(Self { bytes: bytes.to_vec(), ..manifest })
    }

    /// Creates a manifest for a component that has none. The package is named after the file.
    pub fn for_component(path: &Path, capabilities: &Capabilities) -> Result<Self> {
        let unversioned = Version::new(0, 0, 0);
        Self::for_named_component(&name_after_file(path)?, &unversioned, capabilities, path)
    }

    /// Like [`Self::for_component`], for one whose name and version its registry gives.
    pub fn for_named_component(
        name: &PackageName,
        version: &Version,
        capabilities: &Capabilities,
        path: &Path,
    ) -> Result<Self> {
        let oldest = if capabilities.paths.is_some() { "0.2" } else { "0.1" };
        let text = format!(
            "[package]\nname = \"{name}\"\nversion = \"{version}\"\ndescription = \"A bare component\"\n\
             harness = \">={oldest}\"\ncomponent = \"{name}.wasm\"\n"
        );
        Self::parse((text + &capabilities.to_table()?).as_bytes(), path.display())
    }

    fn check(&self) -> Result<(), String> {
        if self.package.description.contains(char::is_control) {
            return Err("`description` must be one line of plain text".to_owned());
        }
        self.check_runtime()?;
        self.capabilities.check()?;
        // Release 0.1 would choose this version from an index, and then fail to read it.
        let fits_first_release = self.package.harness.contains(&Version::new(0, 1, 0));
        if self.capabilities.paths.is_some() && fits_first_release {
            return Err("`paths` needs harness = \">=0.2\" under [package]".to_owned());
        }
        let limits = [
            ("memory_mib", self.limits.memory_mib, MEMORY_MIB),
            ("timeout_seconds", self.limits.timeout_seconds, TIMEOUT_SECONDS),
        ];
        if let Some((key, value, range)) =
            limits.iter().find(|(_, value, range)| !range.contains(value))
        {
            return Err(format!(
                "`{key}` is {value}, but must be from {} to {}",
                range.start(),
                range.end()
            ));
        }
        for (name, setting) in &self.settings {
            if let Some(Err(expected)) =
                setting.default.as_ref().map(|value| setting.kind.check(value))
            {
                return Err(format!("the default of the setting `{name}` must be {expected}"));
            }
        }
        let declared = |name: &String| {
            self.settings.contains_key(name) || self.capabilities.secrets.contains_key(name)
        };
        for (tool, rules) in &self.tools {
            if let Some(name) = rules.requires_any.iter().find(|name| !declared(name)) {
                return Err(format!(
                    "[tools.{tool}] requires `{name}`, which is no setting or secret of this package"
                ));
            }
            if let Some(name) = rules.uses.iter().find(|name| !self.capabilities.may_call(name)) {
                return Err(format!(
                    "[tools.{tool}] uses `{name}`, which `tools` under [capabilities] does not name"
                ));
            }
        }
        let mut checked = self
            .checks
            .iter()
            .flat_map(|it| [&it.of].into_iter().chain(&it.when).chain(&it.unless));
        match checked.find(|name| !declared(name)) {
            Some(name) => Err(format!(
                "[[checks]] names `{name}`, which is no setting or secret of this package"
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use harness_fs::Access;

    use super::*;

    pub(crate) const MINIMAL: &str = "[package]\nname = 'notes'\nversion = '0.3.1'\n\
        description = 'Keep notes'\nharness = '>=0.1,<2'\ncomponent = 'notes.wasm'\n";

    fn error(text: &str) -> String {
        Manifest::parse(text.as_bytes(), "package.toml").unwrap_err().to_string()
    }

    #[test]
    fn every_documented_key_parses() {
        let text = format!(
            "{MINIMAL}platforms = ['linux']\nlicense = 'MIT'\n\
             [build]\ncommand = 'make'\n[dependencies]\nworkspace = '^0.1'\n\
             [capabilities]\nfiles = 'write'\nmount = 'read'\nhosts = ['api.example.com']\n\
             process = true\ndata = true\ntools = ['read_file']\n\
             secrets.token = {{ env = ['NOTES_TOKEN'], host = 'api.example.com', header = 'Authorization', prefix = 'Bearer ' }}\n\
             [settings]\nserver = {{ type = 'url', description = 'Your own server' }}\n\
             [tools.sync_notes]\nrequires_any = ['token', 'server']\n\
             [limits]\nmemory_mib = 128\n"
        );
        let manifest = Manifest::parse(text.as_bytes(), "package.toml").unwrap();
        assert_eq!(manifest.capabilities.files, Some(Access::Write));
        assert_eq!(manifest.capabilities.in_words().len(), 7);
        assert_eq!(manifest.limits, Limits { memory_mib: 128, timeout_seconds: 60 });
    }

    #[test]
    fn it_parses_as_windows_saves_it() {
        let text = format!("\u{FEFF}{}", MINIMAL.replace('\n', "\r\n"));
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(
                Manifest::parse(bytes, "package.toml").unwrap().package.description,
                "Keep notes"
            );
        }
    }

    #[test]
    fn each_fault_is_named() {
        let with = |more: &str| format!("{MINIMAL}{more}");
        let cases = [
            (with("[capabilites]"), "package.toml, line 7: unknown field `capabilites`"),
            (with("[capabilites]"), "Did you mean `capabilities`?"),
            (with("[capabilities]\nfiles = 'wirte'"), "Did you mean `write`?"),
            (with("[capabilities]\nhosts = [\"a\\nb\"]"), "must be one word"),
            (with("[limits]\nmemory_mib = 0"), "`memory_mib` is 0, but must be from 1 to 4096"),
            (with("[tools.sync]\nrequires_any = ['key']"), "no setting or secret"),
            (with("[tools.sync]\nuses = ['grep']"), "uses `grep`, which `tools` under"),
            (with("[[checks]]\nof = 'key'\ntool = 'sync'"), "[[checks]] names `key`"),
            (with("[settings]\nn = { type = 'integer', default = 'x' }"), "must be a whole number"),
            (MINIMAL.replace("'notes'", "'../notes'"), "is not a package name"),
            (MINIMAL.replace(">=0.1,<2", "newest"), "is not a range of versions"),
            (MINIMAL.replace("version = '0.3.1'\n", ""), "missing field `version`"),
            (format!("format = 2\nnew_key = 1\n{MINIMAL}"), "Upgrade harness."),
        ];
        for (text, expected) in cases {
            assert!(error(&text).contains(expected), "{}", error(&text));
        }
    }

    #[test]
    fn fuzz_a_manifest_or_an_index_is_read_or_its_file_is_named() {
        let manifest = include_str!("../../../../packages/web/package.toml");
        let index =
            include_str!("../../../../tests/fixtures/release-0.1/project/registry/index.toml");
        harness_fuzz::fuzz_bytes(1000, &[manifest, index], |bytes| {
            let errors = [
                Manifest::parse(bytes, "FILE").err(),
                crate::index::Index::parse(bytes, "FILE", "").err(),
            ];
            assert!(errors.iter().flatten().all(|error| error.to_string().contains("FILE")));
        });
    }
}
