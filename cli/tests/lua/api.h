/* The little of Lua's API that the tests' modules need. They find it in the executable that loads
 * them. */

#include <stddef.h>

typedef struct lua_State lua_State;
typedef void *(*lua_Alloc)(void *data, void *block, size_t old_size, size_t new_size);
typedef struct luaL_Reg {
  const char *name;
  int (*function)(lua_State *);
} luaL_Reg;

long long luaL_checkinteger(lua_State *L, int index);
void luaL_setfuncs(lua_State *L, const luaL_Reg *functions, int upvalues);
void lua_createtable(lua_State *L, int items, int fields);
lua_Alloc lua_getallocf(lua_State *L, void **data);
void lua_setallocf(lua_State *L, lua_Alloc allocator, void *data);
void lua_pushboolean(lua_State *L, int value);
void lua_pushinteger(lua_State *L, long long value);
const char *luaL_checklstring(lua_State *L, int index, size_t *length);
lua_State *luaL_newstate(void);
void luaL_openlibs(lua_State *L);
int luaL_loadstring(lua_State *L, const char *text);
int lua_pcallk(lua_State *L, int arguments, int results, int handler, ptrdiff_t context, void *then);
void lua_close(lua_State *L);
int lua_gettop(lua_State *L);
