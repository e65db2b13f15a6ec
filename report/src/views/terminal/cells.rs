//! Samples as the cells of a table. A cell for no samples is empty, so that a column of none is left out.

use crate::model::time::Weight;
use crate::text;

pub(super) fn share(part: Weight, whole: Weight) -> String {
    if part.is_zero() { String::new() } else { text::percent(part.share(whole)) }
}

pub(super) fn samples(weight: Weight) -> String {
    if weight.is_zero() { String::new() } else { text::count(weight.samples) }
}

pub(super) fn time(weight: Weight) -> String {
    if weight.nanos == 0 { String::new() } else { text::duration(weight.nanos as f64) }
}
