//! Collects the agent's work, runs the task's tests, and reads the reward that they write.

use std::time::Duration;

use harness_base::{Error, Result, shell_word};
use serde_json::Value;

use super::client::last_lines;
use super::config::{Network, Workdir};
use super::container::{Container, ContainerSpec, ROOT, Script};
use super::{AgentContainer, Harbor};
use crate::attempt::Attempt;
use crate::trial::Grade;

const ARTIFACTS: &str = "/logs/artifacts";
const HOOK_TIMEOUT: Duration = Duration::from_secs(60);
/// Empties the verifier's log folder, so that the agent cannot plant a reward there.
const CLEAR_LOGS: &str =
    "rm -rf /logs/verifier && mkdir -p /logs/verifier && chmod 777 /logs/verifier";
const RUN_TESTS: &str = "/tests/test.sh >/logs/verifier/test-stdout.txt 2>&1";
const READ_OUTPUT: &str = "tail -c 65536 /logs/verifier/test-stdout.txt";
const READ_REWARD: &str = r#"cd /logs/verifier; for it in reward.json reward.txt; do
    if [ -f $it ]; then printf '\nharness-reward %s\n' $it; exec head -c 32768 $it; fi; done"#;

impl Harbor {
    pub(super) async fn verify(
        &self,
        attempt: &mut Attempt<'_>,
        agent_container: &AgentContainer<'_>,
    ) -> Result<Grade> {
        let verifier = &self.config.verifier;
        let main_container = &agent_container.container;
        self.collect(attempt, main_container).await?;
        if !verifier.is_separate() {
            return self.test(attempt, main_container, false).await;
        }
        let environment = self.config.verifier_environment();
        let image = self.verifier_image.as_ref().unwrap_or(&self.image);

        let same_folder = self.verifier_image.is_none().then_some(&agent_container.workdir);
        let workdir = environment.workdir.as_ref().or(same_folder).map(Workdir::path);
        let spec = ContainerSpec {
            role: "verifier",
            image: image.name(main_container.client, environment.build_timeout()).await?,
            environment,
            has_network: self.config.networks()[1] == Network::Public,
            // Podman refuses a working folder that does not exist, unless it is a volume.
            options: (workdir.iter())
                .flat_map(|it| [format!("--workdir={it}"), format!("--volume={it}")])
                .collect(),
        };
        let verifier_container = Container::start(main_container.client, spec).await?;
        let grade = async {
            if let Some((files, workdir)) = self.environment_files().zip(same_folder.and(workdir)) {
                verifier_container.upload(&files, workdir).await?;
            }
            for path in self.config.artifacts.iter().map(|it| it.source()).chain([ARTIFACTS]) {
                main_container.copy_to(path, &verifier_container).await?;
            }
            // Remove the agent's container, which would compete with the tests for CPU time.
            main_container.client.remove(&main_container.name).await;
            self.test(attempt, &verifier_container, self.verifier_image.is_some()).await
        }
        .await;
        verifier_container.remove().await;
        grade
    }

    /// Runs the hooks that collect the agent's work. As in Harbor, a failing hook does not stop the
    /// grading.
    async fn collect(&self, attempt: &mut Attempt<'_>, container: &Container<'_>) -> Result<()> {
        let hooks = &self.config.verifier.collect;
        let agent = self.config.agent.user.as_ref();
        for hook in hooks {
            let timeout = hook.timeout_sec.map_or(HOOK_TIMEOUT, |it| it.0);
            let script =
                Script { timeout, ..Script::housekeeping(&hook.command, hook.user.as_ref()) };
            let ended = container.run(script).await?;
            if ended.exit_code != Some(0) {
                let end = ended.describe();
                let output = last_lines(&ended.output);
                attempt.notes.push(format!("A collect hook {end}: {output}"));
            }
        }
        let Some(base) = &self.config.metadata.base_commit_hash else { return Ok(()) };
        let script = match hooks.is_empty() {
            true => format!(
                "git add --all && git diff --binary --cached {} -- >{ARTIFACTS}/model.patch",
                shell_word(base)
            ),
            false => {
                format!("test -s {ARTIFACTS}/model.patch || test -z \"$(git status --short)\"")
            }
        };
        let ended = container.run(Script::housekeeping(&script, agent)).await?;
        attempt.notes.extend((ended.exit_code != Some(0)).then(|| match hooks.is_empty() {
            true => format!("model.patch could not be made: {}", last_lines(&ended.output)),
            false => {
                "model.patch is empty, though there are changes that were not committed.".to_owned()
            }
        }));
        Ok(())
    }

