//! Finds or builds a task's image, and copies its working folder to the host for the file tools.

use std::path::PathBuf;
use std::time::Duration;

use harness_base::{Error, Result};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::client::{Client, HOUSEKEEPING_TIMEOUT};
use super::config::{Environment, Workdir};
use crate::files::TrialDir;

const COPY_WORKDIR: &str = include_str!("copy-workdir.sh");

#[derive(Debug)]
pub(super) enum Image {
    Named(String),
    /// An image that is built from a Dockerfile, once for all of a task's trials.
    Built {
        context: PathBuf,
        tag: String,
        is_built: OnceCell<()>,
    },
}

impl Image {
    /// Returns the `named` image, or else the one that the Dockerfile in `context` builds. `unique`
    /// becomes the tag of a built image.
    pub(super) fn find(named: Option<&String>, context: PathBuf, unique: &str) -> Option<Self> {
        let tag = format!("localhost/harness-bench:{unique}");
        let has_dockerfile =
            context.join("Dockerfile").symlink_metadata().is_ok_and(|it| it.is_file());
        let built = has_dockerfile.then(|| Self::Built { context, tag, is_built: OnceCell::new() });
        named.filter(|it| !it.trim().is_empty()).cloned().map(Self::Named).or(built)
    }

    /// Returns the image's name, building the image first if necessary. A named image is pulled by
    /// the first `run`.
    pub(super) async fn name(&self, client: Client<'_>, timeout: Duration) -> Result<&str> {
        match self {
            Self::Named(name) => Ok(name),
            Self::Built { context, tag, is_built } => {
                let build = async || {
                    let mut build = client.command(["build", "--tag", tag]);
                    build.args(client.engine.build_options()).arg(context);
                    client
                        .run_checked(&mut build, timeout, "its Dockerfile did not build")
                        .await
                        .map(drop)
                };
                is_built.get_or_try_init(build).await?;
                Ok(tag)
            }
        }
    }
}

/// Copies the working folder from the image to the project, and returns its path in the image. A
/// `workdir` in `environment` overrides the image's own.
pub(super) async fn copy_workdir(
    image: (Client<'_>, &str),
    environment: &Environment,
    trial_dir: &TrialDir,
) -> Result<Workdir> {
    let wanted = environment.workdir.as_ref().map_or("", Workdir::path);
    let printed =
        as_root(image, trial_dir, [COPY_WORKDIR, "sh", wanted], environment.build_timeout())
            .await?;
    Workdir::try_from(printed.lines().last().unwrap_or_default().to_owned()).map_err(Error::usage)
}

/// Removes the project, using a root container if the container's users own some of its files.
pub(super) async fn clear((client, image): (Client<'_>, &str), trial_dir: &TrialDir) {
    if !trial_dir.clear() {
        let client = Client { cancel: &CancellationToken::new(), ..client };
        let _ = as_root((client, image), trial_dir, ["rm -rf /harness-copy"], HOUSEKEEPING_TIMEOUT)
            .await;
    }
}

/// Runs a script and its arguments as root, in a new container that has the project mounted at
/// `/harness-copy`.
async fn as_root<const N: usize>(
    (client, image): (Client<'_>, &str),
    trial_dir: &TrialDir,
    script: [&str; N],
    timeout: Duration,
) -> Result<String> {
    let name = client.name_for("copy");
    let mut run = client.command(["run", "--rm", "--network=none", "--user=0:0", "--name", &name]);
    run.arg(format!("--volume={}:/harness-copy", trial_dir.project.display()));
    run.args(client.engine.run_options());
    run.args(["--entrypoint", "/bin/sh", "--", image, "-c"]).args(script);
    let printed =
        client.run_checked(&mut run, timeout, &format!("the image {image} could not be run")).await;
    if printed.is_err() {
        client.remove(&name).await;
    }
    printed
}
