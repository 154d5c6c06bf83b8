//! Runs tasks in Harbor's format. The agent and the model's API key stay on the host. The agent's
//! commands run in the task's container, and its file tools work on a host folder that is mounted
//! as that container's working folder.

mod client;
mod config;
mod container;
mod image;
mod verifier;

use std::path::{Path, PathBuf};

use harness_agent::Agent;
use harness_base::{Error, Result};
use harness_jail::Attached;
use harness_packaging::document;
use harness_runtime::shell::container_engine;

use self::client::{Client, HOUSEKEEPING_TIMEOUT};
use self::config::{Config, Network, Workdir};
use self::container::{Container, ContainerSpec, ROOT, Script};
use self::image::Image;
use crate::attempt::Attempt;
use crate::files::TrialDir;
use crate::trial::Grade;
use crate::{Actor, native};

pub(crate) const FILE: &str = "task.toml";

#[derive(Debug)]
pub(crate) struct Harbor {
    folder: PathBuf,
    instruction: String,
    config: Config,
    image: Image,
    /// The verifier's own image, if it has one. That image contains the tests.
    verifier_image: Option<Image>,
}

/// The running container that the agent works in, and the folder that is mounted in it.
struct AgentContainer<'a> {
    container: Container<'a>,
    trial_dir: &'a TrialDir,
    workdir: Workdir,
}

impl Harbor {
    pub(crate) fn read(folder: &Path, digest: &str) -> Result<Self> {
        let lacks = |what: &str| {
            Error::usage(format_args!("{} has no {what}", folder.display()))
                .with_hint("Add it, or move the folder away.")
        };
        let read =
            |name: &str| document::read_at_most(&folder.join(name), document::MAX_CONFIG_MIB);
        let bytes = read(FILE)?.ok_or_else(|| lacks(&format!("{FILE} or {}", native::FILE)))?;
        let config: Config = document::parse(&bytes, folder.join(FILE).display(), "Mend it.")?;
        let has_services = ["environment", "tests"]
            .iter()
            .any(|it| folder.join(it).join("docker-compose.yaml").exists());
        if let Some(what) = config.unsupported().or(has_services.then_some("Docker Compose")) {
            return Err(Error::usage(format_args!("it needs {what}")).with_hint(
                "Run it with Harbor itself, and harness as the agent: docs/bench.md says how.",
            ));
        }
        let text = document::decode_lossy(&read("instruction.md")?.unwrap_or_default());
        let instruction = without_canary(&document::without_crlf(&text));
        if instruction.is_empty() {
            return Err(lacks("instruction.md with text in it"));
        }

        let named = config.environment.docker_image.as_ref();
        let context = folder.join("environment");
        let image = Image::find(named, context, &format!("{digest:.16}"))
            .ok_or_else(|| lacks("environment/Dockerfile, and names no `docker_image`"))?;
        let named = config.verifier.environment.as_ref().and_then(|it| it.docker_image.as_ref());
        let verifier_image =
            Image::find(named, folder.join("tests"), &format!("{digest:.16}-tests"))
                .filter(|_| config.verifier.is_separate());
        if verifier_image.is_none() && !folder.join("tests/test.sh").is_file() {
            return Err(lacks("tests/test.sh"));
        }
        Ok(Self { folder: folder.to_owned(), instruction, config, image, verifier_image })
    }

    pub(crate) async fn run(&self, attempt: &mut Attempt<'_>) -> Result<Grade> {
        self.check_network(attempt)?;
        let settings = attempt.settings;
        let trial_dir = TrialDir::new()?;
        let engine = container_engine(&settings.for_run(trial_dir.project.clone(), Vec::new())?)?;
        let pass_env = &settings.jail.pass_env;
        let scratch = trial_dir.scratch();
        let client = Client { engine: &engine, cancel: attempt.cancel, pass_env, scratch };
        // Detect problems that would prevent grading before paying for any model call.
        client.env_options(&self.config.verifier.env)?;
        let timeout = self.config.environment.build_timeout();
        if let Some(image) = &self.verifier_image {
            image.name(client, timeout).await?;
        }

        let image = (client, self.image.name(client, timeout).await?);
        let grade = async {
            let mut agent_container = self.start_agent_container(image, &trial_dir).await?;
            let grade = self.run_and_verify(attempt, &mut agent_container).await;
            agent_container.container.remove().await;
            grade
        }
        .await;
        image::clear(image, &trial_dir).await;
        grade
    }

