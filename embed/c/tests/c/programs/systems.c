/* Uses all five systems, into profile.opscope. It prints the JSON of its own count query. */
#include "check.h"

static const char *const opcodes[] = {"TEST", "NEW", "RETURN"};
static const uint32_t words[2][3] = {{0}};
static opscope_recording *recording;
static opscope_vm *vm;
static opscope_probe *probe;
static int described, released;

static int write_file(void *file, const uint8_t *bytes, size_t length) {
  return fwrite(bytes, 1, length, file) != length;
}

static void describe(void *name, opscope_describer *describer) {
  opscope_instruction instructions[] = {
      {.offset = 0, .line = 1, .has_counter = true, .has_throws = true, .throws = 1, .text = "r0"},
      {.offset = 1, .line = 2, .opcode = 1},
      {.offset = 2, .line = 3, .opcode = 2, .stops = true},
  };
  opscope_source *source = opscope_source_new("a\nb\nc\n", 6);
  opscope_description description = {name, "a.src", source, 1, 3, instructions, 3};
  OK(opscope_describe(describer, &description));
  opscope_source_free(source);
  __atomic_fetch_add(&described, 1, __ATOMIC_RELAXED);
}

static void release(void *name) {
  free(name);
  released++;
}

/* A block of three 32-bit instructions, whose pc is published as it is. */
static opscope_code *load(const opscope_space *space, const uint32_t *first, const char *name) {
  opscope_extent extent = {(uintptr_t)first, sizeof words[0], 4, sizeof(void *) == 8};
  char *copy = strcpy(malloc(strlen(name) + 1), name);
  opscope_code *code = opscope_register_lazily(space, &extent, describe, release, copy);
  CHECK(code && (!extent.unbiased || opscope_bias(code) == 0));
  return code;
}

static void tick(int ticks) {
  while (ticks--) OK(opscope_tick(recording));
}

static void sample(const opscope_space *space, opscope_sample at) {
  opscope_sample frames[] = {0, at};
  OK(opscope_native(space, "write", &frames[0]));
  OK(opscope_name_flag(vm, 20, "busy"));
  CHECK(!opscope_put_flag(probe, 20, true));
  opscope_saved_label saved_label;
  OK(opscope_set_label(vm, "route", "/a", NULL));
  const opscope_labels labels = opscope_get_labels(probe);
  OK(opscope_set_label(vm, "route", NULL, &saved_label));
  CHECK(labels != 0 && opscope_get_labels(probe) == 0);
  OK(opscope_restore_label(vm, saved_label));
  tick(6);
  CHECK(opscope_put_flag(probe, 20, false));
  opscope_switch_labels(probe, 0);
  OK(opscope_walk(vm, &frames[1], 1));
  CHECK(!opscope_walk_requested(probe));
  opscope_sample saved = opscope_mark(probe, OPSCOPE_HOST);
  tick(2);
  CHECK(opscope_walk_requested(probe));
  OK(opscope_walk(vm, frames, 2));
  opscope_publish(probe, saved | OPSCOPE_JIT);
  tick(1);
  OK(opscope_walk(vm, &frames[1], 1));
  OK(opscope_pause(vm));
  tick(50);
  OK(opscope_resume(vm));
  opscope_publish(probe, saved);
}

static void count(const opscope_code *code) {
  const uint32_t loop[] = {0};
  const opscope_jit_block block = {0, "jmp .", loop, 1};
  CHECK(!opscope_is_counting(vm));
  OK(opscope_pccount_start(vm));
  CHECK(opscope_is_counting(vm) && opscope_take_counting_change(vm));
  opscope_counts *counts = opscope_counts_new(vm, code, 2);
  opscope_counts *hits = opscope_jit_counts_new(vm, code, &block, 1);
  for (int i = 0; i < 5; i++) opscope_count(&opscope_counters(counts)[0]);
  opscope_count(&opscope_counters(counts)[1]);
  opscope_count(opscope_counters(hits));
  opscope_counts_free(counts);
  opscope_counts_free(hits);
  OK(opscope_pccount_stop(vm));

  opscope_pccount *results = opscope_pccount_read(vm);
  CHECK(opscope_pccount_count(results) == 1);
  char *summary = opscope_pccount_summary(results, 0);
  char *contents = opscope_pccount_contents(results, 0);
  printf("%s\n%s\n", summary, contents);
  opscope_json_free(summary);
  opscope_json_free(contents);
  FAILS(!opscope_pccount_summary(results, 1), "out of range");
  opscope_pccount_free(results);

  OK(opscope_pccount_purge(vm));
  results = opscope_pccount_read(vm);
  CHECK(results && opscope_pccount_count(results) == 0);
  FAILS(!opscope_pccount_contents(results, 0), "no results");
  opscope_pccount_free(results);
}