    /// Runs the tests and reads the reward. The tests are uploaded first, unless `has_tests` says
    /// that the image contains them.
    async fn test(
        &self,
        attempt: &Attempt<'_>,
        container: &Container<'_>,
        has_tests: bool,
    ) -> Result<Grade> {
        let verifier = &self.config.verifier;
        let failure = "the tests could not be set up";
        container.run_checked(Script::housekeeping(CLEAR_LOGS, ROOT), failure).await?;
        if !has_tests {
            container.run_checked(Script::housekeeping("rm -rf /tests", ROOT), failure).await?;
            container.upload(&self.folder.join("tests"), "/tests").await?;
        }
        container
            .run_checked(
                Script::housekeeping("chmod -R a+rX /tests; chmod +x /tests/test.sh", ROOT),
                failure,
            )
            .await?;

        let user = verifier.user.as_ref();
        let timeout = verifier.timeout();
        let ended = container
            .run(Script { text: RUN_TESTS, user, variables: &verifier.env, timeout })
            .await?;
        let printed = container.run(Script::housekeeping(READ_OUTPUT, ROOT)).await?.output;
        attempt.log(&printed)?;
        if ended.timed_out {
            let reason = format!("the tests did not end within {} s", timeout.as_secs());
            return Ok(Grade::of(Some(reason)));
        }
        let found = container
            .run_checked(Script::housekeeping(READ_REWARD, ROOT), "the reward could not be read")
            .await?;
        let Some((file, text)) =
            found.split_once("\nharness-reward ").and_then(|(_, it)| it.split_once('\n'))
        else {
            let cause = format!("the verifier {} and wrote no reward", ended.describe());
            let hint = format!(
                "tests/test.sh must write /logs/verifier/reward.txt or reward.json.\n{}",
                last_lines(&printed)
            );
            return Err(Error::failed(cause).with_hint(hint.trim_end()));
        };
        attempt.log(&format!("{file}: {text}"))?;
        let reward = reward(text).ok_or_else(|| {
            Error::failed(format_args!(
                "the verifier's {file} has no reward: {:.200}",
                format!("{:?}", text.trim())
            ))
            .with_hint("It must hold a number, or an object with one number or with a `reward`.")
        })?;
        Ok(Grade { reward, reason: Some(format!("the reward is {reward}")) })
    }
}

fn reward(text: &str) -> Option<f64> {
    let text = text.trim_start_matches('\u{FEFF}').trim();
    let number = match serde_json::from_str(text) {
        Ok(Value::Object(named)) => {
            let only = named.values().next().filter(|_| named.len() == 1);
            let value = named.get("reward").or(only)?;
            value.as_f64().or(value.as_bool().map(f64::from))
        }
        _ => text.parse().ok(),
    };
    number.filter(|it| it.is_finite())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_reward_is_one_finite_number() {
        let good = ["1\r\n", ".5", r#"{"f1": 0.25}"#, r#"{"tests": 9, "reward": 0}"#];
        assert_eq!(good.map(super::reward), [1.0, 0.5, 0.25, 0.0].map(Some));
        let bad = ["", "pass", "nan", "inf", "{}", r#"{"a": 1, "b": 1}"#, r#"{"reward": "1"}"#];
        assert_eq!(bad.map(super::reward), [None; 7]);
    }
}
