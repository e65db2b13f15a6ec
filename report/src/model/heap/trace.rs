//! One trace of one VM, from its start to its end, event by event.

use std::collections::BTreeMap;

use opscope_format::heap::{Birth, Deaths, Event};

use super::cohorts::{Births, Location, Place, Traits};
use super::collector::Collector;
use super::gate::{Crossed, Gate};
use super::objects::MAX_SIZE;
use super::population::Population;
use super::series::Series;
use super::{Class, Counts, Doubts, Figure, Heap, Kind, Point};
use crate::model::selection::Window;
use crate::model::tables::{Tables, VmId};
use crate::text;

pub(super) struct Trace {
    pub(super) vm: VmId,
    /// `None` if the start of the trace is lost.
    deaths: Option<Deaths>,
    /// The first time in it.
    start: Option<u64>,
    pub(super) ended: bool,
    pub(super) gate: Gate,
    site: Location,
    pub(super) population: Population,
    pub(super) collector: Collector,
    pub(super) kinds: BTreeMap<u8, Kind>,
    /// The memory that belongs to no object, by kind.
    pub(super) unowned: BTreeMap<u8, Counts>,
    /// The VM's last total less the bytes in use then, which is 0 unless the trace is not whole.
    correction: Option<i128>,
    /// Whether events have been missing since the VM's last total.
    unsettled: bool,
    census_bytes: u64,
    peak: u64,
    points: Series<[Point; 2]>,
    pub(super) events: u64,
    doubts: Doubts,
}

impl Trace {
    pub(super) fn new(vm: VmId, deaths: Deaths, time: u64, window: Window) -> Self {
        let mut trace = Self::midway(vm, time, window);
        (trace.deaths, trace.site, trace.events) = (Some(deaths), Location::default(), 1);
        (trace.doubts.gaps, trace.unsettled) = (0, false);
        trace.population.swept = deaths == Deaths::NurserySwept;
        trace.reach(time);
        trace
    }

    /// A trace whose start is lost, and which is read from `time` on.
    pub(super) fn midway(vm: VmId, time: u64, window: Window) -> Self {
        let gate = Gate::new(window, time);
        Self {
            vm,
            deaths: None,
            start: None,
            ended: gate.is_past(),
            gate,
            site: Location { location: Location::UNKNOWN, epoch: u64::MAX },
            population: Population::default(),
            collector: Collector::default(),
            kinds: BTreeMap::new(),
            unowned: BTreeMap::new(),
            correction: None,
            unsettled: true,
            census_bytes: 0,
            peak: 0,
            points: Series::default(),
            events: 0,
            doubts: Doubts { gaps: 1, ..Doubts::default() },
        }
    }

    /// Whether it is only there for a start that may be lost, and has had no event.
    pub(super) fn is_blank(&self) -> bool {
        self.events == 0 && self.start.is_none()
    }

    /// Whether it has objects, and not only pauses and totals.
    pub(super) fn has_objects(&self) -> bool {
        match self.deaths {
            Some(deaths) => deaths != Deaths::Untraced,
            None => !self.population.cohorts.all.is_empty(),
        }
    }

    /// Takes any event but a start.
    #[inline(always)]
    pub(super) fn event(&mut self, event: Event<'_>, tables: &mut Tables, births: &mut Births) {
        self.events += 1;
        match event {
            Event::Allocate { .. } if self.deaths == Some(Deaths::Untraced) => {}
            Event::Allocate { address, kind, size, birth } => {
                let young = matches!(birth, Birth::Nursery | Birth::FoundInNursery);
                let found = matches!(birth, Birth::FoundInNursery | Birth::FoundTenured);
                let cohort = births.cohort((self.site.location, kind, birth), || {
                    self.cohort(tables, kind, young, found)
                });
                let size = size.min(MAX_SIZE);
                if found {
                    self.population.find(address, size, young, cohort);
                    self.count_census();
                } else {
                    self.population.allocate(address, size, young, cohort);
                }
            }
            Event::Site { location } => self.site.location = location,
            Event::Free { address } => self.population.free(address),
            Event::Resize { address, size } => self.population.resize(address, size.min(MAX_SIZE)),
            Event::Promote { from, to } => self.population.promote(from, to),
            Event::Object { address, group } => self.population.retype(address, group),
            Event::Group { group, class, .. } => self.population.describe_group(group, class),
            Event::Epoch { epoch } => {
                self.site.epoch = epoch;
                births.forget();
            }
            _ => self.rare_event(event, births),
        }
    }

