//! With the hooks compiled out, nothing passes for a recording of an idle program.

#![cfg(feature = "off")]

use opscope_std::{Error, Options, Profiler};

#[test]
fn a_recording_is_refused_and_no_file_is_made() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.opscope");
    assert!(matches!(
        Profiler::new().record_to_file(&path, Options::default()),
        Err(Error::CompiledOut)
    ));
    // SAFETY: this is the only test in its process, so no other thread reads the environment.
    unsafe { std::env::set_var("OPSCOPE", &path) };
    assert!(opscope_std::from_env().unwrap().is_none() && !path.exists());
}
