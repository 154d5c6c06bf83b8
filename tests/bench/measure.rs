//! What a run of a program costs, as the kernel counts it.

use std::fmt;
use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use harness_test_support::Scratch;
use wait4::Wait4;

pub const RUNS: usize = 11;

#[derive(Debug)]
pub struct Cost {
    pub wall_ms: f64,
    /// User and system time, of all threads.
    pub cpu_ms: f64,
    pub stdout: Vec<u8>,
    peak_mib: f64,
    inherited_mib: f64,
}

#[derive(Debug)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    pub unit: &'static str,
    /// The most that it may be; none for a figure that is only reported.
    pub target: Option<f64>,
}

/// Nothing is installed or compiled in it yet.
pub fn new_home() -> Scratch {
    Scratch::new(std::env::var_os("HARNESS_BENCH_BINARY").expect("scripts/bench to run this"))
}

pub fn cost_of(command: &mut Command) -> Cost {
    // A child's peak starts at its parent's, so ours is set back to what we hold now.
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let inherited_mib = peak_mib_of(std::process::id());
    let start = Instant::now();
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .expect("the program to be installed");
    let mut stdout = Vec::new();
    child.stdout.take().unwrap().read_to_end(&mut stdout).unwrap();
    let used = child.wait4().unwrap();
    assert!(used.status.success(), "{command:?} ended with {}", used.status);
    Cost {
        wall_ms: start.elapsed().as_secs_f64() * 1000.0,
        cpu_ms: (used.rusage.utime + used.rusage.stime).as_secs_f64() * 1000.0,
        peak_mib: used.rusage.maxrss as f64 / f64::from(1 << 20),
        inherited_mib,
        stdout,
    }
}

pub fn peak_mib_of(process: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let kib = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap();
    kib.parse::<f64>().unwrap() / 1024.0
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Cost {
    pub fn peak_mib(&self) -> f64 {
        let Self { peak_mib, inherited_mib, .. } = *self;
        assert!(peak_mib > inherited_mib + 1.0, "our own {inherited_mib} MiB hide the peak");
        peak_mib
    }
}

impl Figure {
    pub fn new(name: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { name: name.into(), value, unit, target: None }
    }

    pub fn at_most(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn is_met(&self) -> bool {
        self.target.is_none_or(|target| self.value <= target)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:<72} {:>7.2} {:<3}", self.name, self.value, self.unit)?;
        match self.target {
            Some(target) => write!(
                formatter,
                "  target {target:.2}: {}",
                if self.is_met() { "met" } else { "MISSED" }
            ),
            None => Ok(()),
        }
    }
}
