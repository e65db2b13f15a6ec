/* What the hooks keep in a state. */

#ifndef OPSCOPE_LUA_FIELDS_H
#define OPSCOPE_LUA_FIELDS_H

#include "opscope.h"

/* Where a coroutine was resumed from. `thread` is NULL while it is not being resumed. */
typedef struct Resumer {
  struct lua_State *thread;
  /* That thread's innermost frame at the time, or NULL if native code had called on into another
   * thread, whose frames lie between and cannot be reached. */
  struct CallInfo *frame;
} Resumer;

typedef struct Hooks {
  bool counting;
  bool tracing;
  /* Whether the next instruction has been counted already, before a yield. */
  bool repeating;
  /* Whether the trace has a collection open, and whether that is a major one. */
  bool collecting, major;
  /* `State` in src/state.rs, which owns the VM and its probe. */
  void *state;
  opscope_vm *vm;
  opscope_probe *probe;
  /* The innermost coroutine that is being resumed, or the main thread. */
  struct lua_State *running;
  /* The frame for which the collector is working, or NULL, and the sample that it interrupted. */
  const struct CallInfo *paused;
  opscope_sample paused_at;
  /* The sizes of all objects in the trace. The rest of the heap belongs to no object. */
  size_t owned;
} Hooks;

#endif
