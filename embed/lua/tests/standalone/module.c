/* A C module that looks at its process, and starts threads that outlive the Lua state. */

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lauxlib.h"

/* Returns whether SIGSEGV, SIGBUS and SIGPIPE have their default actions, and whether there is no
 * alternate signal stack. */
static int defaults(lua_State *L) {
  const int signals[] = {SIGSEGV, SIGBUS, SIGPIPE};
  for (int i = 0; i < 3; i++) {
    struct sigaction action;
    sigaction(signals[i], NULL, &action);
    lua_pushboolean(L, action.sa_handler == SIG_DFL);
  }
  stack_t stack;
  sigaltstack(NULL, &stack);
  lua_pushboolean(L, stack.ss_flags & SS_DISABLE);
  return 4;
}

static int descriptor(lua_State *L) {
  lua_pushinteger(L, fileno(((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f));
  return 1;
}

static void *read_stream(void *stream) {
  getc(stream);
  return NULL;
}

/* Starts a thread that blocks in a read, and returns once that thread has locked its stream. */
static int block(lua_State *L) {
  int ends[2];
  pthread_t thread;
  if (pipe(ends) != 0) return luaL_error(L, "no pipe");
  FILE *stream = fdopen(ends[0], "r");
  if (pthread_create(&thread, NULL, read_stream, stream) != 0) return luaL_error(L, "no thread");
  while (ftrylockfile(stream) == 0) {
    funlockfile(stream);
    usleep(1000);
  }
  return 0;
}

static int unloaded;

__attribute__((destructor)) static void note_unloading(void) {
  unloaded = 1;
}

/* At `exit` this runs before the destructor, but in `dlclose` after it. */
static void tell(void) {
  puts(unloaded ? "unloaded" : "loaded");
}

static int tell_at_exit(lua_State *L) {
  (void)L;
  atexit(tell);
  return 0;
}

int luaopen_module(lua_State *L) {
  static const luaL_Reg functions[] = {
    {"defaults", defaults}, {"descriptor", descriptor}, {"block", block},
    {"tell_at_exit", tell_at_exit}, {NULL, NULL},
  };
  luaL_newlib(L, functions);
  return 1;
}
