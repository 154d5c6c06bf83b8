//! Lists subfolders for the folder picker.

use std::path::Path;

use axum::extract::{Query, State};
use harness_base::Error;
use harness_chat::Chat;
use harness_display as display;
use serde::{Deserialize, Serialize};

use crate::api::{ApiResult, blocking};

const MAX_LISTED: usize = 2000;

#[derive(Deserialize)]
pub(crate) struct FolderQuery {
    /// A path in any form that `/folder` accepts. An empty one means the project folder.
    path: String,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    path: String,
    parent: Option<String>,
    /// The sorted names of the subfolders, with hidden ones last.
    names: Vec<String>,
    notes: Vec<String>,
}

pub(crate) async fn list(
    State(chat): State<Chat>,
    Query(FolderQuery { path }): Query<FolderQuery>,
) -> ApiResult<Listing> {
    blocking(move || {
        let folder = chat.find_folder(&path)?;
        let path = folder.to_str().map(str::to_owned).ok_or_else(|| {
            Error::usage(format_args!("the name of {} is not UTF-8", folder.display()))
                .with_hint("Start `harness ui` in it instead.")
        })?;
        let entries = folder.read_dir()?.flatten().filter(|entry| entry.path().is_dir());
        let (names, unnamed): (Vec<_>, Vec<_>) =
            entries.map(|it| it.file_name().into_string()).partition(Result::is_ok);
        let mut names: Vec<_> = names.into_iter().flatten().collect();
        names.sort_by_cached_key(|name| (name.starts_with('.'), name.to_lowercase()));
        let left_out = [
            (unnamed.len(), "whose name is not UTF-8"),
            (
                names.drain(MAX_LISTED.min(names.len())..).count(),
                "more. Type the path of one to go there",
            ),
        ];
        let note = |(count, why)| {
            (count > 0).then(|| {
                format!("Not listed: {} {why}.", display::pluralize(count as u64, "folder"))
            })
        };
        let parent = folder.parent().and_then(Path::to_str).map(str::to_owned);
        Ok(Listing { path, parent, names, notes: left_out.into_iter().filter_map(note).collect() })
    })
    .await
}
