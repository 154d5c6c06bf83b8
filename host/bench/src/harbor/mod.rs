//! A task in Harbor's format. The agent stays on this machine, with the model's key. Its commands run in
//! the task's container, and its file tools work on that container's working folder, which is a mount.

mod client;
mod config;
mod container;
mod image;
mod verifier;

use std::path::{Path, PathBuf};

use harness::document;
use harness::{Agent, Attached, Error, Result};

use self::client::{CHORE_TIME, Client};
use self::config::{Config, Network, Workdir};
use self::container::{Container, ROOT, Recipe, Script};
use self::image::Image;
use crate::attempt::Attempt;
use crate::files::Workplace;
use crate::trial::Grade;
use crate::{Actor, native};

pub(crate) const FILE: &str = "task.toml";

#[derive(Debug)]
pub(crate) struct Harbor {
    folder: PathBuf,
    instruction: String,
    config: Config,
    image: Image,
    /// If the verifier has one of its own, with the tests in it.
    verifiers_image: Option<Image>,
}

/// Where the agent works.
struct Stage<'a> {
    container: Container<'a>,
    place: &'a Workplace,
    workdir: Workdir,
}

impl Harbor {
    pub(crate) fn read(folder: &Path, digest: &str) -> Result<Self> {
        let lacks = |what: &str| {
            Error::usage(format_args!(
                "{} has no {what}\nAdd it, or move the folder away.",
                folder.display()
            ))
        };
        let read = |name: &str| document::read_at_most(&folder.join(name), document::MAX_TYPED_MIB);
        let bytes = read(FILE)?.ok_or_else(|| lacks(&format!("{FILE} or {}", native::FILE)))?;
        let config: Config = document::parse(&bytes, folder.join(FILE).display(), "Mend it.")?;
        let has_services = ["environment", "tests"]
            .iter()
            .any(|it| folder.join(it).join("docker-compose.yaml").exists());
        if let Some(what) = config.unsupported().or(has_services.then_some("Docker Compose")) {
            return Err(Error::usage(format_args!(
                "it needs {what}\nRun it with Harbor itself, and harness as the agent: docs/bench.md says how."
            )));
        }
        let text = document::decode_lossy(&read("instruction.md")?.unwrap_or_default());
        let instruction = without_canary(&document::without_crlf(&text));
        if instruction.is_empty() {
            return Err(lacks("instruction.md with text in it"));
        }

        let (named, context) =
            (config.environment.docker_image.as_ref(), folder.join("environment"));
        let image = Image::find(named, context, &format!("{digest:.16}"))
            .ok_or_else(|| lacks("environment/Dockerfile, and names no `docker_image`"))?;
        let named = config.verifier.environment.as_ref().and_then(|it| it.docker_image.as_ref());
        let verifiers_image =
            Image::find(named, folder.join("tests"), &format!("{digest:.16}-tests"))
                .filter(|_| config.verifier.is_separate());
        if verifiers_image.is_none() && !folder.join("tests/test.sh").is_file() {
            return Err(lacks("tests/test.sh"));
        }
        Ok(Self { folder: folder.to_owned(), instruction, config, image, verifiers_image })
    }

    pub(crate) async fn run(&self, attempt: &mut Attempt<'_>) -> Result<Grade> {
        self.check_network(attempt)?;
        let (settings, place) = (attempt.settings, Workplace::new()?);
        let engine = settings.for_run(place.project.clone(), Vec::new())?.container_engine()?;
        let (passed, scratch) = (settings.passed_variables(), place.beside());
        let client = Client { engine: &engine, cancel: attempt.cancel, passed, scratch };
        // What would stop the grading is found before the model is paid for.
        client.variable_options(&self.config.verifier.env)?;
        let timeout = self.config.environment.build_timeout();
        if let Some(image) = &self.verifiers_image {
            image.name(client, timeout).await?;
        }

        let image = (client, self.image.name(client, timeout).await?);
        let grade = async {
            let mut stage = self.set_stage(image, &place).await?;
            let grade = self.perform(attempt, &mut stage).await;
            stage.container.remove().await;
            grade
        }
        .await;
        image::clear(image, &place).await;
        grade
    }

