//! Counts the month's searches on Serper, the one service with a quota.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use harness_sdk::context;
use jiff::Timestamp;

use crate::data;

/// Counts one search. From nine tenths of `quota` on, it warns the user and gives the warning.
pub fn count_search(quota: u64) -> Option<String> {
    let warning = match add_one(&data::folder("searches")?) {
        Ok(used) if quota == 0 || used < quota - quota / 10 => return None,
        Ok(used) => format!("{used} of this month's {quota} Serper searches are used."),
        Err(error) => format!("This search could not be counted against the quota: {error}."),
    };
    context::report_progress(&warning);
    Some(format!("[{warning} Search sparingly.]"))
}

/// A month's file grows by a byte for each search, since an append needs no lock.
fn add_one(folder: &Path) -> io::Result<u64> {
    let path = folder.join(Timestamp::now().strftime("%Y-%m").to_string());
    File::options().create(true).append(true).open(&path)?.write_all(b".")?;
    Ok(fs::metadata(path)?.len())
}
