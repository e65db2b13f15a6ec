//! Profiles in forms that a test can compare.

use std::collections::BTreeMap;
use std::io;

use opscope_report::page::Page;
use opscope_report::{Error, Filter, Options, Profile, summary};
use serde_json::Value;

pub fn read(bytes: &[u8]) -> Result<Profile, Error> {
    Profile::read(bytes, &Options::default())
}

/// The options for the VM with this name or number, or else for all.
pub fn of_vm(vm: Option<&str>) -> Options {
    Options { filter: Filter { vm: vm.map(Into::into), ..Filter::default() }, ..Options::default() }
}

/// What its caveats say is wrong. Each must have a remedy too.
pub fn problems(profile: &Profile) -> Vec<String> {
    assert!(profile.caveats().iter().all(|it| it.remedy.ends_with('.')));
    profile.caveats().into_iter().map(|it| it.problem).collect()
}

pub fn json(profile: &Profile) -> Value {
    let mut out = Vec::new();
    opscope_report::json::write(profile, &mut out).unwrap();
    serde_json::from_slice(&out).unwrap()
}

pub fn page(write: impl FnOnce(&mut Page<'_>) -> io::Result<()>) -> String {
    let mut out = Vec::new();
    write(&mut Page::new(&mut out, false)).unwrap();
    String::from_utf8(out).unwrap()
}

pub fn report(profile: &Profile) -> String {
    page(|page| summary::write(profile, summary::TOP, page))
}

/// Each stack with samples, as `outer;inner samples`, in alphabetical order.
pub fn stacks(profile: &Profile) -> Vec<String> {
    let mut stacks = BTreeMap::<String, u64>::new();
    for (id, node) in profile.tree.iter().filter(|(_, node)| !node.own.is_zero()) {
        let mut names: Vec<_> =
            profile.tree.stack(id).map(|it| &*profile.tables[it.function].name).collect();
        names.reverse();
        *stacks.entry(names.join(";")).or_default() += node.own.samples;
    }
    stacks.into_iter().map(|(stack, samples)| format!("{stack} {samples}")).collect()
}

/// Each function's name, self samples and total samples, in the profile's order.
pub fn functions(profile: &Profile) -> Vec<(&str, u64, u64)> {
    let rows = profile.functions.iter();
    rows.map(|it| (&*profile.tables[it.function].name, it.own.all.samples, it.total.samples))
        .collect()
}