    async fn set_stage<'a>(
        &self,
        (client, image): (Client<'a>, &str),
        place: &'a Workplace,
    ) -> Result<Stage<'a>> {
        let environment = &self.config.environment;
        let workdir = image::copy_workdir((client, image), environment, place).await?;
        self.loose_files().iter().try_for_each(|files| place.overlay(files))?;
        let (path, has_network) = (workdir.path(), self.has_network());
        let options = vec![
            format!("--volume={}:{path}", place.project.display()),
            format!("--workdir={path}"),
        ];
        let recipe = Recipe { role: "agent", image, environment, has_network, options };
        Ok(Stage { container: Container::start(client, recipe).await?, place, workdir })
    }

    async fn perform(&self, attempt: &mut Attempt<'_>, stage: &mut Stage<'_>) -> Result<Grade> {
        let owns_files = Script::chore("[ -O . ]", self.config.agent.user.as_ref());
        if stage.container.run(owns_files).await?.exit_code != Some(0) {
            let share = Script::chore("chmod -R a+rwX .", ROOT);
            stage.container.must(share, "its workdir could not be shared").await?;
            attempt.notes.push(
                "Its workdir was made writable for all, as the agent's user is not the owner."
                    .to_owned(),
            );
        }
        // Kept to the end, as the tests may want a server that it started.
        let _agent = match attempt.actor {
            Actor::Model(model) => Some(self.ask(attempt, &**model, stage).await?),
            Actor::Reference => self.solve(attempt, &stage.container).await.map(|()| None)?,
            Actor::Untouched => None,
        };
        if !stage.container.is_running() {
            return Ok(Grade::of(Some("the container ended while the agent worked".to_owned())));
        }
        self.verify(attempt, stage).await
    }

    async fn ask(
        &self,
        attempt: &mut Attempt<'_>,
        model: &dyn harness::model::Model,
        stage: &Stage<'_>,
    ) -> Result<Agent> {
        let (Stage { container, place, workdir }, agent) = (stage, &self.config.agent);
        let attached = Attached {
            engine: container.client.engine.clone(),
            name: container.name.clone(),
            project: workdir.path().into(),
            shell: container.shell.clone(),
            user: agent.user.as_ref().map(ToString::to_string),
            has_network: self.has_network(),
        };
        let settings = attempt.settings.for_run(place.project.clone(), Vec::new())?;
        let mut settings =
            settings.attached_to(attached).with_limits(None, agent.timeout_sec.map(|it| it.0));
        if !self.has_network() {
            settings = settings.without_web();
        }
        Ok(attempt.act(model, &settings, self.instruction.as_str().into()).await?.0)
    }

    async fn solve(&self, attempt: &Attempt<'_>, container: &Container<'_>) -> Result<()> {
        let (solution, agent) = (self.folder.join("solution"), &self.config.agent);
        if !solution.join("solve.sh").is_file() {
            return Err(Error::usage("it has no reference\nWrite one as solution/solve.sh."));
        }
        container.upload(&solution, "/solution").await?;
        let open_up = Script::chore("chmod -R a+rX /solution; chmod +x /solution/solve.sh", ROOT);
        container.must(open_up, "the solution could not be set up").await?;
        let ended = container.run(Script {
            text: "/solution/solve.sh 2>&1",
            user: agent.user.as_ref(),
            variables: &self.config.solution.env,
            timeout: agent.timeout_sec.map_or(CHORE_TIME, |it| it.0),
        });
        let ended = ended.await?;
        attempt.log(&format!("{}\nsolve.sh {}\n", ended.output, ended.in_words()))
    }

    /// Whether the agent has.
    fn has_network(&self) -> bool {
        self.config.networks()[0] == Network::Public
    }

    /// With no Dockerfile, what is in `environment/` goes into the working folder.
    fn loose_files(&self) -> Option<PathBuf> {
        Some(self.folder.join("environment"))
            .filter(|it| it.is_dir() && !it.join("Dockerfile").exists())
    }

    /// Without the network that it is meant to have, a task would fail through no fault of the model's.
    fn check_network(&self, attempt: &mut Attempt<'_>) -> Result<()> {
        let networks = self.config.networks();
        if networks.contains(&Network::Public) && !attempt.settings.allows_net() {
            return Err(Error::usage(
                "it is meant to have a network\nGive it one with --allow-net, or if it needs none, set `network_mode = \"no-network\"` under [environment].",
            ));
        } else if networks.contains(&Network::Allowlist) {
            attempt
                .notes
                .push("It had no network, as only Harbor can keep to a list of hosts.".to_owned());
        }
        Ok(())
    }
}

/// Less the comments at its top that mark it as not to be trained on, as Harbor sends it.
fn without_canary(text: &str) -> String {
    let is_canary = |line: &str| {
        let is_comment =
            line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->"));
        is_comment && line.to_ascii_lowercase().contains("canary")
    };
    let lines: Vec<_> = text.lines().skip_while(|line| is_canary(line.trim())).collect();
    lines.join("\n").trim().to_owned()
}
