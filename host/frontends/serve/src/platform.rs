//! What differs between operating systems.

/// Lowers the calling thread's priority. Linux sets priorities per thread, so the server's thread
/// stays ahead of hundreds of run threads.
pub(crate) fn lower_thread_priority() {
    const NICE_INCREMENT: i32 = 10;
    if cfg!(target_os = "linux") {
        let ours = rustix::process::getpriority_process(Some(rustix::process::getpid()));
        let _ =
            ours.and_then(|ours| rustix::process::setpriority_process(None, ours + NICE_INCREMENT));
    }
}
