//! Adds up the cohorts of all traces into tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cohorts::{Location, Place, Traits};
use super::collector::Durations;
use super::groups::Naming;
use super::trace::Trace;
use super::{Class, Counts, Doubts, HeapProfile, Kind, Origin, Row, Site, Type};
use crate::model::tables::{FunctionId, Tables};

struct Table<K>(BTreeMap<K, Counts>);

impl<K> Default for Table<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Table<K> {
    fn add(&mut self, key: K, counts: &Counts) {
        *self.0.entry(key).or_default() += counts;
    }

    fn rows(self) -> Vec<Row<K>> {
        let mut rows = Vec::from_iter(self.0.into_iter().map(|(key, counts)| Row { key, counts }));
        rows.sort_by_key(|Row { counts, .. }| {
            Reverse((counts.bytes, counts.allocated.total(), counts.live_bytes))
        });
        rows
    }
}

#[derive(Default)]
pub(super) struct Summary {
    profile: HeapProfile,
    /// The function that stands for each line of a file, or without either, for each name.
    functions: BTreeMap<Site, FunctionId>,
    sites: Table<Site>,
    kinds: Table<Kind>,
    classes: Table<Class>,
    types: Table<Type>,
    finalizers: Table<bool>,
    durations: Durations,
    final_sizes: Vec<Option<u64>>,
}

impl Summary {
    /// Adds a closed trace. What is alive in a VM counts in its latest trace alone.
    pub(super) fn add(&mut self, trace: &Trace, is_latest: bool, tables: &Tables) {
        let (heap, profile) = (trace.heap(tables), &mut self.profile);
        profile.events += trace.events;
        profile.collections.minor += heap.collection_count.minor;
        profile.collections.major += heap.collection_count.major;
        profile.peak_bytes = profile.peak_bytes.max(heap.peak_bytes);
        self.final_sizes.extend(is_latest.then_some(heap.final_bytes));
        profile.blur = profile.blur.max(trace.gate.blur);
        profile.heaps.push(heap);
        add_doubts(&mut profile.doubts, trace.doubts());
        self.durations.add(&trace.collector.durations);
        if !trace.has_objects() {
            return;
        }
        let mut total = profile.total.take().unwrap_or_default();
        let cohorts = trace.population.cohorts.all.iter().map(|it| (Ok(it.traits), it.counts()));
        let unowned = trace.unowned.iter().map(|(&kind, counts)| (Err(kind), counts.clone()));
        for (owner, mut counts) in cohorts.chain(unowned) {
            if !is_latest {
                (counts.live, counts.live_bytes) = (0, 0);
            }
            if counts == Counts::default() {
                continue;
            }
            total += &counts;
            match owner {
                Ok(traits) => self.add_objects(trace, traits, &counts, tables),
                Err(kind) => {
                    self.profile.unowned += &counts;
                    self.add_kind(trace, kind, &counts, true);
                }
            }
        }
        self.profile.total = Some(total);
    }

    fn add_objects(&mut self, trace: &Trace, traits: Traits, counts: &Counts, tables: &Tables) {
        let site = self.site(trace, traits.place, tables);
        if traits.found && traits.place != Place::Census {
            let earlier = Site { origin: Origin::Earlier, ..Site::default() };
            self.sites.add(earlier, &Counts { bytes: 0, ..counts.clone() });
            if counts.bytes != 0 {
                self.sites.add(site, &Counts { bytes: counts.bytes, ..Counts::default() });
            }
        } else {
            self.sites.add(site, counts);
        }
        self.add_kind(trace, traits.kind, counts, traits.lineage.is_none());
        let label = traits.lineage.map(|lineage| trace.population.groups.label(lineage));
        let class = label.and_then(|(_, class)| class);
        self.finalizers.add(traits.finalizer || class.is_some_and(|it| it.finalizer), counts);
        if let Some(class) = class {
            self.classes.add(class.clone(), counts);
        }
        let Some((naming, _)) = label else { return };
        let class = class.map(|class| class.name.clone());
        let name = match naming {
            Naming::Name(name) => name.clone(),
            Naming::After(place) => format!("[type from {}]", self.site(trace, *place, tables)),
            Naming::Nothing => format!("[unnamed {}]", class.as_deref().unwrap_or("type")),
            Naming::Unknown => "[unknown]".into(),
        };
        self.types.add(Type { name, class }, counts);
    }

    fn add_kind(&mut self, trace: &Trace, number: u8, counts: &Counts, is_type: bool) {
        let unnamed = || Kind { name: format!("[kind {number}]"), size: None };
        let kind = trace.kinds.get(&number).cloned().unwrap_or_else(unnamed);
        if is_type {
            self.types.add(Type { name: kind.name.clone(), class: None }, counts);
        }
        self.kinds.add(kind, counts);
    }

    fn site(&mut self, trace: &Trace, mut place: Place, tables: &Tables) -> Site {
        if let Place::Pending(Location { location, epoch }) = place {
            place = tables.site(trace.vm, location, epoch).map_or(place, Place::Code);
        }
        let without_code = |origin| Site { origin, ..Site::default() };
        let site = match place {
            Place::Code(site) => site,
            Place::Host => return without_code(Origin::Host),
            Place::Census => return without_code(Origin::Census),
            Place::Pending(_) | Place::Unknown => return without_code(Origin::Unknown),
        };
        let id = tables[site.block].function;
        let file = tables[id].file.clone();
        let line = Some(tables.line(site)).filter(|&line| line != 0);
        let name = (file.is_none() || line.is_none()).then(|| tables[id].name.clone());
        let site = Site { file, line, function: name.unwrap_or_default(), ..Site::default() };
        let id = *self.functions.entry(site.clone()).or_insert(id);
        Site { function: tables[id].name.clone(), code: Some(id), ..site }
    }

    pub(super) fn finish(self) -> HeapProfile {
        let mut sizes = self.final_sizes.into_iter();
        HeapProfile {
            sites: self.sites.rows(),
            kinds: self.kinds.rows(),
            classes: self.classes.rows(),
            types: self.types.rows(),
            finalizers: self.finalizers.rows(),
            pauses: self.durations.summary(),
            final_bytes: sizes.try_fold(0, |sum: u64, size| Some(sum.saturating_add(size?))),
            ..self.profile
        }
    }
}

fn add_doubts(sum: &mut Doubts, part: Doubts) {
    sum.dropped = sum.dropped.saturating_add(part.dropped);
    sum.gaps += part.gaps;
    sum.unmatched += part.unmatched;
    sum.checks += part.checks;
    sum.disagreements += part.disagreements;
    sum.worst_disagreement = sum.worst_disagreement.max(part.worst_disagreement);
    sum.touched.extend(part.touched);
    sum.touched.sort_unstable();
    sum.touched.dedup();
}
