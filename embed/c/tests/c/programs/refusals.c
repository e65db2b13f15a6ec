/* Null and bad arguments give an error that names the cause. */
#include <errno.h>

#include "check.h"

#define BAD(call, words) FAILS((call) == OPSCOPE_BAD_ARGUMENT, words)
#define NONE(call, words) FAILS(!(call), words)
/* Another failure comes first, so that an earlier message cannot pass for this call's. */
#define NO_VM(call) (opscope_tick(NULL), BAD(call, "vm is null"))

static int released;

static void release(void *context) { (void)context, released++; }

static int disk_full(void *context, const uint8_t *bytes, size_t length) {
  return (void)context, (void)bytes, (void)length, ENOSPC;
}

static void nulls(void) {
  opscope_sample frame;
  opscope_perf_count count;
  BAD(opscope_from_env(NULL), "recording is null");
  BAD(opscope_options_from_env(NULL), "options is null");
  BAD(opscope_stop(NULL), "recording is null");
  NONE(opscope_record_to_file(NULL, "a", NULL), "profiler is null");
  NONE(opscope_record_to_file(opscope_global_profiler(), NULL, NULL), "path is null");
  NONE(opscope_record(opscope_global_profiler(), NULL, NULL, NULL), "write is null");
  NONE(opscope_space_new(NULL, NULL, 0), "profiler is null");
  NONE(opscope_vm_new(NULL, "a"), "space is null");
  NONE(opscope_source_new(NULL, 1), "text is null");
  BAD(opscope_native(NULL, "a", &frame), "space is null");
  BAD(opscope_describe(NULL, NULL), "describer is null");
  NONE(opscope_register(NULL, NULL, NULL), "space is null");
  BAD(opscope_patch(NULL, 0, 0), "code is null");
  NONE(opscope_counters(NULL), "counts is null");
  NONE(opscope_bias(NULL), "code is null");
  NONE(opscope_pccount_count(NULL) || opscope_pccount_summary(NULL, 0), "results is null");
  NONE(opscope_vm_probe(NULL) || opscope_is_counting(NULL) || opscope_gc_start(NULL, 0) ||
           opscope_take_counting_change(NULL) || opscope_gc_is_tracing(NULL) ||
           opscope_pccount_read(NULL) || opscope_counts_new(NULL, NULL, 1) ||
           opscope_jit_counts_new(NULL, NULL, NULL, 0),
       "vm is null");
  BAD(opscope_perf_read(NULL, 1, &count), "perf is null");
  BAD(opscope_add_measurement(NULL, NULL), "recording is null");
  BAD(opscope_perf_start(NULL) & opscope_perf_stop(NULL) & opscope_perf_reset(NULL), "perf is null");
  NO_VM(opscope_vm_bind_thread(NULL)), NO_VM(opscope_vm_rename(NULL, "a"));
  NO_VM(opscope_set_label(NULL, "a", "b", NULL)), NO_VM(opscope_restore_label(NULL, 0));
  NO_VM(opscope_name_flag(NULL, 1, "a")), NO_VM(opscope_walk(NULL, NULL, 0));
  NO_VM(opscope_pause(NULL)), NO_VM(opscope_resume(NULL)), NO_VM(opscope_pccount_start(NULL));
  NO_VM(opscope_pccount_stop(NULL)), NO_VM(opscope_pccount_purge(NULL));
  NO_VM(opscope_gc_allocate(NULL, &frame, 0, 8, 0)), NO_VM(opscope_gc_end(NULL));
  opscope_profiler_free(NULL), opscope_recording_free(NULL), opscope_space_free(NULL);
  opscope_source_free(NULL), opscope_retire(NULL), opscope_vm_free(NULL), opscope_perf_free(NULL);
  opscope_counts_free(NULL), opscope_pccount_free(NULL), opscope_json_free(NULL);
}

