//! Gives each state a VM, and registers the code that it loads.

use crate::edit::Edit;

const LSTATE_H: &str = "#include \"lstate.h\"\n";
const HOOKS_H: &str = "#include \"hooks.h\"\n";
const STARTED_PROGRAM: &str = "LUAI_FUNC void hook_started_program(lua_State *L);\n";

pub const EDITS: &[Edit] = &[
    Edit::after("lapi.c", LSTATE_H, HOOKS_H),
    Edit::after("ldebug.c", LSTATE_H, HOOKS_H),
    Edit::after("ldo.c", LSTATE_H, HOOKS_H),
    Edit::after("lfunc.c", LSTATE_H, HOOKS_H),
    Edit::after("lgc.c", LSTATE_H, HOOKS_H),
    Edit::after("lstate.c", LSTATE_H, HOOKS_H),
    Edit::after("ltable.c", LSTATE_H, HOOKS_H),
    Edit::after("lvm.c", LSTATE_H, HOOKS_H),
    Edit::after("lstate.h", "#include \"lzio.h\"\n", "#include \"fields.h\"\n"),
    Edit::before("lstate.h", "} global_State;", "  Hooks hooks;\n"),
    Edit::after(
        "lstate.h",
        "  volatile l_signalT hookmask;\n",
        "  opscope_probe *probe;\n  Resumer resumer;\n  opscope_labels labels;\n",
    ),
    Edit::before("lobject.h", "} Proto;", "  void *registration;\n  size_t counter_bias;\n"),
    // Whether the function is fully loaded. The byte lies in padding.
    Edit::after("lobject.h", "  lu_byte maxstacksize;", " lu_byte loaded;"),
    Edit::after(
        "lfunc.c",
        "  f->source = NULL;\n",
        "  f->registration = NULL;\n  f->counter_bias = f->loaded = 0;\n",
    ),
    Edit::before(
        "lstate.c",
        "  preinit_thread(L, g);\n",
        "  if (!hook_new_state(L, g)) return (*f)(ud, l, sizeof(LG), 0), NULL;\n",
    ),
    Edit::after(
        "lstate.c",
        "  G(L) = g;\n",
        "  L->probe = g->hooks.probe;\n  L->resumer.thread = NULL;\n  L->labels = opscope_get_labels(L->probe);\n",
    ),
    Edit::after("lstate.c", "  luai_userstateopen(L);\n", "  hook_serve(L);\n"),
    Edit::before("lstate.c", "  if (!completestate(g))", "  hook_closing(L);\n"),
    Edit::replace(
        "lstate.c",
        "luaC_freeallobjects(L);  /* collect all objects */",
        "HOOK_PAUSE(L, luaC_freeallobjects(L));",
    ),
    Edit::before(
        "lstate.c",
        "  lua_assert(gettotalbytes(g) == sizeof(LG));",
        "  hook_closed(g);\n",
    ),
    Edit::replace(
        "lapi.c",
        "  luaZ_init(L, &z, reader, data);\n  status = luaD_protectedparser(L, &z, chunkname, mode);",
        "  status = hook_load(L, &z, reader, data, chunkname, mode);",
    ),
    Edit::before("lfunc.c", "  luaM_freearray(L, f->code,", "  hook_retire(f);\n"),
    // The programs that a script starts are missing from its recording, unless they join it.
    Edit::before("loslib.c", "static int os_execute", STARTED_PROGRAM),
    Edit::before(
        "loslib.c",
        "  stat = l_system(cmd);",
        "  if (cmd != NULL) hook_started_program(L);\n",
    ),
    Edit::before("liolib.c", "static int io_popen", STARTED_PROGRAM),
    Edit::before(
        "liolib.c",
        "  p->f = l_popen(L, filename, mode);",
        "  hook_started_program(L);\n",
    ),
];
