/* What src/state.rs does for the hooks. `state` is `Hooks.state`, and `function` is
 * `Proto.registration`. These calls may change errno. */

#ifndef OPSCOPE_LUA_STATE_H
#define OPSCOPE_LUA_STATE_H

#include "hooks.h"

void *opscope_lua_open(opscope_vm **vm);
void opscope_lua_close(void *state);
void opscope_lua_loaded(void *state, lua_State *L, const char *name, const char *text,
                        size_t length);
void opscope_lua_started_program(void *state);
void opscope_lua_retire(void *function);
opscope_counter *opscope_lua_counters(void *state, void **function, size_t count);
opscope_sample opscope_lua_native_frame(void *state, lua_State *L, CallInfo *ci);
opscope_sample opscope_lua_collector_frame(void *state);

#endif
