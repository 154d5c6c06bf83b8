//! Packs a package that is ready to run into an archive. Its code runs only in the sandbox, with no
//! rights, to list its tools.

use std::fmt::Display;
use std::path::Path;

use harness_base::{Error, Result, shell_word};
use harness_packaging::document::Format;
use harness_packaging::python::{self, Script};
use harness_packaging::{
    Archive, Capabilities, Code, Contents, LockedPackage, MANIFEST_FILE, Manifest, Runtime,
    SourceTree, ToolInfo, invalid_file, is_component_file, read_bytes, takes_grant,
};
use harness_sandbox::{DeclaredTool, Docs, LoadError, Program, SourceError};
use harness_tool::ArgumentCheck;

use super::Author;

const COMMAND_FIX: &str = "Give it a package.toml with runtime = \"command\", and a [tools.NAME] with a \
    `description` and `parameters`. It then gets the arguments as JSON on stdin, and its stdout is the result.";

/// How a bare component's tools are described.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Current,
    /// As release 0.1 did, whose lock files hold the sha256 of the result: doc comments are not read,
    /// and a command's `main` is a tool like any function.
    FirstRelease,
}

impl Author {
    /// Packs the package folder, Python file or bare component at `path`, or reads the archive there.
    /// A file that has no manifest gets the capabilities in `grant`.
    pub(crate) async fn pack(&self, path: &Path, grant: &Capabilities) -> Result<Archive> {
        self.pack_in_style(path, grant, Style::Current).await
    }

    pub(crate) async fn pack_in_style(
        &self,
        path: &Path,
        grant: &Capabilities,
        style: Style,
    ) -> Result<Archive> {
        if names_a_file(path) && !path.exists() {
            Err(invalid_file(path.display(), "there is no such file", "Name a file that exists."))
        } else if !path.is_file() {
            self.pack_folder(path, style).await
        } else if python::is_script(path) {
            self.pack_script(&Script::read(path)?, grant).await
        } else if is_component_file(path) {
            let manifest = Manifest::for_component(path, grant)?;
            self.pack_wasm(path, path, read_bytes(path)?, &manifest, style).await
        } else {
            Archive::read(path)
        }
    }

    /// Packs a bare component from a registry, with the name, version and capabilities of `package`.
    pub(crate) async fn pack_download(
        &self,
        package: &LockedPackage,
        file: &str,
        wasm: Vec<u8>,
    ) -> Result<Archive> {
        let LockedPackage { name, version, capabilities, .. } = package;
        let manifest = Manifest::for_named_component(name, version, capabilities, file.as_ref())?;
        // It has no changelog or skills, and so is packed from an empty folder.
        let empty = tempfile::tempdir()?;
        self.pack_wasm(empty.path(), file.as_ref(), wasm, &manifest, Style::Current).await
    }

    pub(crate) async fn pack_script(
        &self,
        script: &Script,
        grant: &Capabilities,
    ) -> Result<Archive> {
        let manifest = script.manifest(grant)?;
        let folder = script.path.parent().unwrap_or(&script.path);
        self.pack_source(&script.path, folder, &manifest, script.source_tree(&manifest)?).await
    }

    async fn pack_folder(&self, folder: &Path, style: Style) -> Result<Archive> {
        let manifest = Manifest::read(folder)?;
        if manifest.package.runtime == Runtime::Python {
            let tree = python::read_folder(folder, &manifest)?;
            return self.pack_source(folder, folder, &manifest, tree).await;
        }
        let wasm = folder.join(manifest.main_file());
        if !wasm.is_file() {
            let fix = format!(
                "Run `harness build {}`, or correct `component` in {MANIFEST_FILE}.",
                shell_word(&folder.to_string_lossy())
            );
            return Err(invalid_file(wasm.display(), "there is no such file", fix));
        }
        self.pack_wasm(folder, &wasm, read_bytes(&wasm)?, &manifest, style).await
    }

    /// The paths of `tree` are relative to `folder`.
    async fn pack_source(
        &self,
        place: &Path,
        folder: &Path,
        manifest: &Manifest,
        tree: SourceTree,
    ) -> Result<Archive> {
        self.inventory.leases().add([tree.digest()]);
        let program =
            self.programs.interpret(self.interpreter_for(manifest)?, &tree, manifest).await?;
        let program = program.map_err(|error| match error {
            SourceError::Invalid(mut fault) => {
                fault.file = folder.join(&fault.file).display().to_string();
                Error::from_source(SourceError::Invalid(fault))
            }
            other => Error::from_source(other).context(place.display()),
        })?;
        finish(
            place,
            &folder.join(manifest.main_file()),
            manifest,
            &program,
            &Docs::default(),
            Code::Source(tree),
        )
        .await
    }

