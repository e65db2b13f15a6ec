//! One page that works offline: a flame graph, tables, shaded source and bytecode, and GC charts.
//!
//! The page's files are in `html/`. The profile goes into it as JSON, whose shape `types.js` gives.

mod catalogue;
mod heap;
mod scope;

use std::cmp::Reverse;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use crate::profile::VmSamples;
use crate::{Options, Profile, counters, text};
use catalogue::Catalogue;
use scope::Scope;

/// The most VMs that the page shows one at a time. Each takes a pass over the recording.
pub const MAX_VMS: usize = 16;

const MARKUP: &str = include_str!("html/page.html");
const STYLES: [&str; 2] = [include_str!("html/page.css"), include_str!("html/views.css")];
/// They share one scope, and each uses only those before it while it loads.
const SCRIPTS: [&str; 11] = [
    include_str!("html/elements.js"),
    include_str!("html/figures.js"),
    include_str!("html/table.js"),
    include_str!("html/tree.js"),
    include_str!("html/flame.js"),
    include_str!("html/listing.js"),
    include_str!("html/source.js"),
    include_str!("html/charts.js"),
    include_str!("html/heap.js"),
    include_str!("html/rankings.js"),
    include_str!("html/page.js"),
];

#[derive(Serialize)]
struct Data<'a> {
    program: String,
    started: Option<u64>,
    nanoseconds: u64,
    #[serde(rename = "cpuNanoseconds")]
    cpu_nanoseconds: Option<u64>,
    hz: Hz,
    counters: Vec<Counter<'a>>,
    #[serde(flatten)]
    catalogue: Catalogue,
    scopes: Vec<Scope>,
}

#[derive(Serialize)]
struct Hz {
    asked: Option<u32>,
    achieved: Option<f64>,
    #[serde(rename = "byHand")]
    by_hand: bool,
}

#[derive(Serialize)]
struct Counter<'a> {
    name: &'a str,
    value: Option<u64>,
    note: String,
}

/// Writes `profile` as a page. Read it with [`Options::heap`] to get the GC charts.
///
/// If it has several VMs, `read` must read the same recording again with the options given, for
/// each of the busiest [`MAX_VMS`].
///
/// ```
/// # let recording = opscope_report::synthetic::Recording::new(1000).finish();
/// use opscope_report::{Options, Profile, export::html};
///
/// let read = |options: &Options| Profile::read(&recording[..], options);
/// let mut page = Vec::new();
/// html::write(&read(&Options { heap: true, ..Options::default() })?, read, &mut page)?;
/// # Ok::<(), opscope_report::Error>(())
/// ```
pub fn write<E: From<io::Error>>(
    profile: &Profile,
    mut read: impl FnMut(&Options) -> Result<Profile, E>,
    out: &mut dyn Write,
) -> Result<(), E> {
    let mut catalogue = Catalogue::default();
    let mut scopes = vec![Scope::new(profile, &mut catalogue)];
    for VmSamples { vm, .. } in separate_vms(profile) {
        // A VM whose definition is lost may show in GC packets alone, and moves the others'
        // numbers.
        let (heap, no_source) = (profile.heap.is_some(), profile.tables.source_removed);
        let options =
            Options { vm: Some(vm.number().to_string()), heap, no_source, ..Options::default() };
        scopes.push(Scope::new(&read(&options)?, &mut catalogue));
    }
    if profile.vms.len() > MAX_VMS {
        scopes[0].caveats.push(format!(
            "Only the busiest {MAX_VMS} VMs can be chosen here. Export with --vm for another."
        ));
    }
    Ok(write_page(&data(profile, catalogue, scopes), out)?)
}

fn separate_vms(profile: &Profile) -> Vec<&VmSamples> {
    let mut vms: Vec<_> = profile.vms.iter().filter(|_| profile.vms.len() > 1).collect();
    vms.sort_by_key(|it| Reverse(it.states.running()));
    vms.truncate(MAX_VMS);
    vms.sort_by_key(|it| it.vm);
    vms
}

fn data(profile: &Profile, catalogue: Catalogue, scopes: Vec<Scope>) -> Data<'_> {
    let (runs, measurements) = (&profile.tables.runs, &profile.tables.measurements);
    let program = match &runs[..] {
        [] => String::new(),
        [run] => run.program.clone(),
        [first, ..] => format!("{}, {}", first.program, text::counted(runs.len() as u64, "run")),
    };
    let counters = measurements.iter().map(|it| Counter {
        name: &it.event,
        value: it.value,
        note: counters::note(measurements, it),
    });
    Data {
        program,
        started: runs.first().map(|run| run.unix_time / 1_000_000).filter(|&time| time != 0),
        nanoseconds: profile.tables.nanos(),
        cpu_nanoseconds: profile.tables.cpu_nanos(),
        hz: Hz {
            asked: profile.hz_asked(),
            achieved: profile.hz_achieved(),
            by_hand: profile.by_hand(),
        },
        counters: counters.collect(),
        catalogue,
        scopes,
    }
}

fn write_page(data: &Data<'_>, out: &mut dyn Write) -> io::Result<()> {
    let styles = format!("<style>\n{}</style>\n</head>", STYLES.join("\n"));
    out.write_all(MARKUP.replacen("</head>", &styles, 1).as_bytes())?;
    out.write_all(br#"<script id="data" type="application/json">"#)?;
    data.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, InScript))?;
    writeln!(out, "</script>\n<script type=\"module\">\n{}</script>", SCRIPTS.join("\n"))
}

/// JSON without a `<`, so that no text in it can end its element or open a comment.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        out.write_all(fragment.replace('<', "\\u003c").as_bytes())
    }
}