    #[inline(never)]
    fn rare_event(&mut self, event: Event<'_>, births: &mut Births) {
        if let Event::CollectionStart { time, .. }
        | Event::CollectionEnd { time, .. }
        | Event::PauseStart { time }
        | Event::PauseEnd { time }
        | Event::Total { time, .. }
        | Event::End { time } = event
        {
            // The event counts on the side of an edge that its time is on.
            self.events -= 1;
            self.pass(time, births);
            if self.ended {
                return;
            }
            self.events += 1;
        }
        let population = &mut self.population;
        match event {
            Event::Move { from, to } => {
                population.relocate(from, to, self.collector.in_minor_collection());
            }
            Event::Kind { kind, size, name } => {
                let (name, size) = (text::name(name), (size != 0).then_some(size));
                self.kinds.insert(kind, Kind { name, size });
            }
            Event::Class { class, flags, finalizer, name } => {
                let name = text::name(name);
                population.groups.describe_class(class, Class { name, flags, finalizer });
            }
            Event::GroupName { group, name } => {
                population.unmatched += u64::from(!population.groups.name(group, text::name(name)));
            }
            Event::Finalizer { address } => population.give_finalizer(address),
            Event::Finalize { address } => population.finalize(address),
            Event::Unowned { kind, bytes } => self.set_unowned(kind, bytes.min(MAX_SIZE)),
            Event::CollectionStart { major, time } => self.at(time, |trace| {
                trace.collector.start_collection(major, trace.population.now.allocations);
            }),
            Event::CollectionEnd { major, time } => self.at(time, |it| it.end_collection(major)),
            Event::PauseStart { time } => self.at(time, |trace| trace.collector.start_pause()),
            Event::PauseEnd { time } => self.at(time, |trace| trace.collector.end_pause()),
            Event::Total { bytes, time } => {
                self.settle(bytes);
                self.reach(time);
                self.plot();
            }
            Event::End { time } => self.at(time, |trace| {
                trace.collector.finish_pause();
                trace.close();
            }),
            Event::Stall { nanoseconds } => self.collector.stall(nanoseconds),
            Event::Gap { events } => self.gap(events),
            _ => {}
        }
    }

    /// Takes in a timestamp, which may begin or end the selected time.
    pub(super) fn pass(&mut self, time: u64, births: &mut Births) {
        let Crossed { start, end } = self.gate.pass(time, self.population.now.allocations);
        if let Some(start) = start {
            births.forget();
            self.begin_window(start);
        }
        if let Some(end) = end {
            self.reach(end);
            self.close();
        }
    }

    /// Forgets all figures, and goes on as if the trace started now with the objects that are alive.
    fn begin_window(&mut self, time: u64) {
        self.population.begin_window();
        self.collector.begin_window();
        self.unowned.values_mut().for_each(|counts| counts.bytes = 0);
        (self.start, self.peak, self.events, self.points) = Default::default();
        self.census_bytes = self.size(self.population.used()).unwrap_or(0);
        self.reach(time);
        self.plot();
    }

    #[cold]
    fn cohort(&mut self, tables: &mut Tables, kind: u8, born_young: bool, found: bool) -> u32 {
        let place = if found { Place::Census } else { self.site.resolve(tables, self.vm) };
        let traits = Traits { place, found, kind, born_young, lineage: None, finalizer: false };
        self.population.cohorts.with(traits)
    }

    fn set_unowned(&mut self, kind: u8, bytes: u64) {
        if self.deaths == Some(Deaths::Untraced) {
            return;
        }
        let population = &mut self.population;
        // The first size of each kind is its census.
        let counts = self.unowned.entry(kind).or_insert_with(|| {
            population.change_used(false, 0, bytes);
            Counts { live_bytes: bytes, ..Counts::default() }
        });
        let growth = bytes.saturating_sub(counts.live_bytes);
        counts.bytes = counts.bytes.saturating_add(growth);
        population.count_allocated(false, growth);
        population.change_used(false, std::mem::replace(&mut counts.live_bytes, bytes), bytes);
        self.count_census();
    }

    /// Takes the bytes in use as those at the start, unless the program has run since.
    fn count_census(&mut self) {
        if self.population.now.allocations == 0 && self.points.iter().next().is_none() {
            self.census_bytes = self.population.used();
        }
    }

    fn end_collection(&mut self, major: bool) {
        let open = self.collector.end_collection(major);
        let population = &mut self.population;
        let minor = !major || open.is_some_and(|open| !open.major);
        if minor {
            population.sweep();
        }
        let (before, collected) = (open.map_or(0, |it| it.allocations), &mut population.collected);
        if minor || !population.swept {
            collected.nursery = collected.nursery.max(before);
        }
        if major {
            collected.tenured = collected.tenured.max(before);
        }
    }

