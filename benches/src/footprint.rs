//! The memory of several processes that share pages, as a script and its recorder do.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, iter, process, thread};

const INTERVAL: Duration = Duration::from_millis(20);

/// Does `work`, and also returns the most MiB that this process's descendants had together at one
/// time. That is the sum of their proportional set sizes, in which a shared page counts once.
pub fn watch<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0.0_f64;
            while !done.load(Relaxed) {
                thread::sleep(INTERVAL);
                let sizes = descendants().into_iter().map(|id| figure(id, "smaps_rollup", "Pss:"));
                peak = peak.max(f64::from(sizes.flatten().sum::<u32>()) / 1024.0);
            }
            peak
        });
        let result = work();
        done.store(true, Relaxed);
        (result, watcher.join().expect("the watcher does not panic"))
    })
}

/// The ids of this process's descendants.
pub fn descendants() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let parents: HashMap<u32, u32> =
        ids.filter_map(|id| Some((id, figure(id, "status", "PPid:")?))).collect();
    let is_descendant = |id: &u32| {
        let ancestors = iter::successors(parents.get(id), |parent| parents.get(parent));
        ancestors.take(parents.len()).any(|&ancestor| ancestor == process::id())
    };
    parents.keys().copied().filter(is_descendant).collect()
}

/// The number after `label` in one of a process's files, unless the process has ended.
pub fn figure(process: u32, file: &str, label: &str) -> Option<u32> {
    let text = fs::read_to_string(format!("/proc/{process}/{file}")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}
