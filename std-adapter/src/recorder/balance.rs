//! Keeps missed ticks from skewing the share of waiting.
//!
//! A sampler that is short of CPU gets it most easily while the VM is blocked, so it misses fewer
//! ticks there. The ticks that it missed elsewhere cannot be made up, but leaving out as large a
//! part of the waiting ones evens the two again.

/// Ticks that were taken, and that were due, lately.
struct Delivery {
    taken: f32,
    due: f32,
}

impl Delivery {
    /// A start that one early miss does not upset.
    const FULL: Self = Self { taken: 32.0, due: 32.0 };
    /// About how many ticks "lately" means.
    const WINDOW: f32 = 8192.0;

    fn add(&mut self, taken: f32, due: f32) {
        let keep = if self.due > Self::WINDOW { 0.5 } else { 1.0 };
        *self = Self { taken: self.taken * keep + taken, due: self.due * keep + due };
    }

    fn rate(&self) -> f32 {
        self.taken / self.due
    }
}

pub(super) struct Balance {
    /// Out of waiting, and in it.
    deliveries: [Delivery; 2],
    was_waiting: bool,
    /// The part of a waiting tick that is owed to the recording.
    credit: f32,
}

impl Balance {
    pub(super) fn new() -> Self {
        Self { deliveries: [Delivery::FULL; 2], was_waiting: false, credit: 0.0 }
    }

    /// Whether to keep a tick that was taken after a late sampler had `missed` others.
    pub(super) fn keeps(&mut self, waiting: bool, missed: u64) -> bool {
        let waited_throughout = std::mem::replace(&mut self.was_waiting, waiting) && waiting;
        if missed != 0 {
            self.deliveries[usize::from(waited_throughout)].add(0.0, missed as f32);
        }
        self.deliveries[usize::from(waiting)].add(1.0, 1.0);
        if !waiting {
            return true;
        }
        let [running, waiting] = &self.deliveries;
        self.credit += (running.rate() / waiting.rate()).min(1.0);
        let keep = self.credit >= 0.5;
        self.credit -= f32::from(u8::from(keep));
        keep
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of waiting that is read, of a true quarter, and how many waiting ticks are left out.
    fn read(running_rate: f32, waiting_rate: f32) -> (f64, u32) {
        let (mut balance, mut random) = (Balance::new(), fastrand::Rng::with_seed(3));
        let (mut kept, mut missed, mut left_out) = ([0.0; 2], 0, 0);
        for period in 0..200_000 {
            let waiting = period % 400 >= 300;
            if random.f32() >= if waiting { waiting_rate } else { running_rate } {
                missed += 1;
            } else if balance.keeps(waiting, std::mem::take(&mut missed)) {
                kept[usize::from(waiting)] += 1.0;
            } else {
                left_out += 1;
            }
        }
        (kept[1] / (kept[0] + kept[1]), left_out)
    }

    #[test]
    fn waiting_keeps_its_share_when_ticks_are_missed_while_the_vm_runs() {
        for (running, waiting) in [(0.3, 1.0), (0.25, 0.7), (0.9, 1.0), (0.5, 0.5)] {
            let (share, _) = read(running, waiting);
            assert!((share - 0.25).abs() < 0.01, "{share} at {running} and {waiting}");
        }
    }

    #[test]
    fn nothing_is_left_out_when_nothing_is_missed() {
        assert_eq!(read(1.0, 1.0), (0.25, 0));
    }
}
