/* A Lua module that makes many states and keeps them. It declares the little that it needs of Lua's
 * API, and finds it in the executable that loads it. */

#include <stddef.h>
#include <unistd.h>

typedef struct lua_State lua_State;

lua_State *luaL_newstate(void);
void luaL_openlibs(lua_State *L);
int luaL_loadfilex(lua_State *L, const char *path, const char *mode);
int lua_pcallk(lua_State *L, int arguments, int results, int handler, ptrdiff_t context, void *next);
long long luaL_checkinteger(lua_State *L, int index);
const char *luaL_checklstring(lua_State *L, int index, size_t *length);
const char *lua_tolstring(lua_State *L, int index, size_t *length);
int luaL_error(lua_State *L, const char *format, ...);
void lua_pushcclosure(lua_State *L, int (*function)(lua_State *), int upvalues);

/* `hold(count, path)` runs the script at `path` in each of `count` new states, and leaves them open.
 * It then waits for a second, in which a recorder catches up and the memory is measured. */
static int hold(lua_State *L) {
  const char *path = luaL_checklstring(L, 2, NULL);
  for (long long left = luaL_checkinteger(L, 1); left > 0; left--) {
    lua_State *state = luaL_newstate();
    if (state == NULL) return luaL_error(L, "no memory for a state");
    luaL_openlibs(state);
    if (luaL_loadfilex(state, path, NULL) != 0 || lua_pcallk(state, 0, 0, 0, 0, NULL) != 0)
      return luaL_error(L, "%s", lua_tolstring(state, -1, NULL));
  }
  sleep(1);
  return 0;
}

int luaopen_states(lua_State *L) {
  lua_pushcclosure(L, hold, 0);
  return 1;
}
