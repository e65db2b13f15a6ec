//! Adds the module `opscope` to the standard library, and exports the names of the library's
//! functions, which are private to their C files.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use crate::edit::Edit;

pub const EDITS: &[Edit] = &[
    // The `package` library itself preloads the module, since not every host calls `luaL_openlibs`.
    Edit::before(
        "loadlib.c",
        "LUAMOD_API int luaopen_package",
        "int luaopen_opscope (lua_State *L);\n",
    ),
    Edit::before(
        "loadlib.c",
        "lua_setfield(L, -2, \"preload\");",
        "lua_pushcfunction(L, luaopen_opscope); lua_setfield(L, -2, \"opscope\"); ",
    ),
    // A byte in each closure's padding tells a C closure whose name is known from a new one at the
    // same address.
    Edit::after("lobject.h", "lu_byte nupvalues;", " lu_byte opscope_named;"),
    Edit::after("lfunc.c", "CClosure *c = gco2ccl(o);", " c->opscope_named = 0;"),
];

/// A file, the prefix that a programmer writes, and a `luaL_Reg` array in that file.
const LISTS: &[(&str, &str, &str)] = &[
    ("lbaselib.c", "", "base_funcs"),
    ("lcorolib.c", "coroutine.", "co_funcs"),
    ("ldblib.c", "debug.", "dblib"),
    ("liolib.c", "io.", "iolib"),
    ("liolib.c", "file:", "meth"),
    ("liolib.c", "file:", "metameth"),
    ("lmathlib.c", "math.", "mathlib"),
    ("lmathlib.c", "math.", "randfuncs"),
    ("loadlib.c", "", "ll_funcs"),
    ("loadlib.c", "package.", "pk_funcs"),
    ("loslib.c", "os.", "syslib"),
    ("lstrlib.c", "string.", "strlib"),
    ("lstrlib.c", "string.", "stringmetamethods"),
    ("ltablib.c", "table.", "tab_funcs"),
    ("lutf8lib.c", "utf8.", "funcs"),
];

/// A file, a name, and a function in that file that no table lists.
const UNLISTED: &[(&str, &str, &str)] = &[
    ("lbaselib.c", "ipairs iterator", "ipairsaux"),
    ("lcorolib.c", "coroutine.wrap", "luaB_auxwrap"),
    ("liolib.c", "io.lines iterator", "io_readline"),
    ("loadlib.c", "preload searcher", "searcher_preload"),
    ("loadlib.c", "Lua searcher", "searcher_Lua"),
    ("loadlib.c", "C searcher", "searcher_C"),
    ("loadlib.c", "C root searcher", "searcher_Croot"),
    ("lstrlib.c", "string.gmatch iterator", "gmatch_aux"),
    ("lutf8lib.c", "utf8.codes iterator", "iter_auxstrict"),
    ("lutf8lib.c", "utf8.codes iterator", "iter_auxlax"),
];

/// Appends a `Library` of `hooks/natives.h` to its file for each row above, and writes the list of
/// them all as a further C file.
pub fn export(lua: &Path) {
    let lists = LISTS.iter().map(|&(file, prefix, list)| (file, prefix, list.to_owned()));
    let unlisted = UNLISTED.iter().map(|&(file, name, function)| {
        (file, "", format!("(const luaL_Reg[]){{{{{name:?}, {function}}}, {{NULL, NULL}}}}"))
    });
    let include = "\n#include \"natives.h\"\n";
    let (mut declarations, mut addresses) = (include.to_owned(), String::new());
    for (index, (file, prefix, list)) in lists.chain(unlisted).enumerate() {
        let symbol = format!("opscope_lua_library_{index}");
        let path = lua.join(file);
        fs::read_to_string(&path)
            .and_then(|text| {
                fs::write(
                    &path,
                    format!("{text}{include}const Library {symbol} = {{{prefix:?}, {list}}};\n"),
                )
            })
            .unwrap_or_else(|error| panic!("{file}: {error}"));
        let _ = writeln!(declarations, "extern const Library {symbol};");
        let _ = write!(addresses, "&{symbol}, ");
    }
    let list = format!(
        "{declarations}const Library *const opscope_lua_libraries[] = {{{addresses}NULL}};\n"
    );
    fs::write(lua.join("libraries.c"), list).expect("cannot write the list of libraries");
}