/* Of four objects, one is promoted and moved, and the minor collection sweeps the others. */
static void collect(void) {
  static char heap[8][16];
  CHECK(opscope_gc_start(vm, OPSCOPE_DEATHS_NURSERY_SWEPT) && opscope_gc_is_tracing(vm));
  OK(opscope_gc_kind(vm, 0, 16, "cell"));
  OK(opscope_gc_kind(vm, 1, 0, "stack"));
  OK(opscope_gc_allocate(vm, heap[7], 0, 16, OPSCOPE_BIRTH_FOUND_TENURED));
  OK(opscope_gc_class(vm, 1, 0, false, "Object"));
  OK(opscope_gc_group(vm, opcodes, 1, 0));
  OK(opscope_gc_group_name(vm, opcodes, "Pointer", 5));
  for (int i = 0; i < 4; i++) OK(opscope_gc_allocate(vm, heap[i], 0, 16, OPSCOPE_BIRTH_NURSERY));
  FAILS(opscope_gc_allocate(vm, heap[4], 0, 16, 9) == OPSCOPE_BAD_ARGUMENT, "birth");
  FAILS(opscope_gc_kind(vm, 2, 0, NULL) == OPSCOPE_BAD_ARGUMENT, "name is null");
  OK(opscope_gc_object(vm, heap[0], opcodes));
  OK(opscope_gc_finalizer(vm, heap[7]));
  OK(opscope_gc_pause_start(vm));
  OK(opscope_gc_collection_start(vm, false));
  OK(opscope_gc_promote(vm, heap[0], heap[5]));
  OK(opscope_gc_collection_end(vm, false));
  OK(opscope_gc_pause_end(vm));
  OK(opscope_gc_move(vm, heap[5], heap[6]));
  OK(opscope_gc_resize(vm, heap[6], 48));
  OK(opscope_gc_finalize(vm, heap[7]));
  OK(opscope_gc_free(vm, heap[7]));
  OK(opscope_gc_unowned(vm, 1, 100));
  OK(opscope_gc_total(vm, 148));
  OK(opscope_gc_end(vm));
  CHECK(!opscope_gc_is_tracing(vm));
}

static void measure(void) {
  enum { PAGES = 64, PAGE = 1 << 16 };
  opscope_perf_count faults;
  opscope_perf *perf = opscope_perf_new(OPSCOPE_PERF_PAGE_FAULTS);
  volatile char *fresh = malloc(PAGES * PAGE);
  OK(opscope_perf_start(perf));
  for (int page = 0; page < PAGES; page++) fresh[page * PAGE] = 1;
  OK(opscope_perf_stop(perf));
  free((char *)fresh);
  OK(opscope_add_measurement(recording, perf));
  if (opscope_perf_events_measured(perf)) {
    CHECK(opscope_perf_can_measure_something());
    OK(opscope_perf_read(perf, OPSCOPE_PERF_PAGE_FAULTS, &faults));
    CHECK(faults.value > 0 && !faults.scaled);
    OK(opscope_perf_reset(perf));
    OK(opscope_perf_read(perf, OPSCOPE_PERF_PAGE_FAULTS, &faults));
    CHECK(faults.value == 0);
  }
  FAILS(opscope_perf_read(perf, OPSCOPE_PERF_BUS_CYCLES, &faults) == OPSCOPE_FAILED, "ask");
  opscope_perf_free(perf);
}

int main(void) {
  FILE *file = fopen("profile.opscope", "wb");
  opscope_profiler *profiler = opscope_profiler_new();
  opscope_space *space = opscope_space_new(profiler, opcodes, 3);
  vm = opscope_vm_new(space, "first name");
  probe = opscope_vm_probe(vm);
  opscope_retire(load(space, words[1], "never needed"));
  CHECK(described == 0 && released == 1);
  opscope_code *code = load(space, words[0], "f");

  opscope_options options;
  OK(opscope_options_from_env(&options));
  options.by_hand = options.gc = true;
  OK(opscope_name_program(profiler, "a script"));
  recording = opscope_record(profiler, write_file, file, &options);
  opscope_profiler_free(profiler);
  OK(opscope_vm_rename(vm, "worker"));
  OK(opscope_vm_bind_thread(vm));

  opscope_sample saved = opscope_enter(probe), at = (uintptr_t)&words[0][1] + opscope_bias(code);
  opscope_publish(probe, at);
  sample(space, at);
  count(code);
  collect();
  measure();
  opscope_publish(probe, saved);

  opscope_space_free(space);
  opscope_vm_free(vm);
  opscope_retire(code);
  OK(opscope_stop(recording));
  opscope_recording_free(recording);
  CHECK(released == 2);
  return fclose(file);
}
