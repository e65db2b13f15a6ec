//! Publishes what the VM is doing, and looks for a tick's request before each change to the stack.

use crate::edit::Edit;

pub const EDITS: &[Edit] = &[
    Edit::replace("lvm.c", "trap = luaG_traceexec(L, pc);  /* handle hooks */", "HOOK_TRAP();"),
    Edit::replace("lvm.c", "  i = *(pc++); \\", "  HOOK_FETCH(); \\"),
    Edit::replace(
        "lvm.c",
        "i = *(pc++);  /* go to next instruction */\n        lua_assert(GET_OPCODE(i) == OP_TFORCALL",
        "HOOK_FETCH();\n        lua_assert(GET_OPCODE(i) == OP_TFORCALL",
    ),
    Edit::replace("lvm.c", "i = *(pc++);  /* go to next instruction */", "HOOK_FETCH();"),
    Edit::before("lvm.c", " startfunc:\n", "  HOOK_ENTER_LOOP();\n"),
    Edit::after("lvm.c", "    vmfetch();\n", "    HOOK_DETOUR();\n"),
    // The slow path of a return goes through `luaD_poscall`, which does the walk.
    Edit::replace(
        "lvm.c",
        "OP_RETURN0) {\n        if (l_unlikely(L->hookmask))",
        "OP_RETURN0) {\n        if (HOOK_SLOW_RETURN())",
    ),
    Edit::replace(
        "lvm.c",
        "OP_RETURN1) {\n        if (l_unlikely(L->hookmask))",
        "OP_RETURN1) {\n        if (HOOK_SLOW_RETURN())",
    ),
    Edit::after("ldo.c", "  int wanted = ci->nresults;\n", "  hook_check(L);\n"),
    Edit::after(
        "ldo.c",
        "luaD_precall (lua_State *L, StkId func, int nresults) {\n",
        "  hook_check(L);\n",
    ),
    Edit::after("ldo.c", "int narg1, int delta) {\n", "  hook_check(L);\n"),
    Edit::after("ldo.c", "luaD_throw (lua_State *L, int errcode) {\n", "  hook_check(L);\n"),
    Edit::before("ldo.c", "  n = (*f)(L);", "  opscope_mark(L->probe, OPSCOPE_HOST);\n"),
    Edit::before("ldo.c", "n = (*ci->u.c.k)(L, status, ", "hook_continue(L);\n    "),
    Edit::before("ldo.c", "n = (*ci->u.c.k)(L, LUA_YIELD, ", "hook_continue(L);\n        "),
    Edit::replace(
        "ldo.c",
        "    (*hook)(L, &ar);",
        "    opscope_sample saved = hook_continue(L);
    (*hook)(L, &ar);
    opscope_publish(L->probe, saved);",
    ),
    // Every way into Lua code, and every way out by `longjmp`, passes one of these two functions.
    Edit::before("ldo.c", "  L->nCcalls += inc;", "  opscope_sample saved = hook_enter(L);\n"),
    Edit::after("ldo.c", "  L->nCcalls -= inc;\n", "  opscope_publish(L->probe, saved);\n"),
    Edit::after(
        "ldo.c",
        "  struct lua_longjmp lj;\n",
        "  const opscope_sample saved = hook_enter(L);\n",
    ),
    Edit::after("ldo.c", "  L->nCcalls = oldnCcalls;\n", "  opscope_publish(L->probe, saved);\n"),
    // Resuming and closing a coroutine run its code on behalf of another thread.
    Edit::before(
        "ldo.c",
        "  status = luaD_rawrunprotected(L, resume,",
        "  hook_resume(L, from);\n",
    ),
    Edit::before("ldo.c", "  *nresults = (status == LUA_YIELD)", "  hook_suspend(L);\n"),
    Edit::replace(
        "lstate.c",
        "  status = luaE_resetthread(L, L->status);",
        "  hook_resume(L, from);\n  status = luaE_resetthread(L, L->status);\n  hook_suspend(L);",
    ),
    // A resume that never returned, after a `longjmp` past it or on a fiber that was dropped.
    Edit::after("lstate.c", "  LX *l = fromstate(L1);\n", "  hook_suspend(L1);\n"),
    Edit::before(
        "ldo.c",
        "      luaD_throw(g->mainthread, errcode);",
        "      hook_suspend_all(g);\n",
    ),
    Edit::replace(
        "lgc.c",
        "    if(isdecGCmodegen(g))
      genstep(L, g);
    else
      incstep(L, g);",
        "    HOOK_PAUSE(L, isdecGCmodegen(g) ? genstep(L, g) : incstep(L, g));",
    ),
    Edit::replace(
        "lgc.c",
        "  if (g->gckind == KGC_INC)
    fullinc(L, g);
  else
    fullgen(L, g);",
        "  HOOK_PAUSE(L, g->gckind == KGC_INC ? fullinc(L, g) : (void)fullgen(L, g));",
    ),
    Edit::replace("lgc.c", "      entergen(L, g);\n", "      HOOK_PAUSE(L, entergen(L, g));\n"),
];
