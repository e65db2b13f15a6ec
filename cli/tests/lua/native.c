/* A C module that does to a process what real ones do. */

#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "api.h"

static int native_exit(lua_State *L) {
  exit((int)luaL_checkinteger(L, 1));
}

static int native_abort(lua_State *L) {
  (void)L;
  abort();
}

/* Sleeps for some milliseconds, and returns whether nothing cut it short. */
static int native_sleep(lua_State *L) {
  long long milliseconds = luaL_checkinteger(L, 1);
  struct timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  lua_pushboolean(L, nanosleep(&time, NULL) == 0);
  return 1;
}

static int native_fork(lua_State *L) {
  lua_pushinteger(L, fork());
  return 1;
}

/* Returns a child's exit status, or minus the signal that ended it, or nothing without a child. */
static int native_wait(lua_State *L) {
  int status = 0;
  if (wait(&status) < 0) return 0;
  lua_pushinteger(L, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
  return 1;
}

static lua_Alloc inner;
static long long allocations;

static void *counting(void *data, void *block, size_t old_size, size_t new_size) {
  allocations += block == NULL && new_size > 0;
  return inner(data, block, old_size, new_size);
}

/* Switches between Lua's allocator and one that counts, and returns the count. */
static int native_switch_allocator(lua_State *L) {
  void *data;
  lua_Alloc current = lua_getallocf(L, &data);
  lua_setallocf(L, current == counting ? inner : counting, data);
  inner = current;
  lua_pushinteger(L, allocations);
  return 1;
}

int luaopen_native(lua_State *L) {
  static const luaL_Reg functions[] = {
    {"exit", native_exit}, {"abort", native_abort}, {"sleep", native_sleep}, {"fork", native_fork},
    {"wait", native_wait}, {"switch_allocator", native_switch_allocator}, {NULL, NULL},
  };
  lua_createtable(L, 0, 0);
  luaL_setfuncs(L, functions, 0);
  return 1;
}
