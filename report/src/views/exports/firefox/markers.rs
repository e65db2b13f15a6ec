//! The spans of time that a track shows besides its samples.

use fxprof_processed_profile::{
    CategoryHandle, MarkerFieldFlags, MarkerFieldFormat, MarkerLocations, Profile as Document,
    StaticSchemaMarker, StaticSchemaMarkerField, StringHandle,
};

const LISTED: MarkerLocations = MarkerLocations::MARKER_CHART.union(MarkerLocations::MARKER_TABLE);

/// A time in which a flag was the highest that was set.
pub(super) struct Flag {
    pub(super) name: StringHandle,
    pub(super) number: u8,
}

impl StaticSchemaMarker for Flag {
    const UNIQUE_MARKER_TYPE_NAME: &str = "Flag";
    const LOCATIONS: MarkerLocations = LISTED.union(MarkerLocations::TIMELINE_OVERVIEW);
    const FIELDS: &[StaticSchemaMarkerField] = &[StaticSchemaMarkerField {
        key: "flag",
        label: "Flag",
        format: MarkerFieldFormat::Integer,
        flags: MarkerFieldFlags::empty(),
    }];

    fn name(&self, _: &mut Document) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut Document) -> CategoryHandle {
        CategoryHandle::OTHER
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.name
    }

    fn number_field_value(&self, _: u32) -> f64 {
        self.number.into()
    }
}

/// A pause, a collection, or a note on those that are left out.
pub(super) struct Collector {
    pub(super) name: StringHandle,
    pub(super) category: CategoryHandle,
}

impl StaticSchemaMarker for Collector {
    const UNIQUE_MARKER_TYPE_NAME: &str = "Collector";
    const LOCATIONS: MarkerLocations = LISTED.union(MarkerLocations::TIMELINE_MEMORY);
    const FIELDS: &[StaticSchemaMarkerField] = &[];

    fn name(&self, _: &mut Document) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut Document) -> CategoryHandle {
        self.category
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.name
    }

    fn number_field_value(&self, _: u32) -> f64 {
        0.0
    }
}
