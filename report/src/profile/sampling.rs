//! Turns ticks, walks and tallies into a profile.

use opscope_core::format::Malformed;
use opscope_core::format::record::Record;

use super::Profile;
use crate::tables::Tables;

pub(crate) struct Sampling;

impl Sampling {
    pub(crate) fn new(_timeline: bool) -> Self {
        Self
    }

    pub(crate) fn record(&mut self, _: &mut Tables, _: &Record<'_>) -> Result<(), Malformed> {
        Ok(())
    }

    pub(crate) fn finish(self, tables: Tables) -> Profile {
        Profile { tables, ..Profile::default() }
    }
}
