/* The collector's pauses: helper time for the samples, and a frame of their own in stacks. */

#define LUA_CORE

#include "lprefix.h"

#include "hooks.h"

Pause hook_pause_start(lua_State *L) {
  global_State *g = G(L);
  hook_check(L);
  Pause pause = {opscope_mark(L->probe, OPSCOPE_HELPER), g->hooks.paused_at,
                 g->hooks.paused};
  if (pause.outer == NULL) HOOK_GC(g, (trace_totals(g), opscope_gc_pause_start(g->hooks.vm)));
  g->hooks.paused = L->ci;
  g->hooks.paused_at = pause.sample;
  return pause;
}

void hook_pause_end(lua_State *L, Pause pause) {
  global_State *g = G(L);
  hook_check(L);
  g->hooks.paused = pause.outer;
  g->hooks.paused_at = pause.outer_sample;
  if (pause.outer == NULL) HOOK_GC(g, (opscope_gc_pause_end(g->hooks.vm), trace_totals(g)));
  opscope_publish(L->probe, pause.sample);
  update_tracing(g);
}
