//! Works out the commands that would let this machine run the jail of namespaces.

use std::path::{Path, PathBuf};

use harness_jail_plan::files::read_text;

const PROFILE: &str = "/etc/apparmor.d/bwrap-userns-restrict";
const PACKAGED_PROFILE: &str = "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict";
/// The sysctls that forbid namespaces when they are 0, each with a value that allows them.
const SWITCHES: [(&str, u32); 7] = [
    ("kernel.unprivileged_userns_clone", 1),
    ("user.max_user_namespaces", 15000),
    ("user.max_mnt_namespaces", 15000),
    ("user.max_pid_namespaces", 15000),
    ("user.max_net_namespaces", 15000),
    ("user.max_ipc_namespaces", 15000),
    ("user.max_uts_namespaces", 15000),
];
/// The command that installs a package, by the `ID` or `ID_LIKE` in `/etc/os-release`.
const INSTALLERS: [(&str, &str); 7] = [
    ("debian", "apt-get install"),
    ("ubuntu", "apt-get install"),
    ("fedora", "dnf install"),
    ("rhel", "dnf install"),
    ("arch", "pacman -S"),
    ("suse", "zypper install"),
    ("alpine", "apk add"),
];
const IN_CONTAINER: &str = "This is a container, which may forbid namespaces. Docker allows them with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`, which weakens the container itself.";
const UNDER_SECCOMP: &str = "The harness runs under a seccomp filter, which may forbid namespaces. Start it outside that sandbox or service.";
const UNKNOWN: &str = "No known setting forbids namespaces here, so look for a denial in the kernel's log, with `dmesg`.";

/// A machine on which namespaces were refused.
#[derive(Debug)]
pub struct Machine {
    /// Where its files are. Only tests use another folder than `/`.
    root: PathBuf,
    is_root_user: bool,
    has_bubblewrap: bool,
}

impl Machine {
    pub fn this(has_bubblewrap: bool) -> Self {
        Self {
            root: "/".into(),
            is_root_user: rustix::process::geteuid().is_root(),
            has_bubblewrap,
        }
    }

    pub fn fix(&self) -> String {
        let installer = self.installer().filter(|_| !self.has_bubblewrap);
        let mut commands = Vec::from_iter(installer.map(|it| format!("{it} bubblewrap")));
        let installs = commands.len();
        for (name, value) in SWITCHES.iter().filter(|(name, _)| self.sysctl_is(name, "0")) {
            commands
                .push(format!("sh -c 'echo {name}={value} >>/etc/sysctl.d/99-namespaces.conf'"));
            commands.push(format!("sysctl -w {name}={value}"));
        }
        let mut sentences = Vec::new();
        if self.sysctl_is("kernel.apparmor_restrict_unprivileged_userns", "1") {
            sentences.push("AppArmor restricts namespaces (kernel.apparmor_restrict_unprivileged_userns=1), and has a profile that exempts bubblewrap.".to_owned());
            if !self.path(PROFILE).exists() {
                commands.push("apt-get install apparmor-profiles".to_owned());
                commands.push(format!("install -m 644 {PACKAGED_PROFILE} {PROFILE}"));
            }
            commands.push(format!("apparmor_parser -r {PROFILE}"));
        }
        if commands.len() == installs {
            sentences.push(self.other_cause().to_owned());
        }
        if !self.has_bubblewrap && installer.is_none() {
            sentences.push("Install bubblewrap with your system's package manager.".to_owned());
        }
        if !commands.is_empty() {
            let sudo = if self.is_root_user { "" } else { "sudo " };
            let commands: Vec<_> =
                commands.iter().map(|command| format!("{sudo}{command}")).collect();
            sentences.push(format!("To get the stronger jail, run: {}", commands.join(" && ")));
        }
        sentences.join(" ")
    }

    fn other_cause(&self) -> &'static str {
        let status = self.read("/proc/self/status");
        if ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| self.path(marker).exists()) {
            IN_CONTAINER
        } else if status.lines().any(|line| line.split_whitespace().eq(["Seccomp:", "2"])) {
            UNDER_SECCOMP
        } else {
            UNKNOWN
        }
    }

    fn installer(&self) -> Option<&'static str> {
        let release = self.read("/etc/os-release");
        let lists =
            release.lines().filter_map(|it| it.strip_prefix("ID=").or(it.strip_prefix("ID_LIKE=")));
        let mut names = lists.flat_map(|list| list.split([' ', '"', '\'']));
        names.find_map(|name| Some(INSTALLERS.iter().find(|(known, _)| *known == name)?.1))
    }

    fn sysctl_is(&self, name: &str, value: &str) -> bool {
        self.read(&format!("/proc/sys/{}", name.replace('.', "/"))).trim() == value
    }

    fn read(&self, path: &str) -> String {
        read_text(&self.path(path)).unwrap_or_default()
    }

    fn path(&self, absolute: &str) -> PathBuf {
        self.root.join(Path::new(absolute.trim_start_matches('/')))
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    const UBUNTU: [(&str, &str); 2] = [
        ("/etc/os-release", "NAME=\"Ubuntu\"\nID=ubuntu\nID_LIKE=debian\n"),
        ("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n"),
    ];

    fn fix(files: &[(&str, &str)], has_bubblewrap: bool) -> io::Result<String> {
        let root = tempfile::tempdir()?;
        let machine = Machine { root: root.path().into(), is_root_user: false, has_bubblewrap };
        for (path, content) in files {
            let path = machine.path(path);
            path.parent().map(fs_err::create_dir_all).transpose()?;
            fs_err::write(path, content)?;
        }
        Ok(machine.fix())
    }

    #[test]
    fn ubuntu_gets_only_the_steps_that_it_lacks() -> io::Result<()> {
        let load = format!("sudo apparmor_parser -r {PROFILE}");
        let all = format!(
            "run: sudo apt-get install bubblewrap && sudo apt-get install apparmor-profiles && sudo install -m 644 {PACKAGED_PROFILE} {PROFILE} && {load}"
        );
        assert!(fix(&UBUNTU, false)?.ends_with(&all));
        assert!(
            fix(&[UBUNTU[0], UBUNTU[1], (PROFILE, "")], true)?.ends_with(&format!("run: {load}"))
        );
        Ok(())
    }

    #[test]
    fn other_systems_get_their_own_installer_sysctl_or_cause() -> io::Result<()> {
        let rocky = ("/etc/os-release", "ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n");
        let fixed = fix(&[rocky, ("/proc/sys/user/max_user_namespaces", "0\n")], false)?;
        assert!(
            fixed.starts_with("To get the stronger jail, run: sudo dnf install bubblewrap && ")
        );
        assert!(fixed.ends_with("sudo sysctl -w user.max_user_namespaces=15000"));
        assert_eq!(fix(&[rocky, ("/.dockerenv", "")], true)?, IN_CONTAINER);
        Ok(())
    }
}
