/* A C module that does to a Linux process what daemons and sandboxes do. */
#define _GNU_SOURCE

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "api.h"

#define INTEGER(index) luaL_checkinteger(L, index)
#define STRING(index) luaL_checklstring(L, index, NULL)

static int limit(int resource, long long value) {
  struct rlimit limits;
  getrlimit(resource, &limits);
  limits.rlim_cur = (rlim_t)value;
  return setrlimit(resource, &limits);
}

/* Keeps this thread on one of the CPUs that it may use: the first, or the last. */
static int pin(int last) {
  static cpu_set_t allowed;
  cpu_set_t one;
  int chosen = -1;
  if (CPU_COUNT(&allowed) == 0) sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (CPU_ISSET(cpu, &allowed) && (last || chosen < 0)) chosen = cpu;
  }
  CPU_ZERO(&one);
  CPU_SET(chosen, &one);
  return sched_setaffinity(0, sizeof one, &one);
}

/* Makes `sched_setattr` kill the process. It applies to all threads, and to all children. */
static long forbid_sched_setattr(void) {
  struct sock_filter filter[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setattr, 0, 1),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
}

static void *plain(void *data, void *block, size_t old_size, size_t new_size) {
  (void)data, (void)old_size;
  if (new_size > 0) return realloc(block, new_size);
  free(block);
  return NULL;
}

static long long malloc_bytes(void) {
  struct mallinfo2 statistics = mallinfo2();
  return (long long)(statistics.uordblks + statistics.hblkhd);
}

static void *read_for_ever(void *unused) {
  while (getchar() != EOF) continue;
  return unused;
}

static void *run_for_ever(void *unused) {
  for (;;) sched_yield();
  return unused;
}

static int start_thread(void *(*work)(void *)) {
  pthread_t thread;
  return pthread_create(&thread, NULL, work, NULL);
}

static struct sigaction earlier[NSIG];
static volatile sig_atomic_t handled;

static void chaining(int signal, siginfo_t *details, void *context) {
  struct sigaction *next = &earlier[signal];
  handled++;
  if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) return;
  if (next->sa_flags & SA_SIGINFO) next->sa_sigaction(signal, details, context);
  else next->sa_handler(signal);
}

/* Installs a handler that counts a signal, and then calls any handler that was there before. */
static int chain(int signal) {
  struct sigaction action = {.sa_sigaction = chaining, .sa_flags = SA_SIGINFO};
  return sigaction(signal, &action, &earlier[signal]);
}

/* Replaces the process with the program and the arguments that are on Lua's stack. */
static int exec(lua_State *L) {
  char *words[16] = {0};
  for (int index = 0; index < lua_gettop(L) && index < 15; index++) {
    words[index] = (char *)STRING(index + 1);
  }
  return words[0] ? execvp(words[0], words) : -1;
}

static int in_new_state(const char *text) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  int failed = luaL_loadstring(state, text) || lua_pcallk(state, 0, 0, 0, 0, NULL);
  lua_close(state);
  return failed;
}

/* Fills the addresses from `start` to `end` with bytes that follow from `seed`. */
static int scribble(uintptr_t start, uintptr_t end, unsigned seed) {
  while (start < end) *(volatile char *)start++ = (char)rand_r(&seed);
  return 0;
}

/* Each function of the module, and the integer that it returns. */
#define FUNCTIONS(F) \
  F(chain, chain((int)INTEGER(1))) \
  F(chdir, chdir(STRING(1))) \
  F(chroot, chroot(STRING(1))) \
  F(close, close((int)INTEGER(1))) \
  F(exec, exec(L)) \
  F(forbid_sched_setattr, forbid_sched_setattr()) \
  F(getpid, getpid()) \
  F(handled, handled) \
  F(in_new_state, in_new_state(STRING(1))) \
  F(kill, kill((pid_t)INTEGER(1), (int)INTEGER(2))) \
  F(limit_address_space, limit(RLIMIT_AS, INTEGER(1))) \
  F(limit_descriptors, limit(RLIMIT_NOFILE, INTEGER(1))) \
  F(limit_file_size, limit(RLIMIT_FSIZE, INTEGER(1))) \
  F(malloc_bytes, malloc_bytes()) \
  F(open, open(STRING(1), O_RDWR | O_CREAT, 0600)) \
  F(pin, pin((int)INTEGER(1))) \
  F(raise, raise((int)INTEGER(1))) \
  F(scribble, scribble((uintptr_t)INTEGER(1), (uintptr_t)INTEGER(2), (unsigned)INTEGER(3))) \
  F(setsid, setsid()) \
  F(setuid, setuid((uid_t)INTEGER(1))) \
  F(start_reading_thread, start_thread(read_for_ever)) \
  F(start_running_thread, start_thread(run_for_ever)) \
  F(use_plain_allocator, (lua_setallocf(L, plain, NULL), 0))

#define DEFINE(name, result) \
  static int linux_##name(lua_State *L) { \
    lua_pushinteger(L, result); \
    return 1; \
  }
FUNCTIONS(DEFINE)

#define LIST(name, result) {#name, linux_##name},
int luaopen_native_linux(lua_State *L) {
  static const luaL_Reg functions[] = {FUNCTIONS(LIST){NULL, NULL}};
  lua_createtable(L, 0, 0);
  luaL_setfuncs(L, functions, 0);
  return 1;
}
