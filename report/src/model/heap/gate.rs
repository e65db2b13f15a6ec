//! Where a trace stands against the window of time that a filter selects.
//!
//! Allocations and frees have no time of their own. Each counts at the last timestamp before it: that
//! of a pause, a collection or a total, or the recorder's clock. So windows that meet share none, and
//! together have all.

use crate::model::selection::Window;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Before,
    Inside,
    After,
}

/// The edges of the window that one timestamp has passed, and their times.
#[derive(Default)]
pub(super) struct Crossed {
    pub(super) start: Option<u64>,
    pub(super) end: Option<u64>,
}

pub(super) struct Gate {
    window: Window,
    stage: Stage,
    /// Whether any of the trace is in the window.
    pub(super) was_inside: bool,
    /// The latest timestamp, and how many allocations came before it.
    latest: (u64, u64),
    /// The longest time between two timestamps that has an edge and an allocation in it.
    pub(super) blur: u64,
}

impl Gate {
    /// The gate of a trace that starts at `time`.
    pub(super) fn new(window: Window, time: u64) -> Self {
        let stage = stage(window, time);
        Self { window, stage, was_inside: stage == Stage::Inside, latest: (time, 0), blur: 0 }
    }

    pub(super) fn is_past(&self) -> bool {
        self.stage == Stage::After
    }

    /// Takes in a timestamp, which follows so many `allocations` in all.
    pub(super) fn pass(&mut self, time: u64, allocations: u64) -> Crossed {
        let (then, allocations_then) = self.latest;
        self.latest = (time.max(then), allocations);
        let (old, new) = (self.stage, stage(self.window, time));
        if new <= old {
            return Crossed::default();
        }
        (self.stage, self.was_inside) = (new, true);
        if allocations != allocations_then {
            self.blur = self.blur.max(time - then);
        }
        Crossed {
            start: (old == Stage::Before).then_some(self.window.from),
            end: (new == Stage::After).then_some(self.window.to),
        }
    }
}

fn stage(window: Window, time: u64) -> Stage {
    match time {
        _ if window.contains(time) => Stage::Inside,
        _ if time > window.to => Stage::After,
        _ => Stage::Before,
    }
}
