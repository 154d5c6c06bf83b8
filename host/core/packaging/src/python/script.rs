//! Makes a package of one Python file. Its manifest is a comment block, in the format of PEP 723.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_fs::{Digest, Hasher};
use semver::Version;
use serde::Deserialize;
use toml::Table;

use super::{Requirement, Vendor, is_script, normalized, vendor};
use crate::manifest::name_after_file;
use crate::{
    Capabilities, Check, Limits, Manifest, PackageName, Range, Setting, SourceTree, ToolRules,
    document, invalid_file,
};

const MAX_MIB: u64 = 8;
const BLOCK_START: &str = "# /// script";
const BLOCK_END: &str = "# ///";
const FIX: &str = "The block has `dependencies`, and then the manifest's tables as in [tool.harness.capabilities].";

/// A Python file as it was read once, so that what is trusted is what is packed.
#[derive(Debug, Clone)]
pub struct Script {
    pub path: PathBuf,
    /// This covers the source and the hashes of its dependencies.
    pub digest: Digest,
    source: Vec<u8>,
    lock: Option<Vec<u8>>,
}

/// The comment block. It is parsed into these types only so that an error has its line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[expect(dead_code, reason = "the fields are checked, and then copied as they were written")]
struct Block {
    requires_python: Option<String>,
    dependencies: Option<Vec<Requirement>>,
    tool: Option<ToolTables>,
}

/// The tables of other programs, such as `[tool.uv]`, are ignored.
#[derive(Deserialize)]
struct ToolTables {
    harness: Option<HarnessTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "as above")]
struct HarnessTable {
    name: Option<PackageName>,
    version: Option<Version>,
    description: Option<String>,
    license: Option<String>,
    dependencies: Option<BTreeMap<PackageName, Range>>,
    capabilities: Option<Capabilities>,
    settings: Option<BTreeMap<String, Setting>>,
    tools: Option<BTreeMap<String, ToolRules>>,
    limits: Option<Limits>,
    checks: Option<Vec<Check>>,
}

impl Script {
    pub fn read(path: &Path) -> Result<Self> {
        let missing =
            || invalid_file(path.display(), "there is no such file", "Name one that exists.");
        let source = normalized(document::read_at_most(path, MAX_MIB)?.ok_or_else(missing)?);
        let lock = document::read_at_most(&vendor::lock_of_script(path), document::MAX_CONFIG_MIB)?;
        let mut hasher = Hasher::default();
        hasher.update(Digest::of(&source));
        hasher.update(lock.as_deref().unwrap_or_default());
        Ok(Self { path: path.to_owned(), digest: hasher.finish(), source, lock })
    }

    /// Reads the Python files in `folder`, by name. Those that start with `_` or `.` are not tools,
    /// and neither are pytest's.
    pub fn read_all(folder: &Path) -> Vec<Result<Self>> {
        let is_tool = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            is_script(path) && !name.starts_with(['_', '.']) && name != "conftest.py"
        };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(is_tool).collect();
        paths.sort();
        let is_test_of_another = |path: &Path| {
            let tested = path.file_name().and_then(|name| name.to_str()?.strip_prefix("test_"));
            tested.is_some_and(|name| paths.contains(&folder.join(name)))
        };
        paths.iter().filter(|path| !is_test_of_another(path)).map(|it| Self::read(it)).collect()
    }

    /// Lists the files whose change would change the script at `path`. They need not exist.
    pub fn inputs(path: &Path) -> [PathBuf; 2] {
        [path.to_owned(), vendor::lock_of_script(path)]
    }

    /// Returns the manifest, whose capabilities are those of the comment block and of `grant`.
    pub fn manifest(&self, grant: &Capabilities) -> Result<Manifest> {
        let file = self.path.display();
        let block = self.comment_block()?;
        let checked: Block = document::parse(block.as_bytes(), &file, FIX)?;
        let mut block: Table = document::parse(block.as_bytes(), &file, FIX)?;
        let ours = block.get("tool").and_then(|tool| tool.get("harness")?.as_table());
        let mut tables = ours.cloned().unwrap_or_default();

        let name = tables
            .remove("name")
            .map_or_else(|| name_after_file(&self.path).map(|name| name.to_string().into()), Ok)?;
        let entry = self.file_name();
        let mut about = toml::toml! {
            name = name
            version = "0.0.0"
            description = "A Python file"
            harness = ">=0.2"
            runtime = "python"
            entry = entry
        };
        for key in ["version", "description", "license"] {
            about.extend(tables.remove_entry(key));
        }
        let declared = checked.tool.and_then(|it| it.harness?.capabilities).unwrap_or_default();
        tables.remove("capabilities");
        let mut text = document::to_text(&BTreeMap::from([("package", about)]))?;
        if let Some(dependencies) = block.remove("dependencies") {
            tables.insert("python".into(), toml::toml! { dependencies = dependencies }.into());
        }
        text += &document::to_text(&tables)?;
        text += &declared.with(grant).to_table()?;
        Manifest::parse(text.as_bytes(), file)
    }

    pub fn vendor(&self, manifest: &Manifest) -> Vendor {
        let text = document::decode_lossy(&self.source);
        Vendor::new(
            vendor::lock_of_script(&self.path),
            self.lock.clone(),
            manifest,
            &self.path,
            text,
        )
    }

    /// Returns the file with its vendored dependencies.
    pub fn source_tree(&self, manifest: &Manifest) -> Result<SourceTree> {
        let mut files = self.vendor(manifest).unpack()?;
        files.insert(self.file_name(), self.source.clone());
        Ok(SourceTree(files))
    }

    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().display().to_string()
    }

    /// Returns the TOML of the block, after as many empty lines as keep each line's number.
    fn comment_block(&self) -> Result<String> {
        let text = document::decode_lossy(&self.source);
        let lines: Vec<_> = text.lines().map(str::trim_end).collect();
        let refuse = |at: usize, cause: &str, fix: &str| {
            Err(invalid_file(format_args!("{}, line {}", self.path.display(), at + 1), cause, fix))
        };
        let Some(start) = lines.iter().position(|line| *line == BLOCK_START) else {
            let is_near_miss = |line: &&str| {
                let words = line.strip_prefix('#').unwrap_or_default().replace(' ', "");
                ["///harness", "///script", "[capabilities]"].contains(&words.as_str())
                    || words.starts_with("[tool.harness")
            };
            return lines.iter().position(is_near_miss).map_or(Ok(String::new()), |at| {
                let fix =
                    format!("Put it between the lines `{BLOCK_START}` and `{BLOCK_END}`. {FIX}");
                refuse(at, "this comment would not be read", &fix)
            });
        };
        let mut toml = "\n".repeat(start + 1);
        for line in &lines[start + 1..] {
            match line.strip_prefix('#') {
                _ if *line == BLOCK_END => return Ok(toml),
                Some(content) => toml.extend([content.strip_prefix(' ').unwrap_or(content), "\n"]),
                None => break,
            }
        }
        let fix = format!("Start each of its lines with `#`, and end it with `{BLOCK_END}`.");
        refuse(start, "the comment block that starts here does not end", &fix)
    }
}
