//! What the user is looking at, and how keys change that.

use std::time::Duration;

use opscope_report::time::Order;
use opscope_report::{Filter, Profile};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::panes::{self, Pane, Rows, Subject};
use super::watcher::{Reading, Request, Update, Writing};

/// The lengths of window that `+` and `-` step through, in seconds.
const WINDOWS: [u64; 8] = [1, 2, 5, 10, 30, 60, 120, 300];

/// What a key asks for, beyond a change to the view.
#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Quit,
    /// The [request](View::request) has changed.
    Read,
    Redraw,
    #[cfg(unix)]
    Suspend,
}

pub struct View {
    /// The file's name, as safe text.
    pub name: String,
    pub filter: Filter,
    pub order: Order,
    pub paused: bool,
    pub writing: Writing,
    pub reading: Reading,
    /// The text that a listed function has in its name or place.
    pub search: String,
    /// Whether keys go into `search`.
    pub is_typing: bool,
    pub focus: Pane,
    /// In the order of [`Pane::ALL`].
    pub lists: [List; Pane::ALL.len()],
}

/// The rows of a pane, and the user's place among them.
#[derive(Default)]
pub struct List {
    pub rows: Rows,
    pub selected: usize,
    /// What the user has selected, which the selection follows as rows change places. Until then it
    /// stays on the first row.
    followed: Option<Subject>,
    /// The first row on the screen, and how many fit, as last drawn.
    pub first: usize,
    pub height: usize,
}

impl View {
    pub fn new(name: String, filter: Filter, order: Order) -> Self {
        Self {
            name,
            filter,
            order,
            paused: false,
            writing: Writing::Missing,
            reading: Err("Reading.".into()),
            search: String::new(),
            is_typing: false,
            focus: Pane::Functions,
            lists: Default::default(),
        }
    }

    pub fn request(&self) -> Request {
        Request { filter: self.filter.clone(), paused: self.paused }
    }

    pub fn profile(&self) -> Option<&Profile> {
        self.reading.as_deref().ok()
    }

    pub fn list(&self, pane: Pane) -> &List {
        &self.lists[pane as usize]
    }

    /// Whether a pane has a place on the screen: one for labels or processes needs rows.
    pub fn has(&self, pane: Pane) -> bool {
        !matches!(pane, Pane::Labels | Pane::Processes) || !self.list(pane).rows.rows.is_empty()
    }

    pub fn update(&mut self, Update { writing, reading }: Update) {
        self.writing = writing;
        if let Some(reading) = reading {
            self.reading = reading;
            self.list_rows();
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Action> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return match key.code {
                KeyCode::Char('c') => Some(Action::Quit),
                KeyCode::Char('l') => Some(Action::Redraw),
                #[cfg(unix)]
                KeyCode::Char('z') => Some(Action::Suspend),
                _ => None,
            };
        }
        let action = self.obey(key.code);
        self.list_rows();
        action
    }

