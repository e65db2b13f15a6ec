//! The results of a VM's own counts, as JSON.

use std::ffi::{CString, c_char};

use opscope_report::counts::{PcCountError, PcCounts};
use opscope_std::Vm;

use crate::arguments::given;
use crate::status::{Outcome, ask, bad, failed, free, make};

/// A copy of the VM's results, which has no scripts unless counting has stopped with results.
///
/// It and the functions that take it are left out of a library built without the `report` feature.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_read(vm: Option<&Vm>) -> Option<Box<PcCounts>> {
    make(|| match given(vm, "vm")?.count_results() {
        Some(recording) => PcCounts::read(&recording).map_err(failed),
        None => Ok(PcCounts::default()),
    })
}

/// How many scripts ran.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_count(results: Option<&PcCounts>) -> usize {
    ask(|| given(results, "results").map(PcCounts::count))
}

fn export(json: Result<String, PcCountError>) -> Outcome<*mut c_char> {
    Ok(CString::new(json.map_err(bad)?).map_err(failed)?.into_raw())
}

/// The JSON of a script's file, line, name and totals, for `opscope_json_free`. Scripts count from 0.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_summary(
    results: Option<&PcCounts>,
    script: usize,
) -> *mut c_char {
    ask(|| export(given(results, "results")?.summary(script)))
}

/// The JSON of a script's source, instructions and JIT blocks with their counts, for
/// `opscope_json_free`.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_contents(
    results: Option<&PcCounts>,
    script: usize,
) -> *mut c_char {
    ask(|| export(given(results, "results")?.contents(script)))
}

/// Frees a summary or contents, whose length must not have changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_json_free(json: *mut c_char) {
    if !json.is_null() {
        // SAFETY: the caller vouches that `export` made it.
        drop(unsafe { CString::from_raw(json) });
    }
}

/// Frees a copy of results.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_pccount_free(results: Option<Box<PcCounts>>) {
    free(results);
}
