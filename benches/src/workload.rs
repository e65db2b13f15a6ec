//! The scripts in `workloads`. Each takes a scale, and prints a checksum.

use crate::bench::Bench;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Workload {
    pub name: &'static str,
    /// Whether it is kept out of all tuning.
    pub held_out: bool,
    /// The Debian packages that it cannot run without.
    needs: &'static [&'static str],
}

pub const fn tuned(name: &'static str) -> Workload {
    Workload { name, held_out: false, needs: &[] }
}

const fn held_out(name: &'static str) -> Workload {
    Workload { held_out: true, ..tuned(name) }
}

pub const EMPTY: Workload = tuned("empty");
pub const SHORT: Workload = held_out("short");
pub const TREES: Workload = tuned("trees");
pub const RECORDS: Workload = tuned("records");
pub const LUACHECK: Workload =
    Workload { needs: &["lua-check", "lua-penlight"], ..tuned("luacheck") };

pub const ALL: [Workload; 17] = [
    tuned("calls"),
    tuned("tables"),
    tuned("strings"),
    tuned("floats"),
    tuned("closures"),
    tuned("coroutines"),
    TREES,
    RECORDS,
    tuned("methods"),
    tuned("sorting"),
    tuned("errors"),
    LUACHECK,
    Workload { needs: &["lua-dkjson"], ..tuned("dkjson") },
    held_out("deep"),
    held_out("chunks"),
    held_out("life"),
    held_out("vectors"),
];

impl Workload {
    /// Its Lua script, from the folder of this crate.
    pub fn script(self) -> String {
        format!("workloads/{}{}.lua", if self.held_out { "held-out/" } else { "" }, self.name)
    }

    /// Whether it has the packages that it needs. If not, this says that it is missing.
    pub fn is_installed(self, bench: &Bench) -> bool {
        let runs = || bench.output(&format!("{{baseline}} {} 0", self.script())).is_ok();
        let installed = self.needs.is_empty() || runs();
        if !installed {
            println!(
                "Missing: the workload {}, which needs {}.\n",
                self.name,
                self.needs.join(" and ")
            );
        }
        installed
    }

    pub fn is_allocation_heavy(self) -> bool {
        self == TREES || self == RECORDS
    }

    /// Its name in a table.
    pub fn label(self) -> String {
        format!("{}{}", self.name, if self.held_out { " (held out)" } else { "" })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn every_workload_has_its_script() {
        for workload in ALL.into_iter().chain([EMPTY, SHORT]) {
            assert!(
                Path::new(crate::bench::ROOT).join(workload.script()).is_file(),
                "{workload:?}"
            );
        }
    }
}
