//! What an executable or a shared library shows of the Lua in it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use object::read::elf::{ElfFile, FileHeader};
use object::{Endianness, Object, ObjectSection, ReadCache, elf};

/// How much of a file's constants is searched.
const MOST_BYTES: u64 = 64 << 20;

/// An implementation of Lua.
#[derive(Clone, Copy, PartialEq)]
pub enum Lua {
    /// Lua 5 from PUC-Rio, with the digit of its minor version.
    Puc(char),
    Jit,
    /// Our own.
    Hooked,
}

#[derive(Default)]
pub struct Binary {
    /// The Lua that is compiled into the file itself.
    pub lua: Option<Lua>,
    /// The sonames that it asks the loader for.
    pub needed: Vec<String>,
    /// The folders that the loader searches before `LD_LIBRARY_PATH`.
    pub rpath: Vec<PathBuf>,
}

impl Binary {
    /// A file that is not ELF, or cannot be read, shows nothing.
    pub fn read(path: &Path) -> Self {
        Self::read_as::<elf::FileHeader64<Endianness>>(path)
            .or_else(|| Self::read_as::<elf::FileHeader32<Endianness>>(path))
            .unwrap_or_default()
    }

    fn read_as<Header: FileHeader>(path: &Path) -> Option<Self> {
        let data = ReadCache::new(open(path)?);
        let file = ElfFile::<Header, _>::parse(&data).ok()?;
        let dynamic = file.elf_section_table().dynamic_table(file.endian(), &data).ok()?;
        let strings = |tag| {
            let entries = dynamic.iter().filter(move |entry| entry.tag == tag);
            entries.filter_map(|entry| dynamic.string(entry).ok())
        };
        let origin = path.parent()?.to_string_lossy();
        let expand = |folder: &[u8]| {
            let folder = OsStr::from_bytes(folder).to_string_lossy();
            folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into()
        };
        // A `RUNPATH` comes after `LD_LIBRARY_PATH`, and cancels the `RPATH`.
        let rpath = strings(elf::DT_RPATH).filter(|_| strings(elf::DT_RUNPATH).next().is_none());
        let constants = file.section_by_name(".rodata").filter(|it| it.size() <= MOST_BYTES);
        Some(Self {
            lua: constants.and_then(|section| Lua::in_constants(section.data().ok()?)),
            needed: strings(elf::DT_NEEDED).map(|it| String::from_utf8_lossy(it).into()).collect(),
            rpath: rpath.flat_map(|list| list.split(|&byte| byte == b':')).map(expand).collect(),
        })
    }
}

/// The start of a file that may be a script.
pub fn head(path: &Path) -> Option<Vec<u8>> {
    let mut head = Vec::new();
    open(path)?.take(16 << 10).read_to_end(&mut head).ok()?;
    Some(head)
}

/// Opening a pipe or a device could block.
fn open(path: &Path) -> Option<File> {
    path.is_file().then(|| File::open(path).ok())?
}

impl Lua {
    fn in_constants(constants: &[u8]) -> Option<Self> {
        let has = |text: &str| memmem::find(constants, text.as_bytes()).is_some();
        // Every Lua has this message, and a program that merely mentions Lua does not.
        if !has("attempt to %s a %s value") {
            None
        } else if has(opscope_std::TREE_RECORDER) {
            Some(Self::Hooked)
        } else if has("LuaJIT 2.") {
            Some(Self::Jit)
        } else {
            ('1'..='9').rev().find(|minor| has(&format!("Lua 5.{minor}\0"))).map(Self::Puc)
        }
    }

    /// The Lua that a soname stands for: `liblua5.3.so.0`, `liblua-5.4.so`, `liblua.so.5.4`.
    pub fn named(soname: &str) -> Option<Self> {
        let rest = soname.strip_prefix("liblua")?;
        if rest.starts_with("jit") {
            return Some(Self::Jit);
        }
        // Debian names a module's library after its Lua too: `liblua5.4-lpeg.so.2`.
        let rest = rest.replace(".so", "").replace("-c++", "");
        let mut digits = rest.chars().filter(char::is_ascii_digit);
        let is_lua = !rest.contains(char::is_alphabetic) && digits.next()? == '5';
        digits.next().filter(|_| is_lua).map(Self::Puc)
    }
}
