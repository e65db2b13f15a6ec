/* Runs the example with one tick in each instruction, and names each on standard error. */
#include <stdio.h>

#include <opscope.h>

static opscope_recording *by_hand;

#define ON_INSTRUCTION(name) (opscope_tick(by_hand), fprintf(stderr, "%s\n", name))
#define main example_main
#include "../../../example/interpreter.c"
#undef main

int main(int argc, char **argv) {
  opscope_options options = opscope_default_options();
  options.by_hand = options.counts = true;
  by_hand = opscope_record_to_file(opscope_global_profiler(), "profile.opscope", &options);
  require(by_hand != NULL);
  /* The recording is left for exit to stop. */
  return example_main(argc, argv);
}
