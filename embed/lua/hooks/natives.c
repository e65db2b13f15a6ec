/* Reads frames and tables for the naming of C functions. Nothing here allocates, raises an error or
 * touches a Lua stack, so it may run in the middle of any instruction. */

#include "lprefix.h"

#include "natives.h"

#include "lobject.h"
#include "lstate.h"
#include "ltable.h"

/* What naming needs to know of a value; `Value` in src/natives/heap.rs. */
typedef struct NativeValue {
  lua_CFunction function;
  CClosure *closure;
  const Table *table;
  const char *string;
  size_t length;
  int is_lua_function;
} NativeValue;

static NativeValue view(const TValue *o) {
  NativeValue v = {NULL, NULL, NULL, NULL, 0, ttisLclosure(o)};
  if (ttislcf(o)) {
    v.function = fvalue(o);
  } else if (ttisCclosure(o)) {
    v.closure = clCvalue(o);
    v.function = v.closure->f;
  } else if (ttistable(o)) {
    v.table = hvalue(o);
  } else if (ttisstring(o)) {
    v.string = getstr(tsvalue(o));
    v.length = tsslen(tsvalue(o));
  }
  return v;
}

NativeValue opscope_lua_callee(const CallInfo *ci) {
  return view(s2v(ci->func.p));
}

NativeValue opscope_lua_registry(lua_State *L) {
  return view(&G(L)->l_registry);
}

NativeValue opscope_lua_globals(lua_State *L) {
  return view(luaH_getint(hvalue(&G(L)->l_registry), LUA_RIDX_GLOBALS));
}

/* Reads place `i` of a table, the hash part first. Returns 0 past its end. */
int opscope_lua_entry(const Table *t, size_t i, NativeValue *key, NativeValue *value) {
  size_t nodes = (size_t)sizenode(t);
  TValue k;
  setnilvalue(&k);
  if (i < nodes) {
    const Node *node = gnode(t, i);
    *value = view(gval(node));
    /* The key of an empty node may have been freed. */
    if (!isempty(gval(node))) {
      k.value_ = keyval(node);
      k.tt_ = keytt(node);
    }
  } else if (i - nodes < luaH_realasize(t)) {
    *value = view(&t->array[i - nodes]);
  } else {
    return 0;
  }
  *key = view(&k);
  return 1;
}

/* Marks a closure as named, and returns whether it already was. */
int opscope_lua_mark_named(CClosure *closure) {
  int was = closure->opscope_named;
  closure->opscope_named = 1;
  return was;
}

/* The name and prefix of a function of the standard library, or NULL. */
const char *opscope_lua_library_name(lua_CFunction function, const char **prefix) {
  for (const Library *const *library = opscope_lua_libraries; *library != NULL; library++) {
    for (const luaL_Reg *entry = (*library)->functions; entry->name != NULL; entry++) {
      if (entry->func == function) {
        *prefix = (*library)->prefix;
        return entry->name;
      }
    }
  }
  return NULL;
}

/* The name by which a frame's caller reached it, or NULL, and what kind of name it is. */
const char *opscope_lua_call_site_name(lua_State *L, CallInfo *ci, const char **kind) {
  lua_Debug frame;
  frame.i_ci = ci;
  lua_getinfo(L, "n", &frame);
  *kind = frame.namewhat;
  return frame.name;
}
