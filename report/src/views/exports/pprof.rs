//! pprof's format: time by stack, and what a GC trace says by allocation site.
//!
//! Pyroscope files a whole profile under one name: `wall` if it has that sample type, and otherwise
//! `process_cpu` or `memory`, by its first type of either sort. So a profile has `wall` only if it
//! is about wall time, and [`write_heap`] writes the heap alone.

mod messages;

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;

use super::names::{IDLE, Names};
use super::notes;
use super::periods::Periods;
use crate::model::tables::FunctionId;
use crate::model::time::{Activity, Context, Frame, Total};
use crate::views::sites::{self, Allocations};
use crate::{Profile, Topic};
use messages::Label;

/// The name and unit of a value.
type ValueType = (&'static str, &'static str);

const SAMPLES: ValueType = ("samples", "count");
const WALL: ValueType = ("wall", "nanoseconds");
const CPU: ValueType = ("cpu", "nanoseconds");
/// Go's names, which every reader knows.
const ALLOCATED: ValueType = ("alloc_space", "bytes");
const HEAP: [ValueType; 4] =
    [("alloc_objects", "count"), ALLOCATED, ("inuse_objects", "count"), ("inuse_space", "bytes")];
const SPACE: ValueType = ("space", "bytes");

/// The keys of the labels that do not come from the program.
const OWN_KEYS: [&str; 6] = ["state", "vm", "vm_number", "process", "pid", "flag"];
const MAPPING: u64 = 1;

/// Writes `profile` as a gzipped pprof profile of its time, and of its heap if it has one.
///
/// Read it with [`Options::stack_lines`](crate::Options::stack_lines).
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let Profile { heading, states, heap, .. } = profile;
    let (total, has_heap) = (states.total(), heap.as_ref().is_some_and(|it| it.total.is_some()));
    if has_heap && heading.hz_asked == Some(0) && total.is_zero() {
        return write_heap(profile, out);
    }
    let clock = if profile.filter().cpu { CPU } else { WALL };
    let mut types = vec![SAMPLES, clock];
    types.extend((clock == WALL && states.waiting.is_some()).then_some(CPU));
    types.extend(HEAP.iter().filter(|_| has_heap));
    let default = match (total.samples, total.nanos) {
        (0, _) if has_heap => ALLOCATED,
        (_, 0) => SAMPLES,
        _ => clock,
    };
    let mut writer = Writer::new(profile, types, out);
    let period = (clock, heading.period.unwrap_or(0.0).round() as i64);
    writer.describe(default, period, &[Topic::Samples, Topic::Tree, Topic::Heap]);
    writer.stacks()?;
    writer.allocations()?;
    writer.finish()
}

/// Writes the heap of `profile` alone, with the types of one of Go's heap profiles.
///
/// Read it with [`Options::heap`](crate::Options::heap).
pub fn write_heap(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer::new(profile, HEAP.into(), out);
    // A period of one byte says that every allocation is there.
    writer.describe(ALLOCATED, (SPACE, 1), &[Topic::Heap]);
    writer.allocations()?;
    writer.finish()
}

struct Writer<'a> {
    profile: &'a Profile,
    types: Vec<ValueType>,
    names: Names,
    out: BufWriter<GzEncoder<&'a mut dyn Write>>,
    /// All but the samples. Those repeat their whole stacks, so they go out one by one, as
    /// messages that a reader merges with this one.
    rest: messages::Profile,
    strings: FxHashMap<String, i64>,
    functions: FxHashMap<FunctionId, u64>,
    locations: FxHashMap<Frame, u64>,
}

impl<'a> Writer<'a> {
    fn new(profile: &'a Profile, types: Vec<ValueType>, out: &'a mut dyn Write) -> Self {
        let (rest, strings, functions, locations) = Default::default();
        let names = Names::bare(&profile.tables);
        let out = BufWriter::new(GzEncoder::new(out, Compression::default()));
        let mut writer = Self { profile, types, names, out, rest, strings, functions, locations };
        writer.string("");
        writer
    }

    fn describe(&mut self, default: ValueType, period: (ValueType, i64), topics: &[Topic]) {
        let Profile { tables, heading, figures, .. } = self.profile;
        self.rest.sample_type =
            self.types.clone().into_iter().map(|it| self.value_type(it)).collect();
        self.rest.default_sample_type = self.string(default.0);
        (self.rest.period_type, self.rest.period) = (Some(self.value_type(period.0)), period.1);
        let starts = heading.runs.iter().filter(|&&run| tables[run].unix_time != 0).map(|&run| {
            let selected = figures.selection.window(run).within(&tables[run]);
            tables[run].unix_time.saturating_add(selected.map_or(0, |(from, _)| from))
        });
        self.rest.time_nanos = signed(starts.min().unwrap_or(0));
        // Viewers divide by this for a rate, so it is the window's length whatever the filter picks.
        let lengths = heading.spans.iter().map(|(from, to)| to - from);
        self.rest.duration_nanos = signed(lengths.fold(0, u64::saturating_add));
        self.rest.comment =
            notes::about(self.profile, topics).iter().map(|it| self.string(it)).collect();
        let filename = self.string(heading.runs.first().map_or("", |&run| &tables[run].program));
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
        let Profile { figures, vms, .. } = self.profile;
        let (samples, mut labels, mut idle) = (&figures.samples, FxHashMap::default(), None);
        // Readers rank by this count, or multiply it by the period.
        let mut periods = self.profile.heading.lowered.then(|| Periods::of(self.profile));
        for (context, leaf, weight) in samples.cells() {
            if vms.binary_search_by_key(&context.vm, |it| it.vm).is_err() {
                continue;
            }
            let innermost = leaf.map(|leaf| samples.frame(leaf));
            let frames = std::iter::successors(innermost, |it| Some(samples.frame(it.1?)));
            let mut stack = Vec::from_iter(frames.map(|(frame, _)| self.location(frame)));
            let mut on_cpu = Total::new(context.status, weight).on_cpu.nanos;
            if stack.is_empty() {
                stack.push(*idle.get_or_insert_with(|| self.new_named_location(IDLE)));
                on_cpu = 0;
            }
            let labels = labels.entry(context).or_insert_with(|| self.labels(context)).clone();
            let count = periods.as_mut().map_or(weight.samples, |it| it.take(weight));
            let values = [(SAMPLES, count), (WALL, weight.nanos), (CPU, on_cpu)];
            self.sample(stack, &values, labels)?;
        }
        Ok(())
    }