    async fn pack_wasm(
        &self,
        place: &Path,
        path: &Path,
        wasm: Vec<u8>,
        manifest: &Manifest,
        style: Style,
    ) -> Result<Archive> {
        let program = self.programs.compile(wasm.clone(), manifest.package.runtime).await?;
        let program =
            program.map_err(|error| invalid_file(path.display(), &error, fix_for(&error)))?;
        if program.is_bare_command() && style == Style::Current {
            return Err(invalid_file(
                path.display(),
                "it is a WASI command, which exports no tools",
                COMMAND_FIX,
            ));
        } else if program.is_core_module() {
            self.warn_of_unusable(manifest);
        }
        let docs = if style == Style::Current { Docs::of(&wasm) } else { Docs::default() };
        finish(place, path, manifest, &program, &docs, Code::Wasm(wasm)).await
    }

    fn warn_of_unusable(&self, manifest: &Manifest) {
        let mut unusable = manifest.capabilities.clone();
        (unusable.mount, unusable.data, unusable.paths) = (None, false, None);
        if !unusable.is_empty() {
            self.reporter.warn(format_args!(
                "{} asks for {}, which a core module cannot use\nIt has only `mount` and `data`. For the others, build a WASI 0.2 component.",
                manifest.package.name,
                unusable.in_short()
            ));
        }
    }
}

/// Lists the tools of `program`, which came from the file `path`, and makes the archive.
async fn finish(
    place: &Path,
    path: &Path,
    manifest: &Manifest,
    program: &Program,
    docs: &Docs,
    code: Code,
) -> Result<Archive> {
    let broken = |cause: &dyn Display| {
        invalid_file(path.display(), cause, "Correct the package and build it again.")
    };
    let description = program.describe(docs).await;
    let description =
        description.map_err(|error| broken(&format_args!("list-tools failed. {error}")))?;
    let tools = match manifest.package.runtime {
        Runtime::Command => {
            let tools = manifest.described_tools();
            let file = place.join(MANIFEST_FILE);
            let checked = tools.iter().try_for_each(check_schema);
            checked
                .map(|()| tools)
                .map_err(|cause| invalid_file(file.display(), cause, "Correct them."))?
        }
        _ => description
            .tools
            .into_iter()
            .map(tool_info)
            .collect::<Result<_, _>>()
            .map_err(|it| broken(&it))?,
    };
    let contents = Contents {
        format: Format,
        interface: description.interface,
        component_sha256: code.digest(),
        tools,
        left_out: description.left_out,
        skills: Vec::new(),
    };
    Archive::pack(place, manifest, code, contents)
}

/// Whether packing failed as it ran the package's source. That may have taken long, and would again.
pub(crate) fn is_fault_of_source(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(SourceError::Invalid(_)))
}

/// Whether `path` has the extension of a component, a Python file or an archive.
pub(crate) fn names_a_file(path: &Path) -> bool {
    takes_grant(path) || path.extension().is_some_and(|it| it == "gz" || it == "tgz")
}

fn fix_for(error: &LoadError) -> &'static str {
    match error {
        LoadError::CoreModule => {
            "If it has a `main`, give it a package.toml with runtime = \"command\". Or else build it \
             for wasm32-wasip2, or wrap it with `wasm-tools component new`."
        }
        LoadError::NoCommand => "Build it as a program with a `main`, or remove `runtime`.",
        LoadError::ModuleImports(_) => "Build it for WASI, as with GOOS=wasip1 or wasm32-wasip1.",
        LoadError::Imports(_) => {
            "Build it without them, or compose it with components that export them, as `wac plug` does."
        }
        LoadError::TooLarge { .. } | LoadError::TooSlow { .. } => {
            "Build it with optimisations, and split any very large function."
        }
        LoadError::Compiler(_) => "Free some memory, and try again.",
        LoadError::Interface(_) => "Upgrade harness, or build it against this one's interface.",
        _ => "Get it again, or build it as a WASI 0.2 component; `harness new` starts one.",
    }
}

fn tool_info(
    DeclaredTool { name, description, parameters, hints }: DeclaredTool,
) -> Result<ToolInfo, String> {
    let parameters: serde_json::Value =
        serde_json::from_str(&parameters).map_err(|error| not_a_schema(&name, &error))?;
    let tool = ToolInfo { name, description, parameters: parameters.into(), hints };
    check_schema(&tool).map(|()| tool)
}

fn check_schema(tool: &ToolInfo) -> Result<(), String> {
    ArgumentCheck::new(&tool.parameters).map(drop).map_err(|error| not_a_schema(&tool.name, &error))
}

fn not_a_schema(tool: &str, cause: &dyn Display) -> String {
    format!("the parameters of {tool:?} are not a JSON Schema: {cause}")
}
