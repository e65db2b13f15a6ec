//! Counts instructions, edges and throws. `hooks/counting.c` compiles the loop a second time, and
//! only there do the macros count.

use crate::edit::Edit;

pub const EDITS: &[Edit] = &[
    Edit::replace("lvm.c", "void luaV_execute (lua_State *L, CallInfo *ci) {", "HOOK_LOOP {"),
    Edit::replace("lvm.c", "return;  /* end this frame */", "HOOK_LEAVE_LOOP;"),
    Edit::after("lvm.c", "  k = cl->p->k;\n", "  HOOK_FUNCTION();\n"),
    Edit::replace(
        "lvm.c",
        "{ Instruction ni = *pc; dojump(ci, ni, 1); }",
        "{ Instruction ni = *pc; HOOK_NEXT(); dojump(ci, ni, 1); }",
    ),
    Edit::replace(
        "lvm.c",
        "if (cond != GETARG_k(i)) pc++; else",
        "if (cond != GETARG_k(i)) { HOOK_EDGE(); pc++; } else",
    ),
    Edit::replace(
        "lvm.c",
        "if (l_isfalse(rb) == GETARG_k(i))\n          pc++;",
        "if (l_isfalse(rb) == GETARG_k(i))\n          { HOOK_EDGE(); pc++; }",
    ),
    Edit::before(
        "lvm.c",
        "        }\n        else if (floatforloop(ra))",
        "          else HOOK_EDGE();\n",
    ),
    Edit::before(
        "lvm.c",
        "        updatetrap(ci);  /* allows a signal to break the loop */",
        "        else HOOK_EDGE();\n",
    ),
    Edit::replace("lvm.c", "pc += GETARG_Bx(i) + 1;", "{ HOOK_EDGE(); pc += GETARG_Bx(i) + 1; }"),
    Edit::before(
        "lvm.c",
        "        vmbreak;\n      }}\n      vmcase(OP_SETLIST)",
        "        else HOOK_EDGE();\n",
    ),
    // An instruction that a yield interrupted is finished outside the loop, or run again.
    Edit::replace(
        "lvm.c",
        "ci->u.l.savedpc++;  /* skip jump instruction */",
        "{ hook_count_edge(L); ci->u.l.savedpc++; }",
    ),
    Edit::after("lvm.c", "case OP_CLOSE: {", " hook_repeat(L);"),
    Edit::after("lvm.c", "case OP_RETURN: {", " hook_repeat(L);"),
    // The return after a tail call runs only if a native callee yields, and is part of that call.
    Edit::before(
        "lvm.c",
        "      /* only these other opcodes can yield */",
        "      if (op == OP_TAILCALL) hook_repeat(L);\n",
    ),
    Edit::replace("ldebug.c", "return L->hookmask;", "return L->hookmask & ~MASK_TRAP;"),
    // The four places where an error ends frames.
    Edit::before("ldo.c", "    L->ci = ci;  /* go down", "    hook_unwind(L, ci);\n"),
    Edit::before("ldo.c", "    L->status = cast_byte(status);", "    hook_unwind(L, NULL);\n"),
    Edit::before("ldo.c", "      L->ci = old_ci;\n", "      hook_unwind(L, old_ci);\n"),
    Edit::before("ldo.c", "    L->ci = old_ci;\n    L->allowhook", "    hook_unwind(L, old_ci);\n"),
];
