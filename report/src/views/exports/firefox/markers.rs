//! The spans of time that a track shows besides its samples.

use fxprof_processed_profile::{
    CategoryHandle, Marker, MarkerFieldFlags, MarkerFieldFormat, MarkerLocations, MarkerTypeHandle,
    Profile as Document, RuntimeSchemaMarkerField, RuntimeSchemaMarkerSchema, StringHandle,
};

/// The kinds of marker, as the document knows them.
#[derive(Clone, Copy)]
pub(super) struct Kinds {
    /// A time in which a flag was the highest that was set.
    pub(super) flag: Kind,
    /// A time in which a label had one value. It is named for the key, so each key is a row.
    pub(super) label: Kind,
    /// A pause or a collection, which the viewer also draws on the memory track.
    pub(super) collector: Kind,
    /// Something that a reader must know.
    pub(super) note: Kind,
}

#[derive(Clone, Copy)]
pub(super) struct Kind {
    schema: MarkerTypeHandle,
    category: CategoryHandle,
}

impl Kinds {
    pub(super) fn new(document: &mut Document, collector_category: CategoryHandle) -> Self {
        let mut kind = |name: &str, also_in, field: Option<(&str, _)>, category| {
            let field = field.map(|(key, format)| RuntimeSchemaMarkerField {
                key: key.to_lowercase(),
                label: key.into(),
                format,
                flags: MarkerFieldFlags::SEARCHABLE,
            });
            let text = field.as_ref().filter(|it| it.format == MarkerFieldFormat::String);
            let text = text.map(|field| format!("{{marker.data.{}}}", field.key));
            let schema = document.register_marker_type(RuntimeSchemaMarkerSchema {
                type_name: name.into(),
                description: None,
                locations: MarkerLocations::MARKER_CHART | MarkerLocations::MARKER_TABLE | also_in,
                chart_label: text.clone(),
                tooltip_label: None,
                table_label: text,
                fields: field.into_iter().collect(),
                graphs: Vec::new(),
            });
            Kind { schema, category }
        };
        let (overview, other) = (MarkerLocations::TIMELINE_OVERVIEW, CategoryHandle::OTHER);
        Self {
            flag: kind("Flag", overview, Some(("Flag", MarkerFieldFormat::Integer)), other),
            label: kind("Label", overview, Some(("Value", MarkerFieldFormat::String)), other),
            collector: kind(
                "Collector",
                MarkerLocations::TIMELINE_MEMORY,
                None,
                collector_category,
            ),
            note: kind(
                "Note",
                MarkerLocations::empty(),
                Some(("Text", MarkerFieldFormat::String)),
                other,
            ),
        }
    }
}

/// A marker. Its kind has at most one field, which takes the text or the number.
pub(super) struct Span<'a> {
    pub(super) kind: Kind,
    pub(super) name: &'a str,
    pub(super) text: StringHandle,
    pub(super) number: u8,
}

impl Marker for Span<'_> {
    fn marker_type(&self, _: &mut Document) -> MarkerTypeHandle {
        self.kind.schema
    }

    fn name(&self, document: &mut Document) -> StringHandle {
        document.intern_string(self.name)
    }

    fn category(&self, _: &mut Document) -> CategoryHandle {
        self.kind.category
    }

    fn string_field_value(&self, _: u32) -> StringHandle {
        self.text
    }

    fn number_field_value(&self, _: u32) -> f64 {
        self.number.into()
    }
}
