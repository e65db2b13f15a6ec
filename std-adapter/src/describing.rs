//! Turns the descriptions in a region into records, for a recorder and for a VM's own query.

mod texts;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use opscope_format::record::{self, Omitted, Text};
use opscope_format::{Describe, Description, Encoder, JitBlock, Placement};
use rustc_hash::FxHashMap;

use self::texts::StoredTexts;
use crate::options::Source;
use crate::region::layout::{Blob, EntryKind, Lazy, Placed};
use crate::region::{Arena, Offset};

/// The longest blob that is read. The program's budget admits no longer one.
const LONGEST_BLOB: usize = 56 << 20;
/// The most bytes of packed code whose expansions are kept, besides the latest.
const CACHED_BYTES: usize = 16 << 20;
/// The most files and texts that are remembered. One that is forgotten is stored again.
const REMEMBERED_FILES: usize = 1 << 16;

/// A way in which a VM packs its code for [`CodeSpace::store`](crate::CodeSpace::store).
#[derive(Debug)]
pub struct Form {
    /// Tells it from other forms. It changes whenever the packing does.
    pub tag: [u8; 4],
    /// Makes descriptions from the bytes and the source text. A recorder in another process cannot
    /// trust the program, so this must take any input in linear time and memory.
    pub expand: Expand,
}

type Expand = fn(bytes: Vec<u8>, text: Option<Vec<u8>>) -> Option<Box<dyn Describe>>;

impl Form {
    pub(crate) const fn number(&self) -> u32 {
        u32::from_le_bytes(self.tag)
    }
}

/// One [`Description`] in postcard's encoding, which every recorder can expand.
pub(crate) static DESCRIBED: Form = Form {
    tag: *b"Dsc1",
    expand: |bytes, text| {
        let description: Description = postcard::from_bytes(&bytes).ok()?;
        Some(Box::new(Description { source: text.map(Arc::from), ..description }))
    },
};

/// What a region does not hold of its descriptions.
pub(crate) trait Describers: Send + Sync {
    /// The description that a [`Lazy`] entry stands for, if it is in this process.
    fn lazy(&self, shard: usize, entry: Offset) -> Option<Arc<dyn Describe>>;

    /// The form with this tag.
    fn form(&self, shard: usize, tag: u32) -> Option<&'static Form>;
}

/// A recorder in another process knows only the forms that it was built with.
impl Describers for &'static [&'static Form] {
    fn lazy(&self, _: usize, _: Offset) -> Option<Arc<dyn Describe>> {
        None
    }

    fn form(&self, _: usize, tag: u32) -> Option<&'static Form> {
        self.iter().copied().find(|form| form.number() == tag)
    }
}

/// A block's fields, as they were when they were read.
#[derive(Clone, Copy)]
pub(crate) struct BlockCopy {
    pub(crate) id: u64,
    pub(crate) start: u64,
    length: u64,
    stride: u32,
    index: u32,
    description: Offset,
}

impl BlockCopy {
    pub(crate) fn new(placed: &Placed, description: Offset) -> Self {
        let (id, start, length) = (placed.id.get(), placed.start.get(), placed.length.get());
        Self {
            id,
            start,
            length,
            stride: placed.stride.get(),
            index: placed.index.get(),
            description,
        }
    }

    pub(crate) fn covers(&self, location: u64) -> bool {
        location.wrapping_sub(self.start) < self.length
    }
}

/// Describes the blocks of one region.
pub(crate) struct Describer {
    describers: Arc<dyn Describers>,
    /// By shard and blob, the expansion of packed code, or `None` if it has none.
    expanded: FxHashMap<(usize, Offset), Option<Box<dyn Describe>>>,
    /// The bytes that have been expanded since `expanded` was last emptied.
    bytes: usize,
}

impl Describer {
    pub(crate) fn new(describers: Arc<dyn Describers>) -> Self {
        Self { describers, expanded: FxHashMap::default(), bytes: 0 }
    }

