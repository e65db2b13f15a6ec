/* Answers a tick with the stack. */

#define LUA_CORE

#include "lprefix.h"

#include "ldebug.h"

#include "state.h"

/* Of a stack that is too deep to keep whole, so many frames are kept at each end. The outer ones
 * keep the totals of the program's main functions right; the middle is nearly always recursion. */
#define END_FRAMES 20

/* Appends the frames from `ci` outwards, and returns where they end: at most one past `limit`. */
static opscope_sample *walk_thread(lua_State *L, CallInfo *ci, opscope_sample *frame,
                                   opscope_sample *limit) {
  const Hooks *hooks = &G(L)->hooks;
  const CallInfo *paused = hooks->paused;
  if (ci == L->ci && ci != paused && isLua(ci) && frame < limit) {
    /* The slot tells a leaf's instruction, and one location for each function packs better. */
    *frame++ = location(ci_func(ci)->p->code + 1);
    ci = ci->previous;
  }
  for (; frame < limit; ci = ci->previous) {
    if (l_unlikely(ci == paused)) {
      *frame++ = opscope_lua_collector_frame(hooks->state);
      /* A table constructor has stepped over its operand by the time that it collects. */
      if (isLua(ci)) {
        *frame++ = opscope_with_state(hooks->paused_at, OPSCOPE_INTERPRETER);
        continue;
      }
    }
    if (l_likely(isLua(ci)))
      *frame++ = location(ci->u.l.savedpc);
    else if (ci == &L->base_ci)
      break;
    else if ((*frame = opscope_lua_native_frame(hooks->state, L, ci)) != OPSCOPE_IDLE)
      frame++;
  }
  return frame;
}

static opscope_sample *walk_outer_end(lua_State *main, opscope_sample *frame) {
  CallInfo *ci = &main->base_ci;
  for (int depth = 0; depth < END_FRAMES && ci != main->ci; depth++) ci = ci->next;
  return walk_thread(main, ci, frame, frame + 2 * END_FRAMES);
}

__attribute__((hot, noinline)) static void walk(lua_State *L) {
  global_State *g = G(L);
  opscope_sample frames[OPSCOPE_MAX_DEPTH + 2], *limit = frames + OPSCOPE_MAX_DEPTH + 1;
  opscope_sample *end = walk_thread(L, L->ci, frames, limit);
  if (L != g->mainthread) {
    /* Native code can also call into a thread without resuming it. */
    lua_State *outer = L == g->hooks.running ? L->resumer : g->hooks.running;
    for (; outer != L && end < limit; outer = outer->resumer) {
      end = walk_thread(outer, outer->ci, end, limit);
      if (outer == g->mainthread) break;
    }
  }
  if (end >= limit) {
    frames[END_FRAMES] = OPSCOPE_IDLE;
    end = walk_outer_end(g->mainthread, frames + END_FRAMES + 1);
  }
  opscope_walk(g->hooks.vm, frames, (size_t)(end - frames));
}

/* A recording that starts or stops raises a request too. */
void hook_serve(lua_State *L) {
  if (!completestate(G(L))) return;
  walk(L);
  update_counting(L);
  update_tracing(G(L));
}

/* The state may have come from another thread since it last ran. */
void hook_outermost(lua_State *L) {
  opscope_vm_bind_thread(G(L)->hooks.vm);
  opscope_enter(L->probe);
}

/* Native code takes over, with no instruction just before to say where: a continuation after a
 * yield, or a debug hook. Returns the sample that it replaces. */
opscope_sample hook_continue(lua_State *L) {
  opscope_sample saved = opscope_save(L->probe), at = saved;
  const CallInfo *ci = L->ci;
  while (ci != NULL && !isLua(ci)) ci = ci->previous;
  /* A function that has not run an instruction yet counts as at its first. */
  if (ci != NULL) at = location(ci->u.l.savedpc + (ci->u.l.savedpc == ci_func(ci)->p->code));
  opscope_publish(L->probe, opscope_with_state(at, OPSCOPE_HOST));
  return saved;
}
