/* The hooks that the build puts in Lua's source; build/hooks/ says where. */

#ifndef OPSCOPE_LUA_HOOKS_H
#define OPSCOPE_LUA_HOOKS_H

#include <errno.h>

#include "lgc.h"
#include "lstate.h"

#define HOOK_COLD LUAI_FUNC __attribute__((cold))

/* Lua's libraries and C modules read errno after calls of Lua's API, in which any hook may run. */
#define KEEPING_ERRNO(...)   \
  __extension__({            \
    int kept_errno = errno;  \
    __VA_ARGS__;             \
    errno = kept_errno;      \
    (void)0;                 \
  })

/* An instruction's location is the pc just after it, as in `savedpc`. Where an address can reach a
 * sample's state bits, dropping the two bits that alignment leaves zero makes it fit. */
#if defined(__x86_64__) && UINTPTR_MAX > 0xffffffffu
#define LOCATION_SHIFT 0
#else
#define LOCATION_SHIFT 2
#endif
#define location(pc) ((opscope_sample)(pc) >> LOCATION_SHIFT)

/* state.c */
LUAI_FUNC bool hook_new_state(lua_State *L, global_State *g);
LUAI_FUNC void hook_closing(lua_State *L);
LUAI_FUNC void hook_closed(global_State *g);

/* load.c */
LUAI_FUNC int hook_load(lua_State *L, ZIO *z, lua_Reader reader, void *data, const char *name,
                        const char *mode);
LUAI_FUNC void hook_retire(Proto *p);

/* stack.c */
HOOK_COLD void hook_serve(lua_State *L);
HOOK_COLD void hook_outermost(lua_State *L);
HOOK_COLD void suspend_outer(lua_State *L);
LUAI_FUNC opscope_sample hook_continue(lua_State *L);

static inline void hook_check(lua_State *L) {
  if (l_unlikely(opscope_walk_requested(L->probe))) hook_serve(L);
}

/* Returns the sample to publish again on the way out. */
static inline opscope_sample hook_enter(lua_State *L) {
  opscope_sample saved = opscope_save(L->probe);
  if (l_unlikely(saved == OPSCOPE_IDLE)) hook_outermost(L);
  return saved;
}

/* The probe has the labels of the running thread, and each other thread keeps its own. */
static inline void change_thread(Hooks *hooks, lua_State *from, lua_State *to) {
  from->labels = opscope_get_labels(hooks->probe);
  hooks->running = to;
  opscope_switch_labels(hooks->probe, to->labels);
}

static inline void hook_resume(lua_State *L, const lua_State *from) {
  Hooks *hooks = &G(L)->hooks;
  lua_State *outer = hooks->running;
  if (l_unlikely(opscope_walk_requested(L->probe))) hook_serve(outer);
  /* A host may use the main thread as a coroutine, and it is always the last in the chain. */
  if (l_unlikely(L == G(L)->mainthread || L->resumer.thread != NULL)) return;
  L->resumer = (Resumer){outer, l_likely(from == outer || from == NULL) ? outer->ci : NULL};
  change_thread(hooks, outer, L);
}

/* Takes a thread out of the chain of resumes. With fibers, it need not be the innermost. */
static inline void hook_suspend(lua_State *L) {
  Hooks *hooks = &G(L)->hooks;
  if (L->resumer.thread == NULL) return;
  if (l_likely(hooks->running == L))
    change_thread(hooks, L, L->resumer.thread);
  else
    suspend_outer(L);
  L->resumer.thread = NULL;
}

static inline void hook_suspend_all(global_State *g) {
  while (g->hooks.running != g->mainthread) hook_suspend(g->hooks.running);
}

/* counts.c */
HOOK_COLD void update_counting(lua_State *L);
HOOK_COLD size_t counter_bias(lua_State *L, Proto *p);
HOOK_COLD void count_throws(lua_State *L, const CallInfo *survivor);
LUAI_FUNC int trace_or_detour(lua_State *L, const Instruction *pc, bool counting);
LUAI_FUNC void hook_count_edge(lua_State *L);
LUAI_FUNC void hook_repeat(lua_State *L);

/* A bit of `hookmask` that only sends the next function to start through the loop's slow path. */
#define MASK_TRAP (1 << 7)

/* Each instruction has two counters: its executions, and the times that it took its second edge. */
#define counter(bias, pc, which) \
  ((opscope_counter *)((bias) + (size_t)(pc) * (2 * sizeof(opscope_counter) / sizeof *(pc))) + (which))

static inline void hook_unwind(lua_State *L, const CallInfo *survivor) {
  if (l_unlikely(G(L)->hooks.counting)) count_throws(L, survivor);
}

/* pause.c */
typedef struct Pause {
  opscope_sample sample, outer_sample;
  const CallInfo *outer;
} Pause;

LUAI_FUNC Pause hook_pause_start(lua_State *L);
LUAI_FUNC void hook_pause_end(lua_State *L, Pause pause);

/* heap.c */
LUAI_FUNC void update_tracing(global_State *g);
LUAI_FUNC void trace_allocate(global_State *g, GCObject *o, size_t size);
LUAI_FUNC void trace_free(global_State *g, GCObject *o);
LUAI_FUNC void trace_table(global_State *g, Table *t, size_t old_array, const Table *old_hash);
LUAI_FUNC void trace_thread(lua_State *L, ptrdiff_t more_values, ptrdiff_t more_frames);
LUAI_FUNC void trace_proto(global_State *g, Proto *p);
LUAI_FUNC void trace_old(global_State *g, GCObject *o);
LUAI_FUNC void trace_type(global_State *g, GCObject *o, Table *metatable);
LUAI_FUNC void trace_collection_start(global_State *g, bool major);
LUAI_FUNC void trace_collection_end(global_State *g);
LUAI_FUNC void trace_totals(global_State *g);

#define HOOK_GC(g, event) (l_unlikely((g)->hooks.tracing) ? KEEPING_ERRNO(event) : (void)0)

#define HOOK_PAUSE(L, work)            \
  do {                                 \
    Pause pause = hook_pause_start(L); \
    work;                              \
    hook_pause_end(L, pause);          \
  } while (0)

#include "loop.h"

#endif
