//! Describes the files that a jail's commands can read, so that file tools can read the same.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;

use harness_fs::JailFiles;
use harness_jail_plan::{InnerMountKind, Mount, Permission};

use crate::jail::Jail;
use crate::{Kind, Spec};

impl Jail {
    /// Returns what commands can read, without the revealed files. Returns `None` for a container,
    /// whose files are not the host's, and with no jail, where nothing limits them.
    pub(crate) fn readable_files(&self, spec: &Spec) -> Option<JailFiles> {
        let plan = &self.plan;
        let root = match plan.kind {
            Kind::Namespaces => self.root.as_ref()?.try_clone().ok()?,
            Kind::Landlock | Kind::Seatbelt => File::open("/").ok()?.into(),
            Kind::Container | Kind::Off => return None,
        };
        let rules = plan.view.rules();
        let mut readable: BTreeMap<_, _> =
            rules.map(|(path, allowed)| (path.to_owned(), allowed != Permission::None)).collect();
        for (at, mount) in plan.view.mounts().into_iter().filter(|_| plan.kind.has_mounts()) {
            let is_cover = matches!(mount, Mount::Mask | Mount::EmptyFolder);
            readable.insert(at, !is_cover);
        }
        let overlays = plan.inner_mounts.iter();
        let overlays = overlays.filter(|it| matches!(it.kind, InnerMountKind::Overlay { .. }));
        readable.extend(overlays.map(|overlay| (overlay.at.clone(), true)));
        for file in &spec.revealed {
            readable.extend([(file.path.clone(), false), (file.real.clone(), false)]);
        }
        let home = plan.env.get(OsStr::new("HOME"))?.into();
        let temp = (plan.kind == Kind::Landlock).then(|| plan.folders.temp.clone());
        Some(JailFiles::new(root, readable, plan.hidden.tracked.clone(), home, temp))
    }
}
