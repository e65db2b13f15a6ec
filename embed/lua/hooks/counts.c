/* Counting, outside the interpreter's loop. src/chunk/control_flow.rs has the counters' layout. */

#define LUA_CORE

#include "lprefix.h"

#include "ldebug.h"
#include "ldo.h"

#include "state.h"

static void trap(lua_State *L) {
  L->hookmask |= MASK_TRAP;
  for (CallInfo *ci = L->ci; ci != NULL; ci = ci->previous)
    if (isLua(ci)) ci->u.l.trap = 1;
}

/* Frames that are running change loops at their next instruction; the others when they resume. */
void update_counting(lua_State *L) {
  global_State *g = G(L);
  bool counting = opscope_is_counting(g->hooks.vm);
  if (counting == g->hooks.counting) return;
  g->hooks.counting = counting;
  trap(L);
  for (lua_State *outer = g->hooks.running; outer != NULL; outer = outer->resumer.thread)
    trap(outer);
}

/* Runs the debug hooks and returns the new `trap`, or returns -1 if the loop has to take a detour. */
int trace_or_detour(lua_State *L, const Instruction *pc, bool counting) {
  bool detour = L->hookmask & MASK_TRAP || counting != G(L)->hooks.counting;
  return detour ? -1 : luaG_traceexec(L, pc);
}

void opscope_lua_update_counting(lua_State *L) {
  update_counting(L);
}

/* The counting loop cannot run a function that has no counters, so this may raise a memory error. */
size_t counter_bias(lua_State *L, Proto *p) {
  size_t count = 3 * (size_t)p->sizecode;
  opscope_counter *counters;
  KEEPING_ERRNO(counters = opscope_lua_counters(G(L)->hooks.state, &p->registration, count));
  if (counters == NULL) luaM_error(L);
  return p->counter_bias = (size_t)counters - (size_t)counter(0, p->code + 1, 0);
}

void count_throws(lua_State *L, const CallInfo *survivor) {
  for (const CallInfo *ci = L->ci; ci != survivor && ci != NULL; ci = ci->previous) {
    const Proto *p = isLua(ci) ? ci_func(ci)->p : NULL;
    if (p == NULL || p->counter_bias == 0 || ci->u.l.savedpc == p->code) continue;
    /* A debug hook runs before its instruction is counted. */
    if (ci->callstatus & CIST_HOOKED) continue;
    opscope_counter *throws = counter(p->counter_bias, p->code + p->sizecode + 1, 0);
    opscope_count(throws + pcRel(ci->u.l.savedpc, p));
  }
}

void hook_count_edge(lua_State *L) {
  size_t bias = ci_func(L->ci)->p->counter_bias;
  if (G(L)->hooks.counting && bias != 0) opscope_count(counter(bias, L->ci->u.l.savedpc, 1));
}

void hook_repeat(lua_State *L) {
  if (!G(L)->hooks.counting) return;
  G(L)->hooks.repeating = true;
  L->hookmask |= MASK_TRAP;
}
