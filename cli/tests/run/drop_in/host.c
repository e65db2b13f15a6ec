/* A program that embeds Lua and knows nothing of opscope. It runs its argument as Lua code. */

#include <stdio.h>
#include <stdlib.h>

#include <lauxlib.h>
#include <lualib.h>

int main(int count, char **words) {
#ifdef CLEARS_ENVIRONMENT
  clearenv();
#endif
  if (count != 2) return 0;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  int failed = 0;
#ifdef BUILT_IN
  /* As an interpreter with a module of its own does. */
  lua_newtable(L);
  lua_pushstring(L, words[0]);
  lua_rawseti(L, -2, 0);
  lua_setglobal(L, "arg");
  failed = luaL_dostring(L, BUILT_IN) || luaL_dostring(L, getenv("LUA_INIT_5_4"));
#endif
  failed = failed || luaL_dostring(L, words[1]);
  if (failed) fprintf(stderr, "%s\n", lua_tostring(L, -1));
  lua_close(L);
  return failed;
}
