//! The kernel's own accounts of a thread, which need no privilege.
//!
//! `getrusage` tells only about the calling thread, so any other reads the same figures in `/proc`.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::thread::{self, ThreadId};

use super::{PerfEvent, Source, Tally, Unmeasured};
use crate::system::{own_usage, stat_field};

/// Where the accounts keep one event.
struct Account {
    /// Its file in the thread's folder of `/proc`.
    file: &'static str,
    in_text: fn(&str) -> Option<u64>,
    in_rusage: Option<fn(&libc::rusage) -> libc::c_long>,
}

struct Usage {
    account: Account,
    /// The thread, if it is in this process.
    thread: Option<ThreadId>,
    /// Opened at once, since a thread's number names another after it ends.
    file: Result<File, Unmeasured>,
    /// Kept, so that reading touches no fresh page.
    text: Vec<u8>,
}

pub(super) fn open(event: PerfEvent, other: Option<u32>) -> Option<Box<dyn Source>> {
    let account = match event {
        PerfEvent::PageFaults => Account {
            file: "stat",
            in_text: |text| Some(stat_field(text, 10)? + stat_field(text, 12)?),
            in_rusage: Some(|usage| usage.ru_minflt.wrapping_add(usage.ru_majflt)),
        },
        PerfEvent::MajorPageFaults => Account {
            file: "stat",
            in_text: |text| stat_field(text, 12),
            in_rusage: Some(|usage| usage.ru_majflt),
        },
        PerfEvent::ContextSwitches => Account {
            file: "status",
            in_text: |text| {
                let involuntary = labelled(text, "nonvoluntary_ctxt_switches")?;
                Some(labelled(text, "voluntary_ctxt_switches")? + involuntary)
            },
            in_rusage: Some(|usage| usage.ru_nvcsw.wrapping_add(usage.ru_nivcsw)),
        },
        PerfEvent::CpuMigrations => Account {
            file: "sched",
            in_text: |text| labelled(text, "se.nr_migrations"),
            in_rusage: None,
        },
        _ => return None,
    };
    let folder = other.map_or("thread-self".into(), |thread| format!("{thread}/task/{thread}"));
    let file = File::open(format!("/proc/{folder}/{}", account.file)).map_err(|error| match error
        .kind()
    {
        io::ErrorKind::NotFound => Unmeasured::OtherThread,
        _ => error.into(),
    });
    let mut usage = Usage {
        account,
        thread: other.is_none().then(|| thread::current().id()),
        file,
        text: Vec::new(),
    };
    usage.read().ok()?;
    Some(Box::new(usage))
}

impl Source for Usage {
    fn read(&mut self) -> Result<Tally, Unmeasured> {
        let count = match self.account.in_rusage {
            Some(figure) if Some(thread::current().id()) == self.thread => {
                (figure(&own_usage()?) as usize) as u64
            }
            _ => {
                let file = self.file.as_mut().map_err(|reason| *reason)?;
                self.text.clear();
                file.rewind()?;
                file.read_to_end(&mut self.text)?;
                (self.account.in_text)(&String::from_utf8_lossy(&self.text))
                    .ok_or(Unmeasured::OtherThread)?
            }
        };
        Ok(Tally { count, ..Tally::default() })
    }
}

fn labelled(text: &str, label: &str) -> Option<u64> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.trim_end() == label)?.1.trim().parse().ok()
}
