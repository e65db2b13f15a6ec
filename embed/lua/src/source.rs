//! Keeps the text that `lua_load` reads, so that a recording shows the source that really ran.

/// A longer chunk is profiled without its source.
const LONGEST: usize = 64 << 20;
/// The most room that is kept from one load to the next.
const KEPT: usize = 64 << 10;

/// The texts being read. A reader may load other chunks, so they nest.
#[derive(Default)]
pub(crate) struct Sources {
    text: Vec<u8>,
    loads: Vec<Load>,
}

struct Load {
    start: usize,
    /// Whether it has turned out to be binary, or too long.
    skipped: bool,
}

impl Sources {
    pub(crate) fn begin(&mut self) {
        self.loads.push(Load { start: self.text.len(), skipped: false });
    }

    pub(crate) fn add(&mut self, piece: &[u8]) {
        let Some(load) = self.loads.last_mut().filter(|load| !load.skipped) else { return };
        let length = self.text.len() - load.start;
        let binary = length == 0 && piece.first() == mlua_sys::LUA_SIGNATURE.first();
        load.skipped =
            binary || length + piece.len() > LONGEST || self.text.try_reserve(piece.len()).is_err();
        if !load.skipped {
            self.text.extend_from_slice(piece);
        }
    }

    /// Ends the innermost load, and shows its text to `look`.
    pub(crate) fn end<T>(&mut self, look: impl FnOnce(Option<&[u8]>) -> T) -> T {
        let Some(Load { start, skipped }) = self.loads.pop() else { return look(None) };
        let result = look((!skipped).then(|| &self.text[start..]));
        self.text.truncate(start);
        if start == 0 {
            self.text.shrink_to(KEPT);
        }
        result
    }
}