    /// Forgets a blob that has died, since its offset may come back.
    pub(crate) fn forget(&mut self, shard: usize, blob: Offset) {
        if !self.expanded.is_empty() {
            self.expanded.remove(&(shard, blob));
        }
    }

    fn describe(&mut self, arena: Arena<'_>, block: BlockCopy) -> Option<Description> {
        let key = (arena.shard, block.description);
        if arena.entry::<Lazy>(block.description).is_some() {
            return Some(
                self.describers.lazy(arena.shard, block.description)?.describe(block.index),
            );
        }
        if !self.expanded.contains_key(&key) {
            if self.bytes > CACHED_BYTES {
                (self.expanded, self.bytes) = Default::default();
            }
            let expansion = self.expand(arena, block.description);
            self.expanded.insert(key, expansion);
        }
        Some(self.expanded.get(&key)?.as_ref()?.describe(block.index))
    }

    fn expand(&mut self, arena: Arena<'_>, at: Offset) -> Option<Box<dyn Describe>> {
        self.bytes += size_of::<Blob>();
        let blob = arena.entry::<Blob>(at)?;
        let form = match blob.form.get() {
            tag if tag == DESCRIBED.number() => &DESCRIBED,
            tag => self.describers.form(arena.shard, tag)?,
        };
        let (bytes, text) = (read_blob(arena, at)?, read_blob(arena, blob.needs(0)));
        self.bytes += bytes.len() + text.as_ref().map_or(0, Vec::len);
        (form.expand)(bytes, text)
    }
}

fn read_blob(arena: Arena<'_>, at: Offset) -> Option<Vec<u8>> {
    arena.entry::<Blob>(at).and_then(|_| arena.bytes::<Blob>(at, LONGEST_BLOB))
}

/// Makes a name such as `routes["/private"]`, whose key is a constant of the code, `routes[?]`.
fn hide_keys(name: &mut Vec<u8>) {
    let open = name.iter().skip(1).position(|&byte| byte == b'[').map(|at| at + 2);
    if let Some((open, close)) =
        open.zip(name.iter().rposition(|&byte| byte == b']')).filter(|(open, close)| open < close)
    {
        name.splice(open..close, *b"?");
    }
}

type Hash = [u8; 16];

/// What tells one [`record::File`] from another: its text's hash, its path and what is left out.
type FileKey = (Option<Hash>, Option<Vec<u8>>, bool);

/// A recording that is being encoded, and the files that it has so far.
pub(crate) struct Transcript {
    pub(crate) encoder: Encoder,
    /// Whether one of the embedder's descriptions has panicked.
    pub(crate) panicked: bool,
    pub(crate) source: Source,
    /// The number of each file, and whether this segment has defined it.
    files: FxHashMap<FileKey, (u32, bool)>,
    pub(crate) texts: StoredTexts,
    /// The latest text, which the next block most often shares. Comparing addresses saves hashing.
    last_text: Option<(Arc<[u8]>, Hash)>,
    next_number: u32,
}

impl Transcript {
    pub(crate) fn new(source: Source) -> Self {
        let (files, texts) = Default::default();
        let (encoder, last_text) = (Encoder::new(), None);
        Self { encoder, panicked: false, source, files, texts, last_text, next_number: 0 }
    }

    /// Starts a segment, which defines each file again. Their texts are not repeated.
    pub(crate) fn start_segment(&mut self, segment: record::Segment) {
        self.encoder.start_segment(segment);
        if self.texts.start_segment() {
            // A file's record names its text, which may be stored anew or left out.
            self.files.clear();
        }
        self.files.values_mut().for_each(|(_, defined)| *defined = false);
    }

