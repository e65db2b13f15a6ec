/* A state's life, and that of the code that it loads. */

#define LUA_CORE

#include "lprefix.h"

#include "ldo.h"

#include "state.h"

const unsigned opscope_lua_location_shift = LOCATION_SHIFT;

void hook_new_state(lua_State *L, global_State *g) {
  g->hooks = (Hooks){.running = L};
  g->hooks.state = opscope_lua_open(&g->hooks.vm);
  g->hooks.probe = opscope_vm_probe(g->hooks.vm);
}

void *opscope_lua_state(lua_State *L) {
  return G(L)->hooks.state;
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

void hook_closed(global_State *g) {
  opscope_lua_close(g->hooks.state);
}

typedef struct Reader {
  lua_Reader read;
  void *data;
} Reader;

static const char *read_and_keep(lua_State *L, void *data, size_t *length) {
  Reader *reader = data;
  const char *text = reader->read(L, reader->data, length);
  if (text != NULL && *length > 0) opscope_lua_add_source(G(L)->hooks.state, text, *length);
  return text;
}

int hook_load(lua_State *L, ZIO *z, lua_Reader read, void *data, const char *name,
              const char *mode) {
  Reader reader = {read, data};
  void *state = G(L)->hooks.state;
  opscope_lua_begin_source(state);
  luaZ_init(L, z, read_and_keep, &reader);
  int status = luaD_protectedparser(L, z, name, mode);
  opscope_lua_end_source(state, L, status == LUA_OK ? getproto(s2v(L->top.p - 1)) : NULL, name);
  return status;
}

void opscope_lua_registered(lua_State *L, Proto *p, size_t registration) {
  p->registration = registration;
  HOOK_GC(G(L), trace_proto(G(L), p));
}

void hook_retire(lua_State *L, Proto *p) {
  if (p->registration != 0) opscope_lua_retire(G(L)->hooks.state, p->registration);
}
