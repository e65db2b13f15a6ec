/* Records to a sink that stalls, so that a stop fails. It then stops again, or with an argument frees
 * the recording. After either the sink is never called. */
#define _POSIX_C_SOURCE 200809L
#include <time.h>

#include "check.h"

static int stalled = 1, calls, returns;

static int load(int *word) {
  return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

static void pause_for(long milliseconds) {
  struct timespec time = {0, milliseconds * 1000000};
  nanosleep(&time, NULL);
}

static int write_file(void *file, const uint8_t *bytes, size_t length) {
  __atomic_fetch_add(&calls, 1, __ATOMIC_SEQ_CST);
  while (load(&stalled)) pause_for(1);
  int failed = fwrite(bytes, 1, length, file) != length;
  __atomic_fetch_add(&returns, 1, __ATOMIC_SEQ_CST);
  return failed;
}

int main(int count, char **arguments) {
  static const char *const opcodes[] = {"NOP"};
  bool frees = count > 1 && strcmp(arguments[1], "free") == 0;
  FILE *file = fopen("profile.opscope", "wb");
  const opscope_profiler *profiler = opscope_global_profiler();
  opscope_recording *recording = opscope_record(profiler, write_file, file, NULL);
  CHECK(recording);
  while (load(&calls) == 0) pause_for(1);
  /* This VM is more for the sink to write, once it moves again. */
  opscope_space *space = opscope_space_new(profiler, opcodes, 1);
  opscope_vm *vm = opscope_vm_new(space, "late");
  CHECK(opscope_stop(recording) == OPSCOPE_FAILED);

  if (frees) opscope_recording_free(recording);
  __atomic_store_n(&stalled, 0, __ATOMIC_SEQ_CST);
  if (!frees) OK(opscope_stop(recording));
  int final_calls = frees ? 1 : load(&returns);
  pause_for(600);
  if (!frees) OK(opscope_stop(recording));
  if (!frees) opscope_recording_free(recording);
  opscope_vm_free(vm);
  opscope_space_free(space);
  while (load(&returns) < final_calls) pause_for(1);
  CHECK(load(&calls) == final_calls);
  return fclose(file);
}
