//! `opscope top`
//!
//! ```text
//! file --tail, watcher--> Reading --+
//! keys, signals --terminal----------+--> View --panes, screen--> terminal
//! ```
//!
//! The file, the keys and the signals each have a thread, so a slow read delays no key.

mod heading;
mod panes;
mod screen;
#[cfg(unix)]
mod signals;
mod tail;
mod terminal;
#[cfg(test)]
mod tests;
mod view;
mod watcher;

use std::io::{self, IsTerminal};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, anyhow, ensure};
use opscope_report::Filter;
use ratatui::crossterm::event::{self, Event};

use crate::filter::Filters;
use crate::report::Sort;
use crate::{input, output};
use terminal::Terminal;
use view::{Action, View};
use watcher::{Update, Watcher};

/// Watch the last few seconds of a recording while it is made
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("from", |it| it.hide(true)), mut_arg("to", |it| it.hide(true)))]
#[command(mut_arg("last", |it| it.default_value("5")))]
pub struct Arguments {
    /// The recording, which need not exist yet
    #[arg(default_value = input::DEFAULT_FILE)]
    file: PathBuf,
    /// The time that functions are ranked by
    #[arg(long, default_value = "self")]
    sort: Sort,
    #[command(flatten)]
    filters: Filters,
}

const EXAMPLES: &str = "\
Examples:
  opscope top                                 Watch profile.opscope
  opscope top server.opscope --cpu --last 30
  opscope top --label route=/login";

/// What the main thread waits for.
enum Message {
    Input(Event),
    Update(Update),
    #[cfg(unix)]
    Signal(i32),
    Failed(anyhow::Error),
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let filter = Filter::from(&arguments.filters);
    ensure!(
        filter.from.is_none() && filter.to.is_none(),
        "top shows the end of a recording; for --from and --to, use opscope report"
    );
    ensure!(filter.last != Some(Duration::ZERO), "--last must be more than 0");
    ensure!(
        io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|it| it != "dumb"),
        "top needs a terminal that it can draw on; for text, use opscope report --last 5"
    );
    let name = input::name(&arguments.file);
    let mut view = View::new(name.clone(), filter, arguments.sort.into());
    let watcher = Watcher::new(&arguments.file, view.request()).with_context(|| name.clone())?;

    let (sender, messages) = mpsc::channel();
    let (requests, requested) = mpsc::channel();
    #[cfg(unix)]
    {
        let mut signals = signals::catch()?;
        spawn(&sender, move |send| {
            signals.forever().for_each(|signal| send(Message::Signal(signal)));
            Ok(())
        });
    }
    let mut terminal = Terminal::open().context("cannot use the terminal")?;
    spawn(&sender, |send| {
        loop {
            send(Message::Input(event::read().context("cannot read the terminal")?));
        }
    });
    spawn(&sender, move |send| {
        watcher.run(&requested, |update| send(Message::Update(update))).context(name)
    });

    let color = output::has_color(&io::stdout());
    loop {
        terminal.draw(|frame| screen::draw(&mut view, color, frame))?;
        for message in messages.recv().into_iter().chain(messages.try_iter()) {
            match message {
                Message::Input(Event::Key(key)) if !key.is_release() => match view.press(key) {
                    Some(Action::Quit) => return Ok(()),
                    Some(Action::Read) => drop(requests.send(view.request())),
                    Some(Action::Redraw) => terminal.reopen()?,
                    #[cfg(unix)]
                    Some(Action::Suspend) => signals::suspend_job(&mut terminal)?,
                    None => {}
                },
                Message::Input(_) => {}
                Message::Update(update) => view.update(update),
                #[cfg(unix)]
                Message::Signal(signal) => signals::obey(signal, &mut terminal)?,
                Message::Failed(error) => return Err(error),
            }
        }
    }
}

/// Runs `work` on a thread whose failure or panic ends the command.
fn spawn(
    sender: &Sender<Message>,
    work: impl FnOnce(&dyn Fn(Message)) -> Result<()> + Send + 'static,
) {
    let sender = sender.clone();
    thread::spawn(move || {
        let send = |message| drop(sender.send(message));
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&send)));
        if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("stopped after a panic"))) {
            send(Message::Failed(error));
        }
    });
}