static void code(void) {
  const char *const opcodes[] = {"NOP", NULL};
  const opscope_profiler *profiler = opscope_global_profiler();
  NONE(opscope_space_new(profiler, opcodes, 2), "an opcode's name is null");
  NONE(opscope_space_new(profiler, opcodes, (size_t)-1), "opcodes cannot be");
  opscope_space *space = opscope_space_new(profiler, opcodes, 1);
  opscope_space *other = opscope_space_new(profiler, opcodes, 1);
  opscope_vm *vm = opscope_vm_new(space, "a"), *stranger = opscope_vm_new(other, "b");

  opscope_successor stray = {.offset = 1};
  opscope_instruction two[] = {{.offset = 0}, {.offset = 0}};
  opscope_description description = {.instructions = two, .instruction_count = 2};
  opscope_extent extent = {.length = 4}, high = {UINTPTR_MAX - 8, 4, 1, true};
  NONE(opscope_register(space, &extent, &description), "do not rise");
  two[1].offset = 4;
  NONE(opscope_register(space, &extent, &description), "outside the extent");
  two[1] = (opscope_instruction){.offset = 2, .successors = &stray, .successor_count = 1};
  NONE(opscope_register(space, &extent, &description), "is no instruction");
  stray.offset = 0;
  size_t *const room[] = {extent.reserved, description.reserved, two[1].reserved, stray.reserved};
  const char *const owners[] = {"extent.", "description.", "instruction.", "successor."};
  for (int i = 0; i < 4; i++) {
    *room[i] = 1;
    NONE(opscope_register(space, &extent, &description), owners[i]);
    *room[i] = 0;
  }
  NONE(opscope_register(space, &high, &description), "do not fit");
  NONE(opscope_register_lazily(space, &extent, NULL, release, NULL), "describe is null");
  CHECK(released == 1);

  const uint32_t beyond[] = {1};
  const opscope_jit_block block = {0, NULL, beyond, 1}, newer = {.reserved = {0, 1}};
  opscope_code *code = opscope_register(space, &extent, &description);
  BAD(opscope_patch(code, 4, 0), "outside the block");
  NONE(opscope_counts_new(vm, code, (size_t)-1), "counters are more than");
  NONE(opscope_counts_new(stranger, code, 1), "not in the VM's space");
  NONE(opscope_jit_counts_new(vm, code, &block, 1), "not among the 1 blocks");
  NONE(opscope_jit_counts_new(vm, code, &newer, 1), "jit_block.reserved is not zero");
  BAD(opscope_name_flag(vm, 33, "a"), "flag 33");
  BAD(opscope_walk(vm, NULL, 1), "frames is null");
  NONE(opscope_gc_start(vm, 3), "deaths");
  opscope_retire(code);
  opscope_vm_free(vm), opscope_vm_free(stranger);
  opscope_space_free(space), opscope_space_free(other);
}

static void recordings(void) {
  const opscope_profiler *profiler = opscope_global_profiler();
  opscope_options options = opscope_default_options();
  options.hz = 100001;
  NONE(opscope_record_to_file(profiler, "a", &options), "100001 Hz");
  options.reserved[0] = 1;
  NONE(opscope_record_to_file(profiler, "a", &options), "options.reserved is not zero");
  NONE(opscope_record_to_file(profiler, "missing/a", NULL), "cannot create");
  opscope_recording *recording = opscope_record(profiler, disk_full, NULL, NULL);
  NONE(opscope_record(profiler, disk_full, NULL, NULL), "already in progress");
  FAILS(opscope_stop(recording) == OPSCOPE_FAILED, strerror(ENOSPC));
  opscope_recording_free(recording);
}

int main(void) {
  opscope_perf_count count;
  CHECK(*opscope_error() == 0);
  nulls();
  code();
  recordings();
  NONE(opscope_perf_new(0x800), "0x800");
  opscope_perf *perf = opscope_perf_new(0);
  BAD(opscope_perf_read(perf, 3, &count), "not one event");
  opscope_perf_free(perf);
  return 0;
}
