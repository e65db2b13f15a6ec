/* The names of the standard library's functions. The build script lists them. */

#ifndef OPSCOPE_LUA_NATIVES_H
#define OPSCOPE_LUA_NATIVES_H

#include "lauxlib.h"

typedef struct Library {
  const char *prefix;
  const luaL_Reg *functions;
} Library;

/* It ends with NULL. */
extern const Library *const opscope_lua_libraries[];

#endif
