//! The disk and the memory that a run takes, read from outside.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::footprint;
use crate::statistics::Estimate;

/// Short enough to see the second file that exists while segments are dropped.
const INTERVAL: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Usage {
    /// The most bytes in the recording's folder at one time.
    pub disk: u64,
    /// The [`memory`] of the server's first process and of the recorder, at even intervals.
    pub program: Vec<f64>,
    pub recorder: Vec<f64>,
}

pub fn watch(folder: &Path, is_over: &AtomicBool) -> Result<Usage> {
    let (folder, mut usage) = (fs::canonicalize(folder)?, Usage::default());
    let named = |id: u32, name: &str| {
        fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|it| it.starts_with(name))
    };
    let ids = footprint::descendants();
    let recorder = ids.iter().find(|&&id| named(id, "opscope-record")).context("no recorder")?;
    let is_server = |&&id: &&u32| {
        footprint::figure(id, "status", "PPid:").is_some_and(|it| named(it, "opscope-keeper"))
    };
    let program = ids.iter().find(is_server).context("no server")?;
    for turn in (0..).take_while(|_| !is_over.load(Relaxed)) {
        // A file that has no name, or no longer has one, still takes room while the recorder holds it.
        let mut open = entries(format!("/proc/{recorder}/fd"));
        open.retain(|it| fs::read_link(it).is_ok_and(|it| it.starts_with(&folder)));
        let files = entries(&folder).into_iter().chain(open).filter_map(|it| it.metadata().ok());
        let sizes =
            BTreeMap::from_iter(files.filter(|it| it.is_file()).map(|it| (it.ino(), it.len())));
        usage.disk = usage.disk.max(sizes.values().sum());
        if turn % 100 == 0 {
            usage.program.extend(memory(*program));
            usage.recorder.extend(memory(*recorder));
        }
        thread::sleep(INTERVAL);
    }
    Ok(usage)
}

/// A process's own and shared MiB. Its code is left out, since the system takes those pages back at will.
fn memory(id: u32) -> Option<f64> {
    let parts = ["RssAnon:", "RssShmem:", "VmSwap:"].map(|it| footprint::figure(id, "status", it));
    parts.into_iter().sum::<Option<u32>>().map(|it| f64::from(it) / 1024.0)
}

fn entries(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect()
}

/// The typical value in each quarter of a series.
pub fn by_quarter(series: &[f64]) -> Vec<f64> {
    let quarters = series.chunks(series.len().div_ceil(4).max(1));
    quarters.filter_map(|it| Estimate::of(it.iter().copied())).map(|it| it.value).collect()
}
