//! Asks the user to trust what a project's files say, and remembers the answer.

use harness_base::{Error, PermissionRequest, Permissions, Result};
use harness_config::{Claim, Project};
use harness_packaging::{Lock, State, Trusted};

use super::{Packages, consent, listed};

impl Packages {
    /// Asks the user to trust everything in this project's files that is not trusted yet, and
    /// returns a short description of each item. Fails if the user declines. The trust takes effect
    /// in [`Settings`](harness_config::Settings) that are loaded afterwards.
    pub async fn trust(&mut self, permissions: &dyn Permissions) -> Result<Vec<String>> {
        self.ask_for_trust(|_, _| true, permissions).await
    }

    /// Forgets everything that the user trusted in this project.
    pub fn distrust(&mut self) -> Result<()> {
        (self.project.trusted, self.project.trusted_locally) = Default::default();
        self.forget_drop_ins()?;
        self.inventory.set_trusted(&self.project.pins_folder, Trusted::default())?;
        self.inventory.set_trusted(&self.project.folder, Trusted::default())
    }

    pub(super) async fn ask_for_trust(
        &mut self,
        matters: fn(&Claim<'_>, &Project) -> bool,
        permissions: &dyn Permissions,
    ) -> Result<Vec<String>> {
        let project = &self.project;
        let claims = project.claims(&self.inventory.state()?);
        let new: Vec<_> =
            claims.iter().filter(|it| matters(it, project) && !project.trusts(it)).collect();
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let describe = |claim: &&Claim<'_>| {
            let description = match claim {
                Claim::Package(package) => consent::describe(package, &project.trusted.packages),
                Claim::ToolFile(script) => format!("{claim}\n{}", consent::describe_script(script)),
                other => other.to_string(),
            };
            match project.is_tool_written(claim) {
                true => format!("{description}\nA tool or a command may have written this."),
                false => description,
            }
        };
        let request = PermissionRequest::new(
            format!("Trust what {} asks for?", project.pins_folder.display()),
            new.iter().map(describe).collect(),
        );
        if !permissions.allows(&request).await {
            return Err(Error::failed("the project is not trusted, and nothing was changed")
                .with_hint("Answer yes in a terminal, or run `harness trust --yes`."));
        }
        let mut trusted = project.trusted.clone();
        let mut local = project.trusted_locally.clone();
        // A folder above may also have a `.env`, whose claims are not known here.
        let own = if project.folder == project.pins_folder { &mut trusted } else { &mut local };
        own.values.retain(|value| claims.iter().any(|claim| claim.digest() == *value));
        for claim in &new {
            claim.add_to(if project.is_local(claim) { &mut local } else { &mut trusted });
        }
        let descriptions = new.iter().map(|claim| claim.to_string()).collect();
        if local != project.trusted_locally {
            self.inventory.set_trusted(&project.folder, local.clone())?;
            self.project.trusted_locally = local;
        }
        self.save_trust(trusted, &self.project.lock.clone())?;
        Ok(descriptions)
    }

    /// Stores `trusted`, without the packages that the lock no longer has in any version.
    pub(super) fn save_trust(&mut self, mut trusted: Trusted, lock: &Lock) -> Result<()> {
        trusted.packages.retain(|package| lock.get(&package.name).is_some());
        if trusted != self.project.trusted {
            self.inventory.set_trusted(&self.project.pins_folder, trusted.clone())?;
            self.project.trusted = trusted;
        }
        Ok(())
    }

    pub(super) fn warn_of_untrusted(&self, state: &State) {
        let mut claims = self.project.claims(state);
        claims.retain(|claim| !self.project.trusts(claim));
        let (tool_written, claims): (Vec<_>, Vec<_>) =
            claims.into_iter().partition(|claim| self.project.is_tool_written(claim));
        if !tool_written.is_empty() {
            self.reporter.warn(format_args!(
                "Left out, as a tool or a command may have written it: {}. To confirm it, run `harness trust`; --trust does not cover it.",
                listed(tool_written, "; ")
            ));
        }
        if !claims.is_empty() {
            self.reporter.warn(format_args!(
                "Left out, as you have not trusted it in this project: {}. Run `harness trust`, or pass --trust.",
                listed(claims, "; ")
            ));
        }
    }
}
