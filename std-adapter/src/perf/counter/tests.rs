mod real_kernel;
mod simulated_kernel;

use std::{ptr, thread, time::Duration};

use crate::system::own_usage;
use crate::{PerfEvent, PerfMeasurement};

/// The faults that the test's own code and stack can add, the first time that they are used.
const STRAY_FAULTS: u64 = 40;

fn touch_fresh_pages(pages: usize) {
    // SAFETY: the writes stay inside a new private mapping, which nothing else knows of.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        let start = libc::mmap(ptr::null_mut(), pages * page, access, private, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        libc::madvise(start, pages * page, libc::MADV_NOHUGEPAGE);
        (0..pages).for_each(|index| start.cast::<u8>().add(index * page).write_volatile(1));
        libc::munmap(start, pages * page);
    }
}

/// A sleep can be over before the thread has left its CPU, and then it does not count.
fn leave_the_cpu(times: libc::c_long) {
    let until = own_usage().unwrap().ru_nvcsw + times;
    while own_usage().unwrap().ru_nvcsw < until {
        thread::sleep(Duration::from_millis(1));
    }
}

fn exact(measurement: &PerfMeasurement, event: PerfEvent) -> u64 {
    let count = measurement.read(event).unwrap();
    assert!(!count.scaled);
    count.value
}

#[track_caller]
fn assert_page_faults(measurement: &PerfMeasurement, pages: u64) {
    let faults = exact(measurement, PerfEvent::PageFaults);
    assert!((pages..=pages + STRAY_FAULTS).contains(&faults), "{faults} faults for {pages} pages");
}
