//! Downloads a Python package's dependencies with the author's pip, and so from the author's index.
//!
//! Only wheels of pure Python are taken. Getting one runs none of its code.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use harness_base::{Error, Result};
use harness_packaging::python::{self, Requirement, Script, Vendor, Wheel};
use harness_packaging::{Capabilities, Manifest, invalid_file};

use super::Author;
use crate::programs::blocking;

/// The interpreter's version, for which wheels are chosen.
const PYTHON_VERSION: &str = "3.14";
const PIP_WITHOUT_BUILDS: &str = include_str!("pip_without_builds.py");
const QUOTED_LINES: usize = 3;

impl Author {
    /// Brings the wheels of the package folder or Python file at `path` up to date, if it has any.
    pub(crate) async fn vendor(&self, path: &Path) -> Result<()> {
        let vendor = if python::is_script(path) && !path.is_dir() {
            let script = Script::read(path)?;
            script.vendor(&script.manifest(&Capabilities::default())?)
        } else {
            Vendor::of_folder(path, &Manifest::read(path)?)?
        };
        let reporter = self.reporter.clone();
        blocking(move || {
            let missing = |wheels: Vec<Wheel>| -> Vec<_> {
                wheels.into_iter().filter(|wheel| vendor.find(wheel).is_none()).collect()
            };
            let wheels = match vendor.locked()?.map(missing) {
                Some(missing) if missing.is_empty() => return Ok(()),
                Some(missing) => restore(&vendor, missing)?,
                None => resolve(&vendor)?,
            };
            let names: Vec<_> = wheels.iter().map(|it| it.requirement.to_string()).collect();
            reporter.note(format_args!("Vendored {}.", names.join(", ")));
            Ok(())
        })
        .await
    }
}

fn resolve(vendor: &Vendor) -> Result<Vec<Wheel>> {
    let download = Download::run(&vendor.declared, &[])?;
    let Err(complaint) = &download.wheels else {
        let wheels = vendor.add(download.wheels.as_deref().unwrap_or_default())?;
        return vendor.lock(&wheels).map(|()| wheels);
    };
    // Each is tried alone, to find the line that is at fault.
    for requirement in &vendor.declared {
        if let Err(complaint) = Download::run(std::slice::from_ref(requirement), &[])?.wheels {
            return Err(invalid_file(
                vendor.place_of(requirement),
                format_args!("{requirement}, or something that it needs, has no wheel of pure Python"),
                "A dependency with native code cannot run in the sandbox. If it has none, check its name and the network.",
            )
            .with_hint(complaint));
        }
    }
    let cause = "these dependencies cannot be used together";
    Err(invalid_file(vendor.place_of(&vendor.declared[0]), cause, complaint))
}

/// Downloads locked wheels again. Packing then checks their hashes.
fn restore(vendor: &Vendor, missing: Vec<Wheel>) -> Result<Vec<Wheel>> {
    let exact: Vec<_> = missing.iter().map(|wheel| wheel.requirement.clone()).collect();
    let download = Download::run(&exact, &["--no-deps"])?;
    let paths = download.wheels.as_ref().map_err(|complaint| {
        Error::failed("the locked dependencies cannot be downloaded").with_hint(complaint)
    })?;
    let wheels = vendor.add(paths)?;
    match missing.iter().find(|wheel| !wheels.contains(wheel)) {
        None => Ok(wheels),
        Some(Wheel { requirement, sha256 }) => Err(Error::failed(format_args!(
            "the index's wheel of {requirement} does not have the locked sha256, {sha256}"
        ))
        .with_hint("Restore the wheel from version control. To take the index's, delete the vendor folder.")),
    }
}

/// One run of `pip download`.
struct Download {
    /// The files, sorted by name, or else the end of what pip said.
    wheels: Result<Vec<PathBuf>, String>,
    _folder: tempfile::TempDir,
}

impl Download {
    fn run(requirements: &[Requirement], options: &[&str]) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        // In an empty folder, no file of the package can stand in for pip or for a requirement.
        let python = || {
            let mut python = Command::new("python3");
            python.args(["-c", PIP_WITHOUT_BUILDS]).current_dir(folder.path()).stdin(Stdio::null());
            python
        };
        let mut pip = python();
        pip.args(["download", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"]);
        pip.args(["--platform=any", "--implementation=py", "--abi=none", "--python-version"]);
        let output = pip
            .arg(PYTHON_VERSION)
            .args(options)
            .args(requirements.iter().map(|it| it.to_string()))
            .output();
        let has_pip = || python().arg("--version").output().is_ok_and(|it| it.status.success());
        let wheels = match output {
            Ok(output) if output.status.success() => {
                let entries = fs_err::read_dir(folder.path())?.map(|entry| Ok(entry?.path()));
                let mut paths = entries.collect::<Result<Vec<_>>>()?;
                paths.sort();
                Ok(paths)
            }
            Ok(output) if has_pip() => {
                let said = String::from_utf8_lossy(&output.stderr);
                let lines: Vec<_> = said.trim().lines().collect();
                Err(format!(
                    "pip said: {}",
                    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")
                ))
            }
            _ => {
                return Err(Error::failed(
                    "`python3 -m pip` is missing, and dependencies are downloaded with it",
                )
                .with_hint("Install it with: sudo apt install python3-pip"));
            }
        };
        Ok(Self { wheels, _folder: folder })
    }
}
