/* What src/state.rs does for the hooks. `state` is `Hooks.state`. */

#ifndef OPSCOPE_LUA_STATE_H
#define OPSCOPE_LUA_STATE_H

#include "hooks.h"

void *opscope_lua_open(opscope_vm **vm);
void opscope_lua_close(void *state);
void opscope_lua_begin_source(void *state);
void opscope_lua_add_source(void *state, const char *text, size_t length);
void opscope_lua_end_source(void *state, lua_State *L, Proto *main, const char *name);
void opscope_lua_retire(void *state, size_t registration);
opscope_counter *opscope_lua_counters(void *state, size_t registration, size_t count);
opscope_sample opscope_lua_native_frame(void *state, lua_State *L, CallInfo *ci);
opscope_sample opscope_lua_collector_frame(void *state);

#endif
