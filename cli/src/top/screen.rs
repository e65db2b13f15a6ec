//! Lays a view out on a screen of any size.

use opscope_report::page::{Column, Tone};
use opscope_report::text;
use opscope_report::time::Order;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Wrap};

use super::heading;
use super::panes::{Pane, Row, Rows, Subject};
use super::view::View;

/// The keys, with those that a narrow screen can best do without at the end.
const KEYS: [(&str, &str); 8] = [
    ("q", "quit"),
    ("↑↓", "select"),
    ("Tab", "pane"),
    ("s", "sort"),
    ("c", "CPU/wall"),
    ("p", "pause"),
    ("+-", "window"),
    ("/", "find"),
];

/// The least room for all panes, and for two bands of them. With less, the focus decides what shows.
const ALL_PANES: u16 = 18;
const TWO_BANDS: u16 = 10;
const SIDE_BY_SIDE: u16 = 60;
/// The width below which a name is cut only when there is nothing else to give up.
const NAMES: usize = 20;
/// The width of `100.0%`, which every figure gets so that its column holds still.
const FIGURE: usize = 6;
const GAP: &str = "  ";

pub fn draw(view: &mut View, color: bool, frame: &mut Frame<'_>) {
    let mut screen = Screen { frame, color };
    let (area, lines) = (screen.frame.area(), heading::lines(view));
    let height = (lines.len() as u16).min((area.height / 4).max(1));
    let [top, body, keys] = Layout::vertical([Length(height), Fill(1), Length(1)]).areas(area);
    for (parts, area) in lines.into_iter().zip(top.rows()) {
        let parts = parts.into_iter().map(|(tone, it)| Span::styled(it + GAP, screen.style(tone)));
        screen.frame.render_widget(Line::from_iter(parts), area);
    }
    screen.keys(view, keys);
    match &view.reading {
        Ok(_) => places(view, body).into_iter().for_each(|(it, area)| screen.pane(view, it, area)),
        Err(why) => {
            let why = Paragraph::new(why.as_str()).wrap(Wrap { trim: true });
            screen.frame.render_widget(why.block(Block::new().borders(Borders::TOP)), body);
        }
    }
}

/// The panes that have room, and where.
fn places(view: &View, area: Rect) -> Vec<(Pane, Rect)> {
    let pairs = [[Pane::Callers, Pane::Callees], [Pane::Labels, Pane::Processes]];
    let mut bands = vec![vec![Pane::Functions]];
    bands.extend(pairs.map(|pair| Vec::from_iter(pair.into_iter().filter(|&it| view.has(it)))));
    bands.retain(|band| !band.is_empty());
    let focused = bands.iter().position(|band| band.contains(&view.focus)).unwrap_or(0);
    if area.height < TWO_BANDS {
        bands = vec![bands.swap_remove(focused)];
    } else if area.height < ALL_PANES {
        bands.swap(1, focused.max(1));
        bands.truncate(2);
    }
    // The callers' height is fixed, so that the list of functions holds still as the selection moves.
    let height = |band: &Vec<Pane>| match band[0] {
        _ if bands.len() == 1 => Fill(1),
        Pane::Functions => Fill(1),
        Pane::Callers => Length((area.height / 4).max(5)),
        _ => {
            let rows = band.iter().map(|&it| view.list(it).rows.rows.len()).max().unwrap_or(0);
            Length((rows + 2).min((area.height / 4).max(5).into()) as u16)
        }
    };
    let areas = Layout::vertical(bands.iter().map(height)).split(area);
    let places = bands.iter().zip(areas.iter()).flat_map(|(band, &area)| {
        let band = match band.contains(&view.focus) {
            _ if area.width >= SIDE_BY_SIDE => band.clone(),
            true => vec![view.focus],
            false => vec![band[0]],
        };
        let areas = Layout::horizontal(band.iter().map(|_| Fill(1))).spacing(2).split(area);
        band.into_iter().zip(areas.to_vec())
    });
    places.collect()
}

