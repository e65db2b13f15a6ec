//! One page that works offline: a flame graph, tables, shaded source and bytecode, and GC charts.
//!
//! The page's files are in `page/`. The profile goes into it as JSON, whose shape `types.js` gives.

mod catalogue;
mod heap;
mod scope;

use std::cmp::Reverse;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use crate::model::time::VmSamples;
use crate::{Profile, text};
use catalogue::Catalogue;
use scope::Scope;

/// The most VMs that the page shows one at a time.
pub const MAX_VMS: usize = 16;

const MARKUP: &str = include_str!("page/page.html");
const STYLES: [&str; 2] = [include_str!("page/page.css"), include_str!("page/views.css")];
/// They share one scope, and each uses only those before it while it loads.
const SCRIPTS: [&str; 11] = [
    include_str!("page/elements.js"),
    include_str!("page/figures.js"),
    include_str!("page/table.js"),
    include_str!("page/tree.js"),
    include_str!("page/flame.js"),
    include_str!("page/listing.js"),
    include_str!("page/source.js"),
    include_str!("page/charts.js"),
    include_str!("page/heap.js"),
    include_str!("page/rankings.js"),
    include_str!("page/page.js"),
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

/// Writes `profile` as a page. Read it with [`Options::heap`](crate::Options::heap) to get the GC charts.
///
/// ```
/// # let recording = opscope_report::synthetic::Recording::new(1000).finish();
/// use opscope_report::{Options, Profile, export::html};
///
/// let options = Options { heap: true, slices: true, ..Options::default() };
/// let mut page = Vec::new();
/// html::write(&Profile::read(&recording[..], &options)?, &mut page)?;
/// # Ok::<(), opscope_report::Error>(())
/// ```
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    let mut catalogue = Catalogue::default();
    let mut scopes = vec![Scope::new(profile, &mut catalogue)];
    for VmSamples { vm, .. } in separate_vms(profile) {
        scopes.push(Scope::new(&profile.of_vms(&[*vm]), &mut catalogue));
    }
    if profile.vms.len() > MAX_VMS {
        scopes[0].caveats.push(format!(
            "Only the busiest {MAX_VMS} VMs can be chosen here. Export with --vm for another."
        ));
    }
    write_page(&data(profile, catalogue, scopes), out)
}

fn separate_vms(profile: &Profile) -> Vec<&VmSamples> {
    let mut vms: Vec<_> = profile.vms.iter().filter(|_| profile.vms.len() > 1).collect();
    vms.sort_by_key(|it| Reverse(it.states.running()));
    vms.truncate(MAX_VMS);
    vms.sort_by_key(|it| it.vm);
    vms
}

fn data(profile: &Profile, catalogue: Catalogue, scopes: Vec<Scope>) -> Data<'_> {
    let (runs, measurements) = (&profile.tables.runs, &profile.counters);
    let program = match &runs[..] {
        [] => String::new(),
        [run] => run.program.clone(),
        [first, ..] => format!("{}, {}", first.program, text::counted(runs.len() as u64, "run")),
    };
    let counters = measurements.iter().map(|it| Counter {
        name: &it.event,
        value: it.value,
        note: it.note.clone(),
    });
    Data {
        program,
        started: runs.first().map(|run| run.unix_time / 1_000_000).filter(|&time| time != 0),
        nanoseconds: profile.heading.nanos,
        cpu_nanoseconds: profile.heading.cpu_nanos,
        hz: Hz {
            asked: profile.heading.hz_asked,
            achieved: profile.heading.hz_achieved,
            by_hand: profile.heading.by_hand,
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
