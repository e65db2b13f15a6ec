/* A state's life. */

#define LUA_CORE

#include "lprefix.h"

#include "lapi.h"

#include "state.h"

const unsigned opscope_lua_location_shift = LOCATION_SHIFT;

/* Returns false if there is no memory. */
bool hook_new_state(lua_State *L, global_State *g) {
  g->hooks = (Hooks){.running = L};
  KEEPING_ERRNO(g->hooks.state = opscope_lua_open(&g->hooks.vm));
  if (g->hooks.state == NULL) return false;
  g->hooks.probe = opscope_vm_probe(g->hooks.vm);
  return true;
}

void *opscope_lua_state(lua_State *L) {
  return G(L)->hooks.state;
}

/* Pushes the thread that labels are set for. */
void opscope_lua_push_running(lua_State *L) {
  setthvalue2s(L, L->top.p, G(L)->hooks.running);
  api_incr_top(L);
}

/* A thread's labels, or NULL while they are in the probe. */
opscope_labels *opscope_lua_kept_labels(lua_State *L) {
  return L == G(L)->hooks.running ? NULL : &L->labels;
}

/* What is alive now is what the program left, so the trace ends before the teardown. */
void hook_closing(lua_State *L) {
  global_State *g = G(L);
  if (!completestate(g)) return;
  hook_check(g->hooks.running);
  HOOK_GC(g, (trace_totals(g), opscope_gc_end(g->hooks.vm)));
  g->hooks.tracing = false;
  hook_suspend_all(g);
  /* With `os.exit`, the slot holds code that the teardown retires. */
  opscope_publish(L->probe, OPSCOPE_IDLE);
}

LUAI_FUNC void hook_exit(lua_State *L);
void hook_exit(lua_State *L) {
  hook_check(L);
  HOOK_GC(G(L), trace_totals(G(L)));
}

LUAI_FUNC void hook_started_program(lua_State *L);
void hook_started_program(lua_State *L) {
  KEEPING_ERRNO(opscope_lua_started_program(G(L)->hooks.state));
}

void hook_closed(global_State *g) {
  KEEPING_ERRNO(opscope_lua_close(g->hooks.state));
}
