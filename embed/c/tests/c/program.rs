//! Compiles one of `programs/` against the shared library, and runs it.

use std::path::Path;
use std::process::Command;

use opscope_report::{Options, Profile};
use tempfile::TempDir;

pub struct Ran {
    pub output: String,
    pub errors: String,
    folder: TempDir,
}

fn succeed(command: &mut Command) -> (String, String) {
    let ended = command.output().unwrap();
    let [output, errors] = [ended.stdout, ended.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(ended.status.success(), "{}: {errors}", ended.status);
    (output, errors)
}

pub fn run(name: &str, arguments: &[&str]) -> Ran {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), TempDir::new().unwrap());
    let program = folder.path().join(name);
    // Cargo puts the library beside the tests.
    let library = format!("libopscope_c{}", std::env::consts::DLL_SUFFIX);
    succeed(
        Command::new(std::env::var_os("CC").unwrap_or("cc".into()))
            .args(std::env::var_os("OPSCOPE_WERROR").map(|_| "-Werror"))
            .args(["-std=c99", "-Wall", "-Wextra", "-I"])
            .args([root.join("include"), root.join(format!("tests/c/programs/{name}.c"))])
            .arg(std::env::current_exe().unwrap().with_file_name(library))
            .arg("-o")
            .arg(&program),
    );
    let mut command = Command::new(program);
    for name in ["OPSCOPE", "OPSCOPE_HZ", "OPSCOPE_COUNTS", "OPSCOPE_GC"] {
        command.env_remove(name);
    }
    let (output, errors) = succeed(command.args(arguments).current_dir(&folder));
    Ran { output, errors, folder }
}

impl Ran {
    pub fn profile(&self) -> Profile {
        let file = std::fs::File::open(self.folder.path().join("profile.opscope")).unwrap();
        let profile = Profile::read(file, &Options { heap: true, ..Options::default() }).unwrap();
        assert!(profile.tables.complete());
        profile
    }
}
