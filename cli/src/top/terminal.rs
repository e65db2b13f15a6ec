//! Takes over the terminal, and gives it back as it was on every way out.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::panic;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use ratatui::Frame;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{self, Clear, ClearType};
use ratatui::crossterm::{cursor, execute};

/// Whether the terminal is as the shell left it.
pub static IS_RESTORED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));

/// The terminal in raw mode, on its alternate screen.
///
/// The library's own destructor panics if the terminal has hung up, and [`restore`] does its work.
pub struct Terminal(ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>);

impl Terminal {
    pub fn open() -> io::Result<Self> {
        // A panic's message would vanish with the alternate screen.
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            restore();
            print(panic);
        }));
        let backend = CrosstermBackend::new(BufWriter::new(io::stdout()));
        let mut terminal = Self(ManuallyDrop::new(ratatui::Terminal::new(backend)?));
        terminal.reopen().map(|()| terminal)
    }

    /// Takes the terminal anew, whatever another program has done to it meanwhile.
    pub fn reopen(&mut self) -> io::Result<()> {
        restore();
        // A job in the background stops here until it is brought forward.
        terminal::enable_raw_mode()?;
        IS_RESTORED.store(false, Ordering::SeqCst);
        execute!(io::stdout(), terminal::EnterAlternateScreen, Clear(ClearType::All))?;
        // This makes the library forget what it has drawn.
        self.0.swap_buffers();
        Ok(())
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        // Another thread's panic must not restore the terminal in the middle of a frame.
        let _lock = io::stdout().lock();
        match IS_RESTORED.load(Ordering::SeqCst) {
            true => Ok(()),
            false => self.0.draw(draw).map(drop),
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Gives the terminal back, if it is taken and still there.
pub fn restore() {
    let _lock = io::stdout().lock();
    if !IS_RESTORED.load(Ordering::SeqCst) {
        let _ = execute!(io::stdout(), terminal::LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
        IS_RESTORED.store(true, Ordering::SeqCst);
    }
}
