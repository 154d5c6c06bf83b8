//! The file that `--output` names.
//!
//! The harness writes it with the user's rights, in a folder that the model may have changed. So the
//! path is resolved before the turn, and a symlink that has appeared since is never followed.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::AtomicFile;

pub enum AnswerFile {
    /// The real path of a regular file, which need not exist yet.
    Regular(PathBuf),
    /// A pipe or a device, which cannot be replaced.
    Stream(File),
    /// The answer goes to stdout anyway.
    Stdout,
}

impl AnswerFile {
    /// Fails if the file cannot be written, so that no turn is paid for in vain. It changes nothing.
    pub fn prepare(settings: &Settings, path: &Path) -> Result<Self> {
        let folders = settings.open_folders()?;
        let granted: Vec<_> = folders.list().map(|(folder, _)| folder).collect();
        Self::open(path, &granted).map_err(|error| {
            Error::usage(format_args!(
                "the answer cannot be written to {}: {error}",
                path.display()
            ))
            .with_hint("Give --output a file that you can write, in a folder that exists.")
            .with_source(error)
        })
    }

    fn open(path: &Path, granted: &[&Path]) -> io::Result<Self> {
        if path == "-" {
            return Ok(Self::Stdout);
        }
        let absolute = std::path::absolute(path)?;
        refuse_symlink_in(granted, &absolute)?;
        let real = match absolute.metadata() {
            Ok(existing) if is_stdout(&existing) => return Ok(Self::Stdout),
            Ok(existing) => {
                let file = File::options().append(true).open(&absolute)?;
                if !existing.is_file() {
                    return Ok(Self::Stream(file));
                }
                absolute.canonicalize()?
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Err(_) if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                return Err(io::Error::other("it names a folder"));
            }
            Err(_) => with_real_folder(&absolute)?,
        };
        AtomicFile::new(&real).check_folder()?;
        Ok(Self::Regular(real))
    }

    /// Writes the answer as stdout gets it. Call it only once the session's processes have ended.
    pub fn write(self, answer: &str) -> Result<()> {
        let end = if answer.is_empty() || answer.ends_with('\n') { "" } else { "\n" };
        let text = format!("{answer}{end}");
        let written = match self {
            Self::Regular(path) => match path.ancestors().skip(1).find(|it| it.is_symlink()) {
                Some(link) => {
                    Err(io::Error::other(format!("{} has become a symlink", link.display())))
                }
                None => AtomicFile::new(&path).write(text.as_bytes()),
            },
            Self::Stream(mut file) => file.write_all(text.as_bytes()),
            Self::Stdout => Ok(()),
        };
        written.map_err(|error| {
            Error::failed(format_args!("the answer cannot be written: {error}"))
                .with_hint("It is on stdout, and `harness sessions show` has it too.")
                .with_source(error)
        })
    }
}

/// Fails if the path goes through a symlink in a granted folder. A stranger's repository or an
/// earlier turn may have aimed it at a file that no tool can write, such as a git hook.
fn refuse_symlink_in(granted: &[&Path], path: &Path) -> io::Result<()> {
    let is_granted = |real: &Path| granted.iter().any(|folder| real.starts_with(folder));
    for link in path.ancestors().filter(|it| it.is_symlink()) {
        if is_granted(&with_real_folder(link)?) {
            return Err(io::Error::other(format!(
                "{} is a symlink that tools can change, so name its target instead",
                link.display()
            )));
        }
    }
    Ok(())
}

/// Resolves the symlinks in all of an absolute path but its last name.
fn with_real_folder(path: &Path) -> io::Result<PathBuf> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
    Ok(folder.canonicalize()?.join(name))
}

fn is_stdout(file: &Metadata) -> bool {
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|it| File::from(it).metadata());
    stdout.is_ok_and(|stdout| (stdout.dev(), stdout.ino()) == (file.dev(), file.ino()))
}
