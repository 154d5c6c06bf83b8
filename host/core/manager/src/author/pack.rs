//! Packs an already built package into an archive. Only its `list-tools` export runs, in the
//! sandbox and with no rights.

use std::fmt::Display;
use std::path::Path;

use harness_base::{Error, Result, shell_word};
use harness_fs::Digest;
use harness_packaging::document::Format;
use harness_packaging::{
    Archive, Capabilities, Contents, MANIFEST_FILE, Manifest, ToolInfo, invalid_file,
    is_component_file, read_bytes,
};
use harness_sandbox::{DeclaredTool, LoadError, Sandbox};
use harness_tool::ArgumentCheck;

use super::Author;

impl Author {
    /// Packs the package folder or bare component at `path`, or reads the archive there. A bare
    /// component gets the capabilities in `grant`.
    pub(crate) async fn pack(&self, path: &Path, grant: &Capabilities) -> Result<Archive> {
        if !path.is_file() {
            self.pack_folder(path).await
        } else if is_component_file(path) {
            self.pack_component(path, path, &Manifest::for_component(path, grant)?).await
        } else {
            Ok(Archive::read(path)?)
        }
    }

    pub(super) async fn pack_folder(&self, folder: &Path) -> Result<Archive> {
        if names_a_file(folder) && !folder.exists() {
            return Err(invalid_file(
                folder.display(),
                "there is no such file",
                "Name a file that exists.",
            ));
        }
        let manifest = Manifest::read(folder)?;
        let component = folder.join(&manifest.package.component);
        if !component.is_file() {
            let fix = format!(
                "Run `harness build {}`, or correct `component` in {MANIFEST_FILE}.",
                shell_word(&folder.to_string_lossy())
            );
            return Err(invalid_file(component.display(), "there is no such file", fix));
        }
        self.pack_component(folder, &component, &manifest).await
    }

    async fn pack_component(
        &self,
        place: &Path,
        path: &Path,
        manifest: &Manifest,
    ) -> Result<Archive> {
        let component = read_bytes(path)?;
        let cache = self.home.compiled();
        let compile =
            move || Ok::<_, LoadError>((Sandbox::new(cache)?.compile(&component)?, component));
        let compiled = tokio::task::spawn_blocking(compile).await.map_err(Error::from_source)?;
        let (program, component) =
            compiled.map_err(|error| invalid_file(path.display(), &error, fix_for(&error)))?;

        let broken = |cause: &dyn Display| {
            invalid_file(path.display(), cause, "Correct the package and build it again.")
        };
        let description = program.describe().await;
        let description =
            description.map_err(|error| broken(&format_args!("list-tools failed. {error}")))?;
        let tools = description.tools.into_iter().map(tool_info).collect::<Result<_, _>>();
        let contents = Contents {
            format: Format,
            interface: description.interface,
            component_sha256: Digest::of(&component),
            tools: tools.map_err(|cause| broken(&cause))?,
            left_out: description.left_out,
            skills: Vec::new(),
        };
        Archive::pack(place, manifest, component, contents)
    }
}

/// Whether `path` has the extension of a component or an archive.
pub(crate) fn names_a_file(path: &Path) -> bool {
    is_component_file(path) || path.extension().is_some_and(|it| it == "gz" || it == "tgz")
}

fn fix_for(error: &LoadError) -> &'static str {
    match error {
        LoadError::CoreModule => {
            "Build it for wasm32-wasip2, or wrap it with `wasm-tools component new`."
        }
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
    let not_a_schema =
        |cause: &dyn Display| format!("the parameters of {name:?} are not a JSON Schema: {cause}");
    let parameters: serde_json::Value =
        serde_json::from_str(&parameters).map_err(|error| not_a_schema(&error))?;
    ArgumentCheck::new(&parameters).map_err(|error| not_a_schema(&error))?;
    Ok(ToolInfo { name, description, parameters: parameters.into(), hints })
}
