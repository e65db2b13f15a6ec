//! One page that works offline: a timeline, a flame graph, tables, shaded source and GC charts.
//!
//! The page's files are in `page/`. The profile goes into it as JSON, whose shape `types.js` gives.
//! Samples go in as cells, which the page adds up for whatever its reader selects. What cannot be
//! added up from cells goes in once for all VMs together, and once for each that can be chosen.

mod catalogue;
mod cells;
mod heap;
mod lists;
mod scope;
mod stacks;

use std::cmp::Reverse;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::Formatter;

use crate::Profile;
use crate::model::tables::VmId;
use crate::model::time;
use catalogue::Catalogue;
use cells::Cells;
use scope::Scope;
use stacks::Stacks;

/// The most VMs that the page shows one at a time.
pub const MAX_VMS: usize = 32;

/// The room in a page, in cells of samples. One takes about five bytes.
const ROOM: usize = 1_000_000;

const MARKUP: &str = include_str!("page/page.html");
const STYLES: [&str; 4] = [
    include_str!("page/page.css"),
    include_str!("page/filters.css"),
    include_str!("page/views.css"),
    include_str!("page/source.css"),
];
/// They share one scope, and each uses only those before it while it loads.
const SCRIPTS: [&str; 21] = [
    include_str!("page/elements.js"),
    include_str!("page/figures.js"),
    include_str!("page/names.js"),
    include_str!("page/address.js"),
    include_str!("page/table.js"),
    include_str!("page/tree.js"),
    include_str!("page/selection.js"),
    include_str!("page/sums.js"),
    include_str!("page/filters.js"),
    include_str!("page/timeline.js"),
    include_str!("page/summary.js"),
    include_str!("page/frames.js"),
    include_str!("page/flame.js"),
    include_str!("page/listing.js"),
    include_str!("page/gutter.js"),
    include_str!("page/calls.js"),
    include_str!("page/source.js"),
    include_str!("page/charts.js"),
    include_str!("page/heap.js"),
    include_str!("page/rankings.js"),
    include_str!("page/page.js"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    /// The filter that the profile was read with.
    options: Vec<(&'static str, Option<String>)>,
    picks_samples: bool,
    #[serde(flatten)]
    catalogue: Catalogue<'a>,
    #[serde(flatten)]
    stacks: Stacks,
    #[serde(flatten)]
    cells: Cells<'a>,
    scopes: Vec<Scope>,
}

/// Samples and nanoseconds.
#[derive(Clone, Copy, Serialize)]
struct Weight(u64, u64);

impl From<time::Weight> for Weight {
    fn from(weight: time::Weight) -> Self {
        Self(weight.samples, weight.nanos)
    }
}

/// Writes `profile` as a page. Read it with [`Options::slices`](crate::Options::slices) to get the
/// timeline, and with [`Options::heap`](crate::Options::heap) to get the GC charts.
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
    let mut catalogue = Catalogue::new(&profile.tables);
    let stacks = Stacks::new(profile, &mut catalogue);
    let cells = Cells::new(profile, busiest_vms(profile), ROOM, &mut catalogue);
    let mut scopes = vec![Scope::new(profile, &cells.labels, &mut catalogue)];
    let mut vms = cells.vms.clone();
    vms.sort();
    scopes.extend(
        vms.into_iter().map(|vm| Scope::new(&profile.of_vms(&[vm]), &cells.labels, &mut catalogue)),
    );
    let (options, picks_samples) = (profile.filter().options(), profile.filter().picks_samples());
    write_page(&Data { options, picks_samples, catalogue, stacks, cells, scopes }, out)
}

/// The VMs to choose from, the busiest first. One VM alone is no choice.
fn busiest_vms(profile: &Profile) -> Vec<VmId> {
    let mut vms: Vec<_> = profile.vms.iter().filter(|_| profile.vms.len() > 1).collect();
    vms.sort_by_key(|it| Reverse((it.states.on_cpu(), it.states.running())));
    vms.into_iter().take(MAX_VMS).map(|it| it.vm).collect()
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
