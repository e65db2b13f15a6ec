/* Prints the layouts and words of the headers, for the test to compare with Rust's. */
#include <stdio.h>

#include <opscope.h>

#define SHOW(value) printf("%llu\n", (unsigned long long)(value))

int main(void) {
  static opscope_probe probe;
  static opscope_counter counter;
  const opscope_sample states[] = {OPSCOPE_INTERPRETER, OPSCOPE_HOST, OPSCOPE_JIT, OPSCOPE_HELPER};
  SHOW(offsetof(opscope_probe, slot));
  SHOW(offsetof(opscope_probe, flags));
  SHOW(offsetof(opscope_probe, requested));
  SHOW(offsetof(opscope_probe, served));
  SHOW(sizeof counter);
  SHOW(OPSCOPE_MAX_DEPTH);
  SHOW(OPSCOPE_IDLE);
  for (int from = 0; from < 4; from++) {
    for (int to = 0; to < 4; to++) {
      opscope_publish(&probe, UINTPTR_MAX >> 2 | states[from]);
      SHOW(opscope_mark(&probe, states[to]));
      SHOW(opscope_save(&probe));
    }
  }
  for (unsigned flag = 0; flag <= 33; flag++) {
    opscope_put_flag(&probe, flag, true);
    SHOW(probe.flags);
    SHOW(opscope_put_flag(&probe, flag, false));
  }
  SHOW(OPSCOPE_PERF_CPU_CYCLES), SHOW(OPSCOPE_PERF_INSTRUCTIONS);
  SHOW(OPSCOPE_PERF_CACHE_REFERENCES), SHOW(OPSCOPE_PERF_CACHE_MISSES);
  SHOW(OPSCOPE_PERF_BRANCH_INSTRUCTIONS), SHOW(OPSCOPE_PERF_BRANCH_MISSES);
  SHOW(OPSCOPE_PERF_BUS_CYCLES), SHOW(OPSCOPE_PERF_PAGE_FAULTS);
  SHOW(OPSCOPE_PERF_MAJOR_PAGE_FAULTS), SHOW(OPSCOPE_PERF_CONTEXT_SWITCHES);
  SHOW(OPSCOPE_PERF_CPU_MIGRATIONS), SHOW(OPSCOPE_PERF_ALL);
  SHOW(OPSCOPE_PERF_NUM_MEASURABLE_EVENTS);
  return 0;
}
