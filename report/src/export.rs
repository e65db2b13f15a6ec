//! Profiles in formats that other programs open.
//!
//! All but [`folded`] are features of this crate, of the same name, and off by default. In each, a
//! function has the self time that it has in the report, and the samples add up to the report's.
//! Where a format has no time for a sample, one of several base periods counts that many times.

#[cfg(feature = "firefox")]
pub mod firefox;
pub mod folded;
#[cfg(feature = "html")]
pub mod html;
mod labels;
mod outline;
#[cfg(feature = "pprof")]
pub mod pprof;
#[cfg(any(feature = "html", feature = "pprof"))]
mod sites;

/// What a reader must know before trusting the samples or the GC figures.
#[cfg(any(feature = "html", feature = "pprof"))]
fn caveats(profile: &crate::Profile) -> Vec<String> {
    let mut caveats = profile.caveats();
    let of_heap = profile.heap.iter().flat_map(|heap| heap.warnings(&profile.tables));
    caveats.extend(of_heap.map(|warning| format!("GC trace: {warning}")));
    caveats
}