struct Screen<'a, 'b> {
    frame: &'a mut Frame<'b>,
    color: bool,
}

impl Screen<'_, '_> {
    fn style(&self, tone: Tone) -> Style {
        match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => Style::new().dim(),
            _ if !self.color => Style::new().bold(),
            Tone::Warning => Style::new().yellow(),
            Tone::Bad => Style::new().red(),
            Tone::Good => Style::new().green(),
        }
    }

    fn keys(&mut self, view: &View, area: Rect) {
        let search = format!("{}_", text::name(view.search.as_bytes()));
        let mut keys = Vec::from(KEYS);
        match view.focus {
            _ if view.is_typing => {
                keys = vec![("Find:", &search), ("Enter", "keep"), ("Esc", "clear")]
            }
            Pane::Callers | Pane::Callees => keys[3] = ("Enter", "go"),
            Pane::Labels => keys[3] = ("Enter", "only"),
            Pane::Functions | Pane::Processes => {}
        }
        if !view.is_typing && (!view.search.is_empty() || !view.filter.labels.is_empty()) {
            keys[7] = ("Esc", "all");
        }
        let mut line = Line::default();
        for (key, meaning) in keys {
            let before = line.clone();
            line.extend([
                Span::styled(key, self.style(Tone::Strong)),
                format!(" {meaning}").into(),
            ]);
            if line.width() > area.width.into() && !view.is_typing {
                line = before;
                break;
            }
            line.push_span(GAP);
        }
        self.frame.render_widget(line, area);
    }

    fn pane(&mut self, view: &mut View, pane: Pane, area: Rect) {
        let is_focused = view.focus == pane;
        let tone = if is_focused { Tone::Strong } else { Tone::Plain };
        let title = Span::styled(format!("{} ", title(view, pane)), self.style(tone).not_dim());
        let block = Block::new().borders(Borders::TOP).border_style(self.style(Tone::Faint));
        // On the smallest screens, rows matter more than their title and headings.
        let inner = if area.height > 2 { block.inner(area) } else { area };
        if inner != area {
            self.frame.render_widget(block.title(title), area);
        }
        let headings = usize::from(inner.height > 1);
        let list = &mut view.lists[pane as usize];
        list.height = usize::from(inner.height) - headings;
        let (all, height) = (list.rows.rows.len(), list.height);
        list.first = (list.first.min(all.saturating_sub(height)))
            .clamp((list.selected + 1).saturating_sub(height.max(1)), list.selected);
        if all > height && inner != area && usize::from(area.width) > 2 * NAMES - 4 {
            let shown = format!(" {} of {}", list.selected + 1, text::count(all as u64));
            let shown = Line::from(Span::styled(shown, self.style(Tone::Faint))).right_aligned();
            self.frame.render_widget(shown, area);
        }
        let (columns, rows) =
            (list.rows.columns, &list.rows.rows[list.first..all.min(list.first + height)]);
        if rows.is_empty() {
            return self
                .frame
                .render_widget(Span::styled("  None", self.style(Tone::Faint)), inner);
        }
        let widths = widths(&list.rows, rows, usize::from(inner.width).saturating_sub(GAP.len()));
        let mut areas = inner.rows();
        for area in areas.by_ref().take(headings) {
            let cells = columns.iter().map(|(Column::Left(it) | Column::Right(it))| *it);
            let line = format!("{GAP}{}", lay_out(columns, &widths, cells));
            self.frame.render_widget(Line::styled(line, self.style(Tone::Faint)), area);
        }
        for ((index, row), area) in (list.first..).zip(rows).zip(areas) {
            let is_selected = index == list.selected && (is_focused || pane == Pane::Functions);
            let cells = lay_out(columns, &widths, row.cells.iter().map(String::as_str));
            let line = format!("{} {cells}", if is_selected { '>' } else { ' ' });
            let style =
                if is_selected && is_focused { Style::new().reversed() } else { Style::new() };
            self.frame.render_widget(Line::styled(line, style), area);
        }
    }
}

