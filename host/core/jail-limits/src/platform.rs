//! What differs between operating systems: how the machine's processes are listed.

use rustix::process::Pid;

#[derive(Debug, Clone, Copy)]
pub struct Process {
    pub pid: Pid,
    pub(crate) parent: Pid,
    pub(crate) threads: u64,
    /// Its memory in RAM, including mapped files and what it shares with other processes.
    pub(crate) resident_bytes: u64,
}

#[cfg(target_os = "linux")]
pub(crate) fn all_processes() -> Vec<Process> {
    let read = |entry: std::fs::DirEntry| {
        let pid = parse_pid(entry.file_name().to_str()?)?;
        // "PID (NAME) STATE PARENT ...", where the name may hold any bytes. See proc_pid_stat(5).
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let fields: Vec<_> = after_name.split_whitespace().collect();
        let resident_pages: u64 = fields.get(21)?.parse().ok()?;
        Some(Process {
            pid,
            parent: parse_pid(fields[1])?,
            threads: fields[17].parse().ok()?,
            resident_bytes: resident_pages * crate::sysconf(libc::_SC_PAGESIZE),
        })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect()
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn all_processes() -> Vec<Process> {
    let listed = std::process::Command::new("/bin/ps").args(["-axo", "pid=,ppid=,rss="]).output();
    let listed = listed.map(|output| output.stdout).unwrap_or_default();
    let read = |line: &str| {
        let mut fields = line.split_whitespace();
        Some(Process {
            pid: parse_pid(fields.next()?)?,
            parent: parse_pid(fields.next()?)?,
            threads: 1,
            resident_bytes: fields.next()?.parse::<u64>().ok()? << 10,
        })
    };
    String::from_utf8_lossy(&listed).lines().filter_map(read).collect()
}

pub(crate) fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok()?)
}
