//! Holds a call's file operations to some paths of the project.
//!
//! The limit is compared with the real path, once its symlinks are resolved. So a symlink leads only to
//! what is granted anyway, and a granted path that is itself a symlink gives nothing.

use std::path::Path;

use super::{FileError, FileKind, Folders, GuardedPath};
use crate::Paths;
use crate::paths::as_relative;

/// The paths that one call is limited to.
#[derive(Debug, Clone)]
pub struct PathLimit {
    pub paths: Paths,
    /// Says who set the limit and how the user can lift it, in whole sentences.
    pub advice: String,
}

/// Where a real path lies with respect to a [`PathLimit`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Inside,
    /// It is above a granted path. If it is a folder, the call may pass through it.
    Above,
    Outside,
}

impl PathLimit {
    /// Returns the limit for a call that has `own`, and is made by a call that has `callers`.
    pub fn both(own: Option<&Self>, callers: Option<&Self>) -> Option<Self> {
        match (own, callers) {
            (Some(own), Some(callers)) if !own.paths.covers(&callers.paths) => Some(Self {
                paths: own.paths.intersection(&callers.paths),
                advice: format!("{} {}", own.advice, callers.advice),
            }),
            _ => callers.or(own).cloned(),
        }
    }

    /// Returns sentences for the model that name the paths, and how to get more.
    pub fn explanation(&self) -> String {
        let is_whole = self.paths.includes(Path::new(""));
        let beside =
            if is_whole { ", without the repository around it or any other folder" } else { "" };
        format!("This call is limited to {}{beside}. {}", self.paths, self.advice)
    }
}

impl Folders {
    /// The skills and the saved outputs count as inside, since the model is told to read them.
    pub fn reach(&self, limit: &PathLimit, real: &Path) -> Reach {
        let relative = real.strip_prefix(self.project()).ok();
        let is_above = |it: &Path| limit.paths.iter().any(|path| as_relative(path).starts_with(it));
        if relative.is_some_and(|it| limit.paths.includes(it))
            || self.folder_of(real).is_some_and(|folder| folder.is_supplied)
        {
            Reach::Inside
        } else if real == self.project() || relative.is_some_and(is_above) {
            Reach::Above
        } else {
            Reach::Outside
        }
    }

    /// Like [`Self::locate`], but also fails if the path leads outside `limit`.
    pub fn locate_within(
        &self,
        limit: Option<&PathLimit>,
        path: &str,
    ) -> Result<GuardedPath<'_>, FileError> {
        self.locate_if(limit, path, |reach, _| reach == Reach::Inside)
    }

    /// Like [`Self::locate_within`], but also admits the folders above the granted paths. The result
    /// is only for a folder's metadata, a working folder, or a walk that applies the limit itself.
    pub fn locate_within_or_above(
        &self,
        limit: Option<&PathLimit>,
        path: &str,
    ) -> Result<GuardedPath<'_>, FileError> {
        self.locate_if(limit, path, |reach, guarded| match reach {
            Reach::Above => guarded.metadata().is_ok_and(|it| it.kind == FileKind::Folder),
            _ => reach == Reach::Inside,
        })
    }

    fn locate_if(
        &self,
        limit: Option<&PathLimit>,
        path: &str,
        admits: impl FnOnce(Reach, &GuardedPath<'_>) -> bool,
    ) -> Result<GuardedPath<'_>, FileError> {
        let Some(limit) = limit else { return self.locate(path) };
        match self.locate(path) {
            Ok(guarded) if admits(self.reach(limit, &guarded.real), &guarded) => {
                return Ok(guarded);
            }
            Ok(_) | Err(FileError::Outside(_) | FileError::LinkOutside(_)) => {}
            Err(refusal) => return Err(refusal),
        }
        // The error must not reveal a symlink that lies outside the granted paths.
        let named = self.project().join(path);
        let seems_inside = !path.contains("..") && self.reach(limit, &named) == Reach::Inside;
        Err(FileError::OutsidePaths {
            path: path.to_owned(),
            is_by_symlink: seems_inside,
            explanation: limit.explanation(),
        })
    }
}