    /// Puts the names of a space's opcodes, from their blob.
    pub(crate) fn put_opcodes(&mut self, arena: Arena<'_>, space: u32, blob: Offset) {
        let names = read_blob(arena, blob).unwrap_or_default();
        let mut rest = &names[..];
        let next = || {
            let (length, after) = rest.split_first_chunk()?;
            let (name, after) = after.split_at_checked(u16::from_le_bytes(*length).into())?;
            rest = after;
            Some(name)
        };
        for (opcode, name) in
            (0..).zip(std::iter::from_fn(next)).filter(|(_, name)| !name.is_empty())
        {
            self.encoder.put(record::Opcode { space, opcode, name: Text::limited(name) });
        }
    }

    /// Puts a block, its instructions and its file. One that cannot be described counts as lost.
    pub(crate) fn put_block(
        &mut self,
        describer: &mut Describer,
        arena: Arena<'_>,
        space: u32,
        block: BlockCopy,
    ) {
        let described = catch_unwind(AssertUnwindSafe(|| describer.describe(arena, block)));
        self.panicked |= described.is_err();
        let Ok(Some(mut description)) = described else {
            return self.encoder.put(record::Gap { of: space, lost: record::Lost::Code, count: 1 });
        };
        let omitted = match self.source {
            Source::None => Some(Omitted::NoSource),
            Source::Code if description.data => Some(Omitted::Data),
            Source::Code | Source::All => None,
        };
        if omitted.is_some() {
            description.name.iter_mut().for_each(hide_keys);
        }
        let file = self.file(&description, omitted);
        let BlockCopy { id: code, start, length, stride, .. } = block;
        let at = Placement { space, code, start, length, stride };
        self.encoder.put_code(at, &description, file, omitted.is_none());
    }

    /// Puts the basic blocks of a compilation, from their blob.
    pub(crate) fn put_jit_blocks(
        &mut self,
        arena: Arena<'_>,
        space: u32,
        code: u64,
        compilation: u32,
        blob: Offset,
    ) {
        let blocks = read_blob(arena, blob)
            .and_then(|bytes| postcard::from_bytes::<Vec<JitBlock>>(&bytes).ok());
        let text = self.source != Source::None;
        self.encoder.put_jit_blocks(space, code, compilation, &blocks.unwrap_or_default(), text);
    }

    /// The number of a block's file, which is defined if this segment lacks it.
    fn file(&mut self, description: &Description, omitted: Option<Omitted>) -> Option<u32> {
        let (text, path) = (description.source.as_ref(), &description.path);
        if text.is_none() && path.is_none() {
            return None;
        }
        // Of text that is left out, only a file gets a hash: a short string could be guessed from it.
        let hash = text.filter(|_| omitted.is_none() || path.is_some()).map(|text| self.hash(text));
        let key =
            (hash, path.as_deref().map(|path| Text::limited(path).0.to_vec()), omitted.is_some());
        if let Some(&(known, true)) = self.files.get(&key) {
            return Some(known);
        }
        if self.files.len() >= REMEMBERED_FILES {
            self.files.clear();
            self.texts.forget();
        }
        let mut next_number = || {
            self.next_number = self.next_number.wrapping_add(1);
            self.next_number
        };
        let (source, defined) = self.files.entry(key).or_insert_with(|| (next_number(), true));
        *defined = true;
        let source = *source;
        let wanted = text.zip(hash).filter(|_| omitted.is_none());
        let text = wanted
            .and_then(|(text, hash)| self.texts.number(&mut self.encoder, text, hash, next_number));
        let omitted = omitted.or((wanted.is_some() && text.is_none()).then_some(Omitted::NoRoom));
        self.encoder.put(record::File {
            source,
            text,
            hash,
            path: path.as_deref().map(Text::limited),
            omitted,
        });
        Some(source)
    }

    fn hash(&mut self, text: &Arc<[u8]>) -> Hash {
        if let Some((_, hash)) = self.last_text.as_ref().filter(|(last, _)| Arc::ptr_eq(last, text))
        {
            return *hash;
        }
        let hash = xxhash_rust::xxh3::xxh3_128(text).to_be_bytes();
        self.last_text = Some((text.clone(), hash));
        hash
    }
}
