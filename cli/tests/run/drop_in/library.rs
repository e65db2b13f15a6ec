//! The shared library, in programs that link Lua 5.4.

use std::collections::BTreeSet;

use super::RUN;
use crate::project::Project;

const SONAMES: &str =
    "liblua5.4.so.0 liblua-5.4.so liblua.so.5.4 liblua5.4.so.5.4 liblua5.4.so.5 liblua-5.4.so.0";
const SYSTEM: &str = "$(cc -print-file-name=liblua5.4.so)";

#[test]
#[ignore = "needs liblua5.4-dev"]
fn it_exports_the_systems_api_and_binds_its_own_calls_directly() {
    let project = Project::new();
    let ours = project.drop_in_folder("").join("liblua5.4.so.0").display().to_string();
    let symbols = |library: &str| -> BTreeSet<_> {
        let listed = project.printed(&format!("nm -D --defined-only -j {library}"));
        let public = listed.lines().filter(|name| !name.ends_with("OPSCOPE_PRIVATE"));
        // It is new in Lua 5.4.6.
        public.chain(["lua_closethread@@LUA_5.4"]).map(str::to_owned).collect()
    };
    assert_eq!(symbols(&ours), symbols(SYSTEM));
    assert!(!project.printed(&format!("readelf -rW {ours}")).contains("@@LUA_5.4"));
}

#[test]
#[ignore = "needs liblua5.4-dev and lua-lpeg"]
fn a_program_that_links_the_systems_lua_is_recorded_and_sees_the_same_lua() {
    let project = Project::new();
    project.compile_host("host", "-llua5.4");
    assert_eq!(project.printed("./host \"$WORK\""), "false\n");
    assert_eq!(project.printed(&format!("{RUN} ./host \"$WORK\"")), "true\n");
    assert_eq!(project.works(), 1);

    let line = "./host 'print(package.path, package.cpath, math.pow(2, 3), require[[lpeg]].P(2):match[[ab]])
        print(io.open[[/proc/self/status]]:read[[a]]:match[[Threads:%s*%d+]])
        os.execute[[ls /proc/$PPID/fd]]'";
    let plain = project.printed(line);
    assert!(plain.contains("8.0\t3\nThreads:\t1\n"), "{plain}");
    assert_eq!(project.printed(&format!("{RUN} {line}")), plain);
    // With no recorder, and with one that is gone.
    let folder = format!("LD_LIBRARY_PATH={}", project.drop_in_folder("").display());
    let gone = format!("OPSCOPE_RECORDER=$({RUN} printenv OPSCOPE_RECORDER 2>/dev/null)");
    assert_eq!(project.printed(&format!("{folder} {line}")), plain);
    assert_eq!(project.printed(&format!("{folder} {gone} {line}")), plain);
}

#[test]
#[ignore = "needs liblua5.4-dev"]
fn each_distributions_soname_works_without_symbol_versions() {
    let project = Project::new();
    // Another distribution's library, as far as the linker can tell.
    let stubs = r"sed -n 's/\(.*\)@@.*/void \1(void) {}/p'";
    project.printed(&format!("nm -D --defined-only -j {SYSTEM} | {stubs} >other.c"));
    for soname in SONAMES.split(' ') {
        project.printed(&format!("cc -shared -w other.c -o other.so -Wl,-soname,{soname}"));
        project.compile_host("host", "other.so");
        assert_eq!(project.printed(&format!("{RUN} ./host \"$WORK\"")), "true\n", "{soname}");
        assert_eq!(project.works(), 1);
    }
}

#[test]
fn a_process_that_loads_and_unloads_all_the_names_has_one_lua_and_can_fork() {
    let project = Project::new();
    project.write("plugins.c", include_str!("plugins.c"));
    project.printed("cc -Wall -Wextra -Werror plugins.c -o plugins -ldl");
    let outcome = project.sh(&format!("{RUN} ./plugins {SONAMES}"));
    assert_eq!((outcome.end, &*outcome.stdout), (0, "1 0\n"));
}

#[test]
#[ignore = "needs liblua5.4-dev"]
fn a_program_that_clears_its_environment_before_its_first_state_is_recorded() {
    let project = Project::new();
    project.compile_host("host", "-DCLEARS_ENVIRONMENT -llua5.4");
    project.printed(&format!("{RUN} ./host \"$WORK\""));
    assert_eq!(project.works(), 1);
}

#[test]
fn the_users_library_path_stays_behind_ours_and_gains_no_empty_entry() {
    let project = Project::new();
    let folder = project.drop_in_folder("").display().to_string();
    for (own, rest) in [("", ""), ("/a:/b", ":/a:/b")] {
        let line = format!("LD_LIBRARY_PATH={own} {RUN} printenv LD_LIBRARY_PATH");
        assert_eq!(project.sh(&line).stdout, format!("{folder}{rest}\n"));
    }
}