    async fn start_agent_container<'a>(
        &self,
        (client, image): (Client<'a>, &str),
        trial_dir: &'a TrialDir,
    ) -> Result<AgentContainer<'a>> {
        let environment = &self.config.environment;
        let workdir = image::copy_workdir((client, image), environment, trial_dir).await?;
        self.environment_files().iter().try_for_each(|files| trial_dir.overlay(files))?;
        let path = workdir.path();
        let has_network = self.has_network();
        let options = vec![
            format!("--volume={}:{path}", trial_dir.project.display()),
            format!("--workdir={path}"),
        ];
        let spec = ContainerSpec { role: "agent", image, environment, has_network, options };
        Ok(AgentContainer { container: Container::start(client, spec).await?, trial_dir, workdir })
    }

    async fn run_and_verify(
        &self,
        attempt: &mut Attempt<'_>,
        agent_container: &mut AgentContainer<'_>,
    ) -> Result<Grade> {
        let owns_files = Script::housekeeping("[ -O . ]", self.config.agent.user.as_ref());
        if agent_container.container.run(owns_files).await?.exit_code != Some(0) {
            let share = Script::housekeeping("chmod -R a+rwX .", ROOT);
            agent_container.container.run_checked(share, "its workdir could not be shared").await?;
            attempt.notes.push(
                "Its workdir was made writable for all, as the agent's user is not the owner."
                    .to_owned(),
            );
        }
        // Keep the agent alive until grading ends, since the tests may need a server it started.
        let _agent = match attempt.actor {
            Actor::Model(model) => Some(self.run_agent(attempt, &**model, agent_container).await?),
            Actor::Reference => {
                self.solve(attempt, &agent_container.container).await.map(|()| None)?
            }
            Actor::Untouched => None,
        };
        if !agent_container.container.is_running() {
            return Ok(Grade::of(Some("the container ended while the agent worked".to_owned())));
        }
        self.verify(attempt, agent_container).await
    }

    async fn run_agent(
        &self,
        attempt: &mut Attempt<'_>,
        model: &dyn harness_models::Model,
        agent_container: &AgentContainer<'_>,
    ) -> Result<Agent> {
        let AgentContainer { container, trial_dir, workdir } = agent_container;
        let agent = &self.config.agent;
        let attached = Attached {
            engine: container.client.engine.clone(),
            name: container.name.clone(),
            project: workdir.path().into(),
            shell: container.shell.clone(),
            user: agent.user.as_ref().map(ToString::to_string),
            has_network: self.has_network(),
        };
        let settings = attempt.settings.for_run(trial_dir.project.clone(), Vec::new())?;
        let mut settings = settings
            .reproducible()
            .attached_to(attached)
            .with_limits(None, agent.timeout_sec.map(|it| it.0));
        if !self.has_network() {
            settings = settings.without_web();
        }
        Ok(attempt.act(model, &settings, self.instruction.as_str().into()).await?.0)
    }

    async fn solve(&self, attempt: &Attempt<'_>, container: &Container<'_>) -> Result<()> {
        let solution = self.folder.join("solution");
        let agent = &self.config.agent;
        if !solution.join("solve.sh").is_file() {
            return Err(
                Error::usage("it has no reference").with_hint("Write one as solution/solve.sh.")
            );
        }
        container.upload(&solution, "/solution").await?;
        let make_readable =
            Script::housekeeping("chmod -R a+rX /solution; chmod +x /solution/solve.sh", ROOT);
        container.run_checked(make_readable, "the solution could not be set up").await?;
        let ended = container.run(Script {
            text: "/solution/solve.sh 2>&1",
            user: agent.user.as_ref(),
            variables: &self.config.solution.env,
            timeout: agent.timeout_sec.map_or(HOUSEKEEPING_TIMEOUT, |it| it.0),
        });
        let ended = ended.await?;
        attempt.log(&format!("{}\nsolve.sh {}\n", ended.output, ended.describe()))
    }

    /// Returns whether the agent's container has network access.
    fn has_network(&self) -> bool {
        self.config.networks()[0] == Network::Public
    }

    /// Returns `environment/` if it has no Dockerfile. Its files are then copied into the working
    /// folder.
    fn environment_files(&self) -> Option<PathBuf> {
        Some(self.folder.join("environment"))
            .filter(|it| it.is_dir() && !it.join("Dockerfile").exists())
    }

    /// Fails if the task needs network access that the user has not allowed, since the trial would
    /// otherwise fail through no fault of the model.
    fn check_network(&self, attempt: &mut Attempt<'_>) -> Result<()> {
        let networks = self.config.networks();
        if networks.contains(&Network::Public) && !attempt.settings.jail.allow_net {
            return Err(Error::usage("it is meant to have a network").with_hint("Give it one with --allow-net, or if it needs none, set `network_mode = \"no-network\"` under [environment]."));
        } else if networks.contains(&Network::Allowlist) {
            attempt
                .notes
                .push("It had no network, as only Harbor can keep to a list of hosts.".to_owned());
        }
        Ok(())
    }
}

/// Strips the leading canary comments, which mark the text as not for training. Harbor does the
/// same before it sends an instruction.
fn without_canary(text: &str) -> String {
    let is_canary = |line: &str| {
        let is_comment =
            line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->"));
        is_comment && line.to_ascii_lowercase().contains("canary")
    };
    let lines: Vec<_> = text.lines().skip_while(|line| is_canary(line.trim())).collect();
    lines.join("\n").trim().to_owned()
}
