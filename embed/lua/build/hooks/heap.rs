//! Traces the collector.

use crate::edit::Edit;

pub const EDITS: &[Edit] = &[
    Edit::after("lgc.c", "  o->tt = tt;\n", "  HOOK_GC(g, trace_allocate(g, o, sz));\n"),
    Edit::after(
        "lgc.c",
        "freeobj (lua_State *L, GCObject *o) {\n",
        "  HOOK_GC(G(L), trace_free(G(L), o));\n",
    ),
    // An object's size includes the arrays that it owns.
    Edit::before(
        "ltable.c",
        "  freehash(L, &newt);  /* free old hash part */",
        "  HOOK_GC(G(L), trace_table(G(L), t, oldasize, &newt));\n",
    ),
    Edit::after(
        "lstate.c",
        "  L1->ci = ci;\n",
        "  HOOK_GC(G(L), trace_thread(L1, BASIC_STACK_SIZE + EXTRA_STACK, 0));\n",
    ),
    Edit::after(
        "ldo.c",
        "  L->stack_last.p = L->stack.p + newsize;\n",
        "  HOOK_GC(G(L), trace_thread(L, newsize - oldsize, 0));\n",
    ),
    Edit::after("lstate.c", "  L->nci++;\n", "  HOOK_GC(G(L), trace_thread(L, 0, 1));\n"),
    Edit::before(
        "lstate.c",
        "    if (next2 == NULL)\n",
        "    HOOK_GC(G(L), trace_thread(L, 0, -1));\n",
    ),
    // The four places where an object turns old.
    Edit::after("lgc.c", "      setage(v, G_OLD0);", " HOOK_GC(g, trace_old(g, v));"),
    Edit::after("lgc.c", "  setage(o, G_OLD);", " HOOK_GC(g, trace_old(g, o));"),
    Edit::after("lgc.c", "      setage(curr, G_OLD);", " HOOK_GC(G(L), trace_old(G(L), curr));"),
    Edit::after(
        "lgc.c",
        "        setage(curr, nextage[getage(curr)]);",
        " HOOK_GC(g, trace_old(g, curr));",
    ),
    Edit::after(
        "lgc.c",
        "restartcollection (global_State *g) {\n",
        "  HOOK_GC(g, trace_collection_start(g, true));\n",
    ),
    Edit::before(
        "lgc.c",
        "  if (g->firstold1) {",
        "  HOOK_GC(g, trace_collection_start(g, false));\n",
    ),
    Edit::before(
        "lgc.c",
        "  g->gcstate = GCSpropagate;  /* skip restart */",
        "  HOOK_GC(g, trace_collection_end(g));\n",
    ),
    Edit::before(
        "lgc.c",
        "        g->gcstate = GCSpause;  /* finish collection */",
        "        HOOK_GC(g, trace_collection_end(g));\n",
    ),
    Edit::before(
        "lgc.c",
        "    l_setbit(o->marked, FINALIZEDBIT);",
        "    HOOK_GC(g, opscope_gc_finalizer(g->hooks.vm, o));\n",
    ),
    Edit::before(
        "lgc.c",
        "    int oldgcstp ",
        "    HOOK_GC(g, opscope_gc_finalize(g->hooks.vm, gcvalue(&v)));\n",
    ),
    Edit::after(
        "lapi.c",
        "      hvalue(obj)->metatable = mt;\n",
        "      HOOK_GC(G(L), trace_type(G(L), gcvalue(obj), mt));\n",
    ),
    Edit::after(
        "lapi.c",
        "      uvalue(obj)->metatable = mt;\n",
        "      HOOK_GC(G(L), trace_type(G(L), gcvalue(obj), mt));\n",
    ),
    Edit::after("lapi.c", "    case LUA_GCCOUNT: {\n", "      HOOK_GC(g, trace_totals(g));\n"),
    Edit::before("loslib.c", "static int os_exit", "LUAI_FUNC void hook_exit(lua_State *L);\n"),
    Edit::after("loslib.c", "    lua_close(L);\n", "  else\n    hook_exit(L);\n"),
];