    fn labels(&mut self, context: Context) -> Vec<Label> {
        let Profile { tables, vms, .. } = self.profile;
        let state = match context.state.map(|state| Activity::of(state, context.status)) {
            Some(Activity::Code) => "vm",
            Some(Activity::Helper) => "helper",
            Some(Activity::Host) => "host",
            Some(Activity::Waiting) => "waiting",
            Some(Activity::Preempted) => "preempted",
            None => "idle",
        };
        let vm = &tables[context.vm];
        let mut labels = vec![self.label("state", state), self.label("vm", &vm.name)];
        if vms.len() > 1 {
            // Pyroscope makes a series of each text, but not of each number.
            labels.push(Label { number: vm.number as i64, ..self.label("vm_number", "") });
        }
        if let Some(process) = vm.process.filter(|_| tables.processes.len() > 1) {
            labels.push(self.label("process", tables.program_of(context.vm)));
            labels.push(Label { number: tables[process].pid.into(), ..self.label("pid", "") });
        }
        if let Some(flag @ 1..) = context.flag {
            let name = vm.flag_names.get(&flag).cloned().unwrap_or_else(|| flag.to_string());
            labels.push(self.label("flag", &name));
        }
        for (key, value) in context.labels.into_iter().flat_map(|set| &tables[set]) {
            let prefix = if OWN_KEYS.contains(&key.as_str()) { "label_" } else { "" };
            labels.push(self.label(&format!("{prefix}{key}"), value));
        }
        labels
    }

    fn allocations(&mut self) -> io::Result<()> {
        for row in self.profile.heap.iter().flat_map(sites::rows) {
            let location = match row.function {
                Some(function) => self.location(Frame { function, line: row.line }),
                None => self.new_named_location(&row.label),
            };
            let Allocations { allocated, bytes, live, live_bytes } = row.allocations;
            let values = Vec::from_iter(HEAP.into_iter().zip([allocated, bytes, live, live_bytes]));
            self.sample(vec![location], &values, Vec::new())?;
        }
        Ok(())
    }

    /// Writes a sample with those `values` whose types the profile has, and 0 for its other types.
    fn sample(
        &mut self,
        location_id: Vec<u64>,
        values: &[(ValueType, u64)],
        label: Vec<Label>,
    ) -> io::Result<()> {
        let value =
            |of: &ValueType| values.iter().find(|it| it.0 == *of).map_or(0, |it| signed(it.1));
        let value = self.types.iter().map(value).collect();
        let sample = vec![messages::Sample { location_id, value, label }];
        self.out.write_all(&messages::Profile { sample, ..Default::default() }.encode_to_vec())
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.write_all(&self.rest.encode_to_vec())?;
        self.out.into_inner()?.finish().map(drop)
    }

    fn location(&mut self, frame: Frame) -> u64 {
        if let Some(&known) = self.locations.get(&frame) {
            return known;
        }
        let function = self.functions.get(&frame.function).copied().unwrap_or_else(|| {
            let (name, it) =
                (self.names[frame.function].to_owned(), &self.profile.tables[frame.function]);
            self.new_function(&name, it.file.as_deref().unwrap_or(""), it.line)
        });
        let location = self.new_location(function, frame.line);
        self.functions.insert(frame.function, function);
        self.locations.insert(frame, location);
        location
    }

    fn new_named_location(&mut self, name: &str) -> u64 {
        let function = self.new_function(name, "", 0);
        self.new_location(function, 0)
    }

    fn new_function(&mut self, name: &str, file: &str, line: u32) -> u64 {
        let (name, filename) = (self.string(name), self.string(file));
        let id = self.rest.function.len() as u64 + 1;
        self.rest.function.push(messages::Function { id, name, filename, start_line: line.into() });
        id
    }

    fn new_location(&mut self, function_id: u64, line: u32) -> u64 {
        let id = self.rest.location.len() as u64 + 1;
        let line = Some(messages::Line { function_id, line: line.into() });
        self.rest.location.push(messages::Location { id, mapping_id: MAPPING, line });
        id
    }

    fn label(&mut self, key: &str, text: &str) -> Label {
        Label { key: self.string(key), text: self.string(text), number: 0 }
    }

    fn value_type(&mut self, (name, unit): ValueType) -> messages::ValueType {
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