fn title(view: &View, pane: Pane) -> String {
    let function = match view.list(Pane::Functions).subject() {
        Some(Subject::Function { name, .. }) => format!(" of {name}"),
        _ => String::new(),
    };
    let order = if view.order == Order::Own { "self" } else { "total" };
    match pane {
        Pane::Functions if view.search.is_empty() => format!("Functions by {order} time"),
        Pane::Functions => {
            format!("Functions with \"{}\" by {order} time", text::name(view.search.as_bytes()))
        }
        Pane::Callers => format!("Callers{function}"),
        Pane::Callees => format!("Callees{function}"),
        Pane::Labels => "Labels".into(),
        Pane::Processes => "Processes".into(),
    }
}

fn width(text: &str) -> usize {
    Span::raw(text).width()
}

/// The width of each column for the `shown` rows within `room`, or 0 for one that is left out.
fn widths(Rows { columns, rows }: &Rows, shown: &[Row], room: usize) -> Vec<usize> {
    let widest = |(at, column): (usize, &Column<'_>)| {
        let cells = shown.iter().map(|row| width(&row.cells[at])).max().unwrap_or(0);
        match column {
            _ if rows.iter().all(|row| row.cells[at].is_empty()) => 0,
            Column::Left(heading) => cells.max(heading.len()),
            Column::Right(heading) => cells.max(heading.len()).max(FIGURE),
        }
    };
    let mut widths = Vec::from_iter(columns.iter().enumerate().map(widest));
    let taken = |widths: &[usize]| -> usize {
        widths.iter().filter(|&&it| it != 0).map(|it| it + GAP.len()).sum()
    };
    let figures = columns.iter().take_while(|it| matches!(it, Column::Right(_))).count();
    let names = taken(&widths[figures..]).saturating_sub(GAP.len()).min(NAMES.max(room * 3 / 5));
    for at in (1..figures).rev() {
        if taken(&widths[..figures]) + names > room {
            widths[at] = 0;
        }
    }
    // The text that comes first may take half of what is left, and more if that is spare.
    for at in figures..widths.len() {
        let (left, later) = (room.saturating_sub(taken(&widths[..at])), taken(&widths[at + 1..]));
        let fair = if later == 0 { left } else { (left / 2).max(NAMES.min(left)) };
        widths[at] = widths[at].min(fair.max(left.saturating_sub(later)));
        if at != figures && left < FIGURE {
            widths[at] = 0;
        }
    }
    widths
}

fn lay_out<'a>(
    columns: &[Column<'_>],
    widths: &[usize],
    cells: impl Iterator<Item = &'a str>,
) -> String {
    let cells = cells.zip(columns).zip(widths).filter(|(_, width)| **width != 0);
    let cells = cells.map(|((cell, column), &room)| {
        let cell = shorten(cell, room, matches!(column, Column::Left("Where")));
        let padding = " ".repeat(room.saturating_sub(width(&cell)));
        if matches!(column, Column::Left(_)) { cell + &padding } else { padding + &cell }
    });
    Vec::from_iter(cells).join(GAP)
}

/// `text` within `room`, with `…` for what is cut off. A path says most at its end.
fn shorten(text: &str, room: usize, keeps_end: bool) -> String {
    if width(text) <= room {
        return text.into();
    }
    let span = Span::raw(text);
    let mut graphemes = Vec::from_iter(span.styled_graphemes(Style::new()).map(|it| it.symbol));
    let turn = |graphemes: &mut Vec<&str>| keeps_end.then(|| graphemes.reverse());
    turn(&mut graphemes);
    let mut used = 1;
    graphemes.retain(|it| {
        used += width(it);
        used <= room
    });
    graphemes.push("…");
    turn(&mut graphemes);
    graphemes.concat()
}
