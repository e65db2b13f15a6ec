/* Answers a tick with the stack. */

#define LUA_CORE

#include "lprefix.h"

#include "ldebug.h"

#include "state.h"

/* Of a stack deeper than WHOLE_FRAMES, END_FRAMES are kept at each end. The outer ones keep the
 * totals of the program's main functions right; the middle is nearly always recursion. */
#define WHOLE_FRAMES 256
#define END_FRAMES 20

/* Appends the frames from `ci` outwards, short of `stop`, and returns where they end: at most one
 * past `limit`. */
static opscope_sample *walk_thread(lua_State *L, CallInfo *ci, const CallInfo *stop,
                                   opscope_sample *frame, opscope_sample *limit) {
  const Hooks *hooks = &G(L)->hooks;
  const CallInfo *paused = hooks->paused;
  if (ci == L->ci && ci != paused && ci != stop && isLua(ci) && frame < limit) {
    /* The slot tells a leaf's instruction, and one location for each function packs better. */
    *frame++ = location(ci_func(ci)->p->code + 1);
    ci = ci->previous;
  }
  for (; frame < limit && ci != stop; ci = ci->previous) {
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
  return walk_thread(main, ci, NULL, frame, frame + 2 * END_FRAMES);
}

static bool reaches(const CallInfo *ci, const CallInfo *outer) {
  while (ci != NULL && ci != outer) ci = ci->previous;
  return ci != NULL;
}

/* Native code can call into a thread without resuming it, even one that waits in a resume. Returns
 * the frame in which it waits, which belongs further out, or NULL. */
static const CallInfo *waiting_frame(const lua_State *L) {
  const lua_State *inner = G(L)->hooks.running;
  while (inner != NULL && inner->resumer.thread != L) inner = inner->resumer.thread;
  return inner == NULL ? NULL : inner->resumer.frame;
}

__attribute__((hot, noinline)) static void walk(lua_State *L) {
  global_State *g = G(L);
  opscope_sample frames[WHOLE_FRAMES + 3], *limit = frames + WHOLE_FRAMES + 1;
  opscope_sample *end = frames;
  lua_State *thread = g->hooks.running;
  if (l_unlikely(L != thread)) end = walk_thread(L, L->ci, waiting_frame(L), end, limit);
  for (CallInfo *ci = thread->ci; end < limit; thread = thread->resumer.thread) {
    end = walk_thread(thread, ci, NULL, end, limit);
    if (thread->resumer.thread == NULL) break;
    /* With fibers, the frame may have returned since. */
    lua_State *outer = thread->resumer.thread;
    ci = thread->resumer.frame;
    if (l_unlikely(ci != outer->ci && !reaches(outer->ci, ci))) {
      *end++ = OPSCOPE_IDLE;
      ci = outer->ci;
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
  KEEPING_ERRNO(walk(L), update_counting(L));
  update_tracing(G(L));
}

void suspend_outer(lua_State *L) {
  lua_State *inner = G(L)->hooks.running;
  while (inner->resumer.thread != L) inner = inner->resumer.thread;
  inner->resumer = L->resumer;
}

/* The state may have come from another thread since it last ran. */
void hook_outermost(lua_State *L) {
  KEEPING_ERRNO(opscope_vm_bind_thread(G(L)->hooks.vm));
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
