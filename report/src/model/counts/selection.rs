//! Which files coverage is about, and by what path.

use std::path::{Component, Path, PathBuf};

use glob::Pattern;

/// The folders that hold what a system or its package managers installed.
const SYSTEM: [&str; 14] = [
    "/bin",
    "/lib",
    "/nix/store",
    "/opt/homebrew",
    "/opt/local",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/Cellar",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/share",
    "/usr/share",
];

/// A pattern is not valid.
#[derive(Debug, thiserror::Error)]
#[error("{pattern:?} is not a valid pattern: {reason}")]
pub struct BadPattern {
    pattern: String,
    reason: &'static str,
}

/// A choice of files.
///
/// A pattern is a glob whose `*` also matches `/`. It selects a file if it matches its path or that
/// of a folder that the file is in: from the root if it starts with `/`, and else from the
/// project's.
#[derive(Clone, Debug)]
pub struct Selection {
    project: PathBuf,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// The names of folders that hold installed libraries wherever they are.
    libraries: &'static [&'static str],
}

impl Selection {
    /// The files that match one of `include` and none of `exclude`. With nothing to include, those
    /// are all files outside the system's folders and any folder named in `libraries`.
    ///
    /// `project` is the absolute path of the folder that relative paths start from.
    pub fn new(
        project: &Path,
        include: &[String],
        exclude: &[String],
        libraries: &'static [&'static str],
    ) -> Result<Self, BadPattern> {
        let compile = |pattern: &String| {
            let parts = Path::new(pattern).components().filter(|part| *part != Component::CurDir);
            let plain: PathBuf = parts.collect();
            Pattern::new(&plain.to_string_lossy())
                .map_err(|error| BadPattern { pattern: pattern.clone(), reason: error.msg })
        };
        Ok(Self {
            project: project.into(),
            include: include.iter().map(compile).collect::<Result<_, _>>()?,
            exclude: exclude.iter().map(compile).collect::<Result<_, _>>()?,
            libraries,
        })
    }

    /// The one path for all spellings of `file`, if it is selected. It is relative for a file in
    /// the project's folder, and absolute for any other.
    pub fn path(&self, file: &Path) -> Option<PathBuf> {
        let mut absolute = self.absolute(file);
        if !absolute.starts_with(&self.project) {
            // The project's folder may have been reached through a link.
            let real = absolute.canonicalize().ok().filter(|real| real.starts_with(&self.project));
            absolute = real.unwrap_or(absolute);
        }
        let short = absolute.strip_prefix(&self.project).unwrap_or(&absolute);
        let dotted = Path::new(".").join(short);
        let matches = |pattern: &Pattern| {
            // Otherwise `*test*` would match the name of the project's folder, or one above it.
            let path = match pattern.as_str().as_bytes() {
                [b'/', ..] => &absolute,
                [b'*', b'/', ..] => &dotted,
                _ => short,
            };
            path.ancestors().any(|place| pattern.matches(&place.to_string_lossy()))
        };
        let included = match &self.include[..] {
            [] => !self.is_installed(&absolute, short),
            include => include.iter().any(matches),
        };
        (included && !self.exclude.iter().any(matches)).then(|| short.into())
    }

    /// Where `file` is on this machine.
    pub(super) fn absolute(&self, file: &Path) -> PathBuf {
        let mut absolute = self.project.clone();
        for part in file.components() {
            match part {
                Component::CurDir => {}
                // Above a link is not the folder that holds the link.
                Component::ParentDir if absolute.is_symlink() => {
                    absolute = absolute.canonicalize().unwrap_or(absolute);
                    absolute.pop();
                }
                Component::ParentDir => _ = absolute.pop(),
                part => absolute.push(part),
            }
        }
        absolute
    }

    fn is_installed(&self, absolute: &Path, short: &Path) -> bool {
        let in_system = |folder| absolute.starts_with(folder) && !self.project.starts_with(folder);
        SYSTEM.iter().any(in_system)
            || short.iter().any(|part| self.libraries.iter().any(|name| part == *name))
    }
}
