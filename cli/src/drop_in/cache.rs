//! Keeps each build's drop-in Lua in `<temporary folder>/opscope-<user id>/<hash of the files>/`.
//!
//! Everyone can read the files, since a daemon may change its user, and only their owner can write
//! there. A build is in use while some process holds a shared lock on its library.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io, mem};

use anyhow::{Context, Result, bail, ensure};
use memmap2::MmapOptions;
use opscope_lua::standalone::init::INTERPRETER;
use rustix::fs::{Access, AtFlags, CWD, StatVfsMountFlags, accessat, statvfs};

use super::SONAMES;
use crate::input::name;

static LIBRARY_BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library"));
static INTERPRETER_BYTES: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/interpreter"));

/// The name of this build's folder.
pub const BUILD: &str = env!("OPSCOPE_DROP_IN_HASH");
/// How many other builds stay although nothing uses them, for someone who switches between a few.
const KEPT_BUILDS: usize = 2;
const STICKY: u32 = 0o1000;
const WRITABLE_BY_OTHERS: u32 = 0o022;

/// The folder of this build, in the first place that can hold it.
pub fn unpack() -> Result<PathBuf> {
    ensure!(!LIBRARY_BYTES.is_empty(), "this build of opscope has no drop-in Lua");
    let chosen = env::var_os("TMPDIR").filter(|place| !place.is_empty()).map(PathBuf::from);
    let mut causes = String::new();
    for place in chosen.into_iter().chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from)) {
        match unpack_in(&place) {
            Ok(folder) => return Ok(folder),
            Err(cause) => causes += &format!("\n  {}: {cause:#}", name(&place)),
        }
    }
    bail!(
        "found no folder for the drop-in Lua; set TMPDIR to one that programs can run from{causes}"
    )
}

fn unpack_in(place: &Path) -> Result<PathBuf> {
    let builds = own_folder(place)?;
    let folder = builds.join(BUILD);
    if claim(&folder).is_err() {
        ensure!(!statvfs(&builds)?.f_flag.contains(StatVfsMountFlags::NOEXEC), "mounted noexec");
        // Only the owner can open this file, so nobody else can keep us waiting.
        let writer =
            OpenOptions::new().append(true).create(true).mode(0o600).open(builds.join("lock"))?;
        writer.lock()?;
        if claim(&folder).is_err() {
            write(&folder)?;
            claim(&folder)?;
            remove_unused(&builds);
        }
    }
    Ok(folder)
}

/// This user's folder in `place`, which no other user can change or replace.
fn own_folder(place: &Path) -> Result<PathBuf> {
    // The loader splits its path at `:` and expands `$`, and scripts pass `arg[-1]` to a shell.
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte);
    ensure!(place.is_absolute(), "not an absolute path");
    ensure!(place.as_os_str().as_bytes().iter().all(is_plain), "its path would need quoting");
    let user = rustix::process::geteuid();
    let mode = fs::metadata(place)?.mode();
    ensure!(
        mode & WRITABLE_BY_OTHERS == 0 || mode & STICKY != 0,
        "others can rename what is in it"
    );
    ensure!(!user.is_root() || mode & 0o001 != 0, "a daemon that changes its user cannot enter it");

    let folder = place.join(format!("opscope-{}", user.as_raw()));
    let found = match fs::symlink_metadata(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => match create_folder(&folder) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => fs::symlink_metadata(&folder)?,
        },
        found => found?,
    };
    let is_own =
        found.is_dir() && found.uid() == user.as_raw() && found.mode() & WRITABLE_BY_OTHERS == 0;
    ensure!(is_own, "{} is not a folder that only this user can write", name(&folder));
    Ok(folder)
}

/// Marks the build in `folder` as in use, if it is whole.
fn claim(folder: &Path) -> Result<()> {
    let library = File::open(folder.join(SONAMES[0]))?;
    library.try_lock_shared()?;
    let is_whole = |file: Metadata| {
        file.len() == LIBRARY_BYTES.len() as u64 && file.nlink() >= SONAMES.len() as u64
    };
    ensure!(is_whole(library.metadata()?), "the library is damaged");
    accessat(CWD, folder.join(INTERPRETER), Access::EXEC_OK, AtFlags::empty())
        .context("cannot run programs there")?;
    // A mapping keeps the lock without a descriptor, which a script would see.
    mem::forget(MmapOptions::new().len(1).map_raw_read_only(&library)?);
    Ok(())
}

/// Writes the files under another name first, so that a build appears whole or not at all.
fn write(folder: &Path) -> io::Result<()> {
    let staging = folder.with_file_name("new");
    let _ = fs::remove_dir_all(&staging);
    create_folder(&staging)?;
    let written = fill(&staging).and_then(|()| {
        let _ = fs::remove_dir_all(folder);
        fs::rename(&staging, folder)
    });
    written.inspect_err(|_| drop(fs::remove_dir_all(&staging)))
}

fn fill(folder: &Path) -> io::Result<()> {
    let [library, aliases @ ..] = SONAMES.map(|soname| folder.join(soname));
    for (path, bytes) in [(&library, LIBRARY_BYTES), (&folder.join(INTERPRETER), INTERPRETER_BYTES)]
    {
        // Past the limit, the kernel would kill the process.
        let limit = rustix::process::getrlimit(rustix::process::Resource::Fsize).current;
        if limit.is_some_and(|limit| limit < bytes.len() as u64) {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(path)?;
        file.write_all(bytes)?;
        // Cleaners of temporary folders spare a file that is sticky and read-only.
        file.set_permissions(Permissions::from_mode(STICKY | 0o555))?;
    }
    aliases.iter().try_for_each(|alias| fs::hard_link(&library, alias))
}

/// Makes a folder that all can read, whatever the umask.
fn create_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o755).create(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Removes the builds that nothing uses, but for the newest few.
fn remove_unused(builds: &Path) {
    let entries = fs::read_dir(builds).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries
        .filter_map(|entry| {
            let found = entry.metadata().ok().filter(Metadata::is_dir)?;
            Some((found.modified().ok()?, entry.path()))
        })
        .collect();
    folders.sort();
    // The newest is this build.
    for (_, folder) in folders.iter().rev().skip(1 + KEPT_BUILDS) {
        let library = File::open(folder.join(SONAMES[0])).ok();
        if library.as_ref().is_none_or(|library| library.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