    fn obey(&mut self, key: KeyCode) -> Option<Action> {
        let page = self.list(self.focus).height.max(1) as isize;
        match key {
            KeyCode::Char(typed) if self.is_typing => self.search.push(typed),
            KeyCode::Backspace if self.is_typing => drop(self.search.pop()),
            KeyCode::Enter if self.is_typing => self.is_typing = false,
            KeyCode::Char('q') => return Some(Action::Quit),
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-page),
            KeyCode::PageDown => self.step(page),
            KeyCode::Home => self.step(isize::MIN),
            KeyCode::End => self.step(isize::MAX),
            KeyCode::Tab => self.turn(1),
            KeyCode::BackTab => self.turn(Pane::ALL.len() - 1),
            KeyCode::Char('s') if self.order == Order::Own => self.order = Order::Total,
            KeyCode::Char('s') => self.order = Order::Own,
            KeyCode::Char('/') => (self.is_typing, self.focus) = (true, Pane::Functions),
            KeyCode::Enter => return self.open(),
            KeyCode::Esc => return self.back(),
            _ => return self.change_request(key).map(|()| Action::Read),
        }
        None
    }

    fn change_request(&mut self, key: KeyCode) -> Option<()> {
        let (mut windows, now) = (WINDOWS.map(Duration::from_secs).into_iter(), self.filter.last?);
        match key {
            KeyCode::Char('c') => self.filter.cpu ^= true,
            KeyCode::Char('p' | ' ') => self.paused ^= true,
            KeyCode::Char('+' | '=') => self.filter.last = Some(windows.find(|&it| it > now)?),
            KeyCode::Char('-') => self.filter.last = Some(windows.rfind(|&it| it < now)?),
            _ => return None,
        }
        Some(())
    }

    fn step(&mut self, rows: isize) {
        let list = &mut self.lists[self.focus as usize];
        let last = list.rows.rows.len().saturating_sub(1);
        list.selected = list.selected.saturating_add_signed(rows).min(last);
        list.followed = list.subject().cloned();
    }

    fn turn(&mut self, by: usize) {
        self.focus = Pane::ALL[(self.focus as usize + by) % Pane::ALL.len()];
        if !self.has(self.focus) {
            self.turn(by);
        }
        // The callers must not become another function's while the user is among them.
        if matches!(self.focus, Pane::Callers | Pane::Callees) {
            let functions = &mut self.lists[Pane::Functions as usize];
            functions.followed = functions.subject().cloned();
        }
    }

    /// Goes to the selected caller or callee, or filters by the selected label.
    fn open(&mut self) -> Option<Action> {
        match self.list(self.focus).subject()?.clone() {
            function @ Subject::Function { .. } => {
                self.lists[Pane::Functions as usize].followed = Some(function);
                self.focus = Pane::Functions;
                self.search.clear();
                None
            }
            Subject::Label(label) => {
                let had_it = self.filter.labels.contains(&label);
                self.filter.labels.retain(|(key, _)| *key != label.0);
                self.filter.labels.extend((!had_it).then_some(label));
                Some(Action::Read)
            }
            Subject::Process(_) => None,
        }
    }

    /// Undoes the search, or else the last filter by a label, or else the selection.
    fn back(&mut self) -> Option<Action> {
        if std::mem::take(&mut self.is_typing) || !self.search.is_empty() {
            self.search.clear();
        } else if self.filter.labels.pop().is_some() {
            return Some(Action::Read);
        } else {
            (self.lists, self.focus) = (Default::default(), Pane::Functions);
        }
        None
    }

    fn list_rows(&mut self) {
        let [functions, callers, callees, labels, processes] = &mut self.lists;
        let Ok(profile) = &mut self.reading else {
            return self.lists.iter_mut().for_each(|list| list.rows = Rows::default());
        };
        profile.sort(self.order);
        functions.set(panes::functions(profile, &self.search));
        let selected = functions.rows.rows.get(functions.selected).and_then(|row| row.function);
        callers.set(panes::calls(profile, selected, Pane::Callers));
        callees.set(panes::calls(profile, selected, Pane::Callees));
        labels.set(panes::labels(profile));
        processes.set(panes::processes(profile));
        if !self.has(self.focus) {
            self.focus = Pane::Functions;
        }
    }
}

impl List {
    pub fn subject(&self) -> Option<&Subject> {
        self.rows.rows.get(self.selected).map(|row| &row.subject)
    }

    fn set(&mut self, rows: Rows) {
        self.rows = rows;
        // Two rows can have one name and place, so the search must not undo a step to the second.
        if self.followed.is_none() || self.subject() != self.followed.as_ref() {
            let mut subjects = self.rows.rows.iter().map(|row| Some(&row.subject));
            self.selected = subjects.position(|it| it == self.followed.as_ref()).unwrap_or(0);
        }
    }
}
