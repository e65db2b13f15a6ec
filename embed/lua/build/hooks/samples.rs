//! Publishes what the VM is doing, and looks for a tick's request before each change to the stack.

use crate::edit::Edit;

pub const EDITS: &[Edit] = &[
    // All instructions share one slow path, which can also change between the two loops.
    Edit::replace(
        "lvm.c",
        "  if (l_unlikely(trap)) {  /* stack reallocation or hooks? */ \\
    trap = luaG_traceexec(L, pc);  /* handle hooks */ \\
    updatebase(ci);  /* correct stack */ \\
  } \\
  i = *(pc++); \\",
        "  if (l_unlikely(trap)) goto trapped; \\\n  HOOK_FETCH(); \\",
    ),
    Edit::replace(
        "lvm.c",
        "i = *(pc++);  /* go to next instruction */\n        lua_assert(GET_OPCODE(i) == OP_TFORCALL",
        "HOOK_FETCH();\n        lua_assert(GET_OPCODE(i) == OP_TFORCALL",
    ),
    Edit::replace("lvm.c", "i = *(pc++);  /* go to next instruction */", "HOOK_FETCH();"),
    Edit::before("lvm.c", " startfunc:\n", "  HOOK_ENTER_LOOP();\n"),
    Edit::after("lvm.c", "    vmfetch();\n", "    HOOK_TRAPPED();\n"),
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
        "  const opscope_sample saved = hook_enter(L);
  lua_State *const running = G(L)->hooks.running;
",
    ),
    Edit::after(
        "ldo.c",
        "  L->nCcalls = oldnCcalls;\n",
        "  opscope_publish(L->probe, saved);\n  G(L)->hooks.running = running;\n",
    ),
    Edit::before("ldo.c", "  status = luaD_rawrunprotected(L, resume,", "  hook_resume(L);\n"),
    Edit::before(
        "ldo.c",
        "  *nresults = (status == LUA_YIELD)",
        "  G(L)->hooks.running = L->resumer;\n",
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
