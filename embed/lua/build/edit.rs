//! A change to one place in Lua's source.

use std::fs;
use std::path::Path;

/// Text to put at an anchor, which must occur exactly once in its file.
pub struct Edit {
    file: &'static str,
    anchor: &'static str,
    /// What takes the anchor's place, in order.
    pieces: [&'static str; 2],
}

impl Edit {
    /// Puts `text` in the anchor's place.
    pub const fn replace(file: &'static str, anchor: &'static str, text: &'static str) -> Self {
        let pieces = [text, ""];
        Self { file, anchor, pieces }
    }

    /// Puts `text` just before the anchor.
    pub const fn before(file: &'static str, anchor: &'static str, text: &'static str) -> Self {
        let pieces = [text, anchor];
        Self { file, anchor, pieces }
    }

    /// Puts `text` just after the anchor.
    pub const fn after(file: &'static str, anchor: &'static str, text: &'static str) -> Self {
        let pieces = [anchor, text];
        Self { file, anchor, pieces }
    }

    /// Changes the file in `folder`, as earlier edits have left it.
    pub fn apply(&self, folder: &Path) {
        let Self { file, anchor, pieces } = self;
        let path = folder.join(file);
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{file}: {error}"));
        let matches = text.matches(anchor).count();
        assert!(matches == 1, "{file} holds {anchor:?} {matches} times, not once");
        fs::write(&path, text.replace(anchor, &pieces.concat()))
            .unwrap_or_else(|error| panic!("{file}: {error}"));
    }
}
