//! Finds the binary that is started again as a helper.

use std::ffi::{CStr, OsStr};
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Returns a path to the running binary. On Linux it stays valid even if a command has replaced the
/// binary on disk.
pub fn this_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Whether [`this_program`] holds this code, and so takes up a role when it is started. It does not if
/// it is the dynamic loader, or a program that has loaded the harness as a shared library.
pub fn can_start_itself() -> bool {
    let code = can_start_itself as *const ();
    let holder = if cfg!(target_os = "linux") {
        file_mapped_at(code.addr()).zip(std::env::current_exe().ok())
    } else {
        image_at(code).zip(this_program().and_then(std::fs::canonicalize).ok())
    };
    holder.is_some_and(|(holder, program)| holder == program)
}

/// Asks Linux, whose list has lines of the form "START-END MODE OFFSET DEVICE INODE PATH".
fn file_mapped_at(address: usize) -> Option<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|byte| *byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|byte| *byte == b'/')?);
        let mut bounds = str::from_utf8(fields).ok()?.split(['-', ' ']);
        let mut bound = || usize::from_str_radix(bounds.next()?, 16).ok();
        (bound()?..bound()?).contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}

/// Asks the dynamic loader, and returns a real path.
fn image_at(address: *const ()) -> Option<PathBuf> {
    let mut image = MaybeUninit::uninit();
    #[allow(unsafe_code, reason = "std cannot tell which file an address belongs to")]
    // SAFETY: on success the call has filled `image`, whose name lives as long as this code does.
    let name = unsafe {
        let is_found = libc::dladdr(address.cast(), image.as_mut_ptr()) != 0;
        is_found.then(|| CStr::from_ptr(image.assume_init().dli_fname))?
    };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}