    /// Checks the bytes in use against the VM's own total, and goes on from that.
    fn settle(&mut self, total: u64) {
        self.peak = self.peak().max(total);
        let used = self.population.used();
        if self.deaths.is_some() && self.has_objects() {
            let doubts = &mut self.doubts;
            doubts.checks += 1;
            doubts.disagreements += u64::from(total != used);
            doubts.worst_disagreement = doubts.worst_disagreement.max(total.abs_diff(used));
        }
        self.population.peak = used;
        (self.correction, self.unsettled) = (Some(i128::from(total) - i128::from(used)), false);
    }

    /// The size of the heap with `used` bytes in use, if that is known.
    fn size(&self, used: u64) -> Option<u64> {
        let whole = self.deaths.is_some() && self.has_objects();
        let correction = self.correction.or(whole.then_some(0))?;
        Some((i128::from(used) + correction).clamp(0, u64::MAX.into()) as u64)
    }

    fn peak(&self) -> u64 {
        self.peak.max(self.size(self.population.peak).unwrap_or(0))
    }

    fn at(&mut self, time: u64, happen: impl FnOnce(&mut Self)) {
        self.reach(time);
        happen(self);
        if self.has_objects() {
            self.plot();
        }
    }

    fn reach(&mut self, time: u64) {
        self.start.get_or_insert(time);
        self.collector.reach(time);
    }

    fn point(&self) -> Option<Point> {
        Some(Point { time: self.collector.now(), bytes: self.size(self.population.used())? })
    }

    fn plot(&mut self) {
        if let Some(point) = self.point() {
            self.points.push(point.time, [point; 2]);
        }
    }

    /// Marks a place where the VM dropped events, or where an unknown number is missing.
    pub(super) fn gap(&mut self, dropped: u64) {
        self.doubts.dropped = self.doubts.dropped.saturating_add(dropped);
        self.doubts.gaps += 1;
        self.unsettled = true;
        self.collector.interrupt();
    }

    /// Marks a place where packets are missing, which may also have changed the site.
    pub(super) fn lose_packets(&mut self) {
        if !self.ended {
            self.gap(0);
            self.site.location = Location::UNKNOWN;
        }
    }

    pub(super) fn dropped(&self) -> u64 {
        self.doubts.dropped
    }

    pub(super) fn close(&mut self) {
        if !std::mem::replace(&mut self.ended, true) {
            self.collector.interrupt();
            self.population.close();
        }
    }

    pub(super) fn doubts(&self) -> Doubts {
        let mut doubts = self.doubts.clone();
        let (objects, gaps) = (self.has_objects(), doubts.gaps != 0);
        doubts.unmatched = if objects { self.population.unmatched } else { 0 };
        let objects_missing = objects && (gaps || doubts.unmatched != 0);
        let figures = [
            (Figure::Allocated, objects_missing),
            (Figure::Live, objects_missing || doubts.disagreements != 0),
            (Figure::Lifetimes, objects_missing),
            (Figure::Pauses, gaps),
            (Figure::Peak, gaps || objects_missing || doubts.disagreements != 0),
            (Figure::Final, self.unsettled || objects_missing && self.correction.is_none()),
        ];
        doubts.touched = figures.iter().filter(|(_, on)| *on).map(|&(figure, _)| figure).collect();
        doubts
    }

    /// The trace over time.
    pub(super) fn heap(&self, tables: &Tables) -> Heap {
        let (collector, population) = (&self.collector, &self.population);
        let (start, objects) = (self.start.unwrap_or(0), self.has_objects());
        let first = Point { time: start, bytes: self.census_bytes };
        let mut points = Vec::from_iter((objects && self.deaths.is_some()).then_some(first));
        for [low, high] in self.points.iter() {
            points.extend(if low.time < high.time { [low, high] } else { [high, low] });
        }
        points.extend(self.point());
        points.dedup();
        let mut collections = Vec::from_iter(collector.collections.iter());
        collections.sort_by_key(|collection| collection.start);
        let mut pauses = Vec::from_iter(collector.pauses.iter());
        pauses.sort_by_key(|pause| pause.start);
        let final_bytes = self.size(population.used());
        Heap {
            vm: self.vm,
            number: tables[self.vm].number,
            run: tables[self.vm].run,
            name: tables[self.vm].name.clone(),
            start,
            end: collector.now(),
            points,
            pauses,
            pause_count: collector.durations.count(),
            collections,
            collection_count: collector.ended,
            slices: if objects { population.slices.finish(population.now) } else { Vec::new() },
            peak_bytes: final_bytes.map(|_| self.peak()),
            final_bytes,
        }
    }
}
