//! pprof's format: samples and wall time by stack, and what a GC trace says by allocation site.

mod messages;

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use super::names::{IDLE, Names};
use crate::Profile;
use crate::model::heap::HeapProfile;
use crate::model::tables::FunctionId;
use crate::model::time::{Activity, Weight};
use crate::views::sites::{self, Allocations};

const WALL: (&str, &str) = ("wall", "nanoseconds");
const TIME_TYPES: [(&str, &str); 2] = [("samples", "count"), WALL];
/// Go's names, which every reader knows.
const HEAP_TYPES: [(&str, &str); 4] = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
];
const MAPPING: u64 = 1;

/// Writes `profile` as a gzipped pprof profile.
///
/// Read it with [`Options::stack_lines`](crate::Options::stack_lines). Each sample has the label
/// `state`: `vm`, `helper`, `host`, `waiting`, `preempted` or `idle`.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let heap = profile.heap.as_ref().filter(|heap| heap.total.is_some());
    let mut writer = Writer {
        profile,
        labels: Names::new(&profile.tables),
        out: BufWriter::new(GzEncoder::new(out, Compression::default())),
        rest: messages::Profile::default(),
        strings: FxHashMap::default(),
        functions: FxHashMap::default(),
        locations: FxHashMap::default(),
    };
    writer.describe(heap.is_some());
    writer.stacks()?;
    if let Some(heap) = heap {
        writer.allocations(heap)?;
    }
    writer.out.write_all(&writer.rest.encode_to_vec())?;
    writer.out.into_inner()?.finish().map(drop)
}

struct Writer<'a> {
    profile: &'a Profile,
    labels: Names,
    out: BufWriter<GzEncoder<&'a mut dyn Write>>,
    /// All but the samples. Those repeat their whole stacks, so they go out one by one, as
    /// messages that a reader merges with this one.
    rest: messages::Profile,
    strings: FxHashMap<String, i64>,
    /// By name and file.
    functions: FxHashMap<(i64, i64), u64>,
    /// By function and line.
    locations: FxHashMap<(u64, u32), u64>,
}

impl Writer<'_> {
    fn describe(&mut self, with_heap: bool) {
        let Profile { tables, states, .. } = self.profile;
        let total = states.total();
        self.string("");
        let types = TIME_TYPES.iter().chain(HEAP_TYPES.iter().filter(|_| with_heap));
        self.rest.sample_type = types.map(|&it| self.value_type(it)).collect();
        self.rest.default_sample_type = self.string(match total {
            Weight { samples: 0, .. } if with_heap => "alloc_space",
            Weight { nanos: 0, .. } => "samples",
            _ => WALL.0,
        });
        self.rest.period_type = Some(self.value_type(WALL));
        self.rest.period = self.profile.heading.period.unwrap_or(0.0).round() as i64;
        self.rest.time_nanos = signed(tables.runs.first().map_or(0, |run| run.unix_time));
        self.rest.duration_nanos = signed(self.profile.heading.nanos);
        self.rest.comment =
            self.profile.caveats().iter().map(|it| self.string(&it.to_string())).collect();
        let filename = self.string(tables.runs.first().map_or("", |run| &run.program));
        // Saying that all is resolved keeps readers from looking for a binary.
        self.rest.mapping.push(messages::Mapping {
            id: MAPPING,
            filename,
            has_functions: true,
            has_filenames: true,
            has_line_numbers: true,
        });
    }

    fn stacks(&mut self) -> io::Result<()> {
        let Profile { tree, states, .. } = self.profile;
        let locations: Vec<_> =
            tree.nodes.iter().map(|node| self.code_location(node.function, node.line)).collect();
        for ((leaf, activity), weight) in self.profile.figures.samples.by_activity() {
            let stack = std::iter::successors(Some(leaf), |&node| tree[node].parent);
            {
                let state = match activity {
                    Activity::Code => "vm",
                    Activity::Helper => "helper",
                    Activity::Host => "host",
                    Activity::Waiting => "waiting",
                    Activity::Preempted => "preempted",
                };
                self.time(stack.clone().map(|node| locations[node.index()]), state, weight)?;
            }
        }
        if states.idle.is_zero() {
            return Ok(());
        }
        let idle = self.named_location(IDLE);
        self.time([idle].into_iter(), "idle", states.idle)
    }

    fn time(
        &mut self,
        stack: impl Iterator<Item = u64>,
        state: &str,
        weight: Weight,
    ) -> io::Result<()> {
        if weight.is_zero() {
            return Ok(());
        }
        let label = messages::Label { key: self.string("state"), text: self.string(state) };
        self.sample(stack.collect(), &[weight.samples, weight.nanos], Some(label))
    }

    fn allocations(&mut self, heap: &HeapProfile) -> io::Result<()> {
        for row in sites::rows(&self.profile.tables, heap) {
            let location = match row.function {
                Some(function) => self.code_location(function, row.line),
                None => self.named_location(&row.label),
            };
            let Allocations { allocated, bytes, live, live_bytes } = row.allocations;
            self.sample(vec![location], &[0, 0, allocated, bytes, live, live_bytes], None)?;
        }
        Ok(())
    }

    fn sample(
        &mut self,
        location_id: Vec<u64>,
        values: &[u64],
        label: Option<messages::Label>,
    ) -> io::Result<()> {
        let mut value: Vec<_> = values.iter().copied().map(signed).collect();
        value.resize(self.rest.sample_type.len(), 0);
        let sample = vec![messages::Sample { location_id, value, label }];
        self.out.write_all(&messages::Profile { sample, ..Default::default() }.encode_to_vec())
    }

    fn code_location(&mut self, id: FunctionId, line: u32) -> u64 {
        let function = &self.profile.tables[id];
        let label = self.labels[id].to_owned();
        self.location(&label, function.file.as_deref().unwrap_or(""), function.line, line)
    }

    fn named_location(&mut self, name: &str) -> u64 {
        self.location(name, "", 0, 0)
    }

    fn location(&mut self, name: &str, file: &str, start_line: u32, line: u32) -> u64 {
        let (name, filename) = (self.string(name), self.string(file));
        let rest = &mut self.rest;
        let function_id = *self.functions.entry((name, filename)).or_insert_with(|| {
            let (id, start_line) = (rest.function.len() as u64 + 1, start_line.into());
            rest.function.push(messages::Function { id, name, filename, start_line });
            id
        });
        *self.locations.entry((function_id, line)).or_insert_with(|| {
            let id = rest.location.len() as u64 + 1;
            let line = Some(messages::Line { function_id, line: line.into() });
            rest.location.push(messages::Location { id, mapping_id: MAPPING, line });
            id
        })
    }

    fn value_type(&mut self, (name, unit): (&str, &str)) -> messages::ValueType {
        messages::ValueType { name: self.string(name), unit: self.string(unit) }
    }

    fn string(&mut self, text: &str) -> i64 {
        *self.strings.entry(text.to_owned()).or_insert_with(|| {
            self.rest.string_table.push(text.to_owned());
            self.rest.string_table.len() as i64 - 1
        })
    }
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}
