/* opscope for C firmware: one VM, static storage, and a recording sent through a byte sink.
 *
 * A timer interrupt calls opscope_bare_tick. Everything else is called from one other context,
 * usually the main loop, and not from a callback. No call waits. A call that returns false has done
 * nothing: an argument was null or out of range, or opscope_bare_start has not been called. */
#ifndef OPSCOPE_BARE_H
#define OPSCOPE_BARE_H

#include "opscope_probe.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Its strings are not copied. A list has one name to a line, and may be null. */
typedef struct opscope_bare_setup {
  const char *program;
  /* The timer's mean rate. */
  uint32_t hz;
  /* The names of the opcodes from 0, of the flags from 1, and of up to 8 kinds of object from 0. */
  const char *opcodes, *flags, *kinds;
  /* Takes the first of the bytes, any number of them, and returns that number. */
  size_t (*write)(const uint8_t *bytes, size_t length);
  /* The nanoseconds since the run began. */
  uint64_t (*now)(void);
} opscope_bare_setup;

/* Begins the run, and returns the probe to publish in. A second call returns null. */
opscope_probe *opscope_bare_start(const opscope_bare_setup *setup);

/* Takes a sample. It calls nothing. */
void opscope_bare_tick(void);

/* Takes in the ticks so far, sends up to one packet, and returns whether all that is due is out. */
bool opscope_bare_poll(void);

/* Makes everything due, for opscope_bare_poll to send. */
bool opscope_bare_flush(void);

/* Ends the run, after the timer has stopped. It is complete once opscope_bare_poll returns true. */
bool opscope_bare_finish(void);

/* In place of an offset or the index of a counter: there is none. */
#define OPSCOPE_NONE UINT32_MAX

/* An instruction. A callback finds it with offset, opcode and line 0, and nothing else set. */
typedef struct opscope_bare_instruction {
  /* How far its pc is from the block's first. */
  uint32_t offset, opcode, line;
  /* The counters of its executions and of those that an error left. Without the first, it ran as
   * often as the instruction before it, less that one's throws. */
  uint32_t counter, throws;
  /* The offset that it can jump to, and the counter of the times that it does. */
  uint32_t target, taken;
  /* Whether it never goes on to the next instruction. */
  bool stops;
} opscope_bare_instruction;

/* A block of code. It stays in place until it is retired, and so does all that it points to. */
typedef struct opscope_bare_block {
  /* Either may be null. */
  const char *name, *file;
  uint32_t line;
  /* The pc at its start, an index or any address, and how many values the pc takes from there. */
  uintptr_t first_pc;
  size_t length;
  /* How many instructions it has, and what describes each, from 0 and by rising offset. */
  uint32_t instructions;
  void (*describe)(const struct opscope_bare_block *block, uint32_t index,
                   opscope_bare_instruction *instruction);
  /* What opscope_count adds to, or null. */
  const opscope_counter *counters;
  size_t counter_count;
  /* Registering fills in the rest. Publish the pc plus this. */
  opscope_sample bias;
  uintptr_t reserved[4];
} opscope_bare_block;

/* Registers a block. One that the table has no room for works, but its samples are unattributed. */
bool opscope_bare_register(opscope_bare_block *block);

/* Says that the instruction at `offset` is about to become `opcode`. */
bool opscope_bare_patch(const opscope_bare_block *block, uint32_t offset, uint32_t opcode);

/* Forgets a block that is not running. Flush first, or the recording counts it as lost. */
bool opscope_bare_retire(const opscope_bare_block *block);

/* Starts the GC trace, before the first object. With `nursery_swept`, a young object that is not
 * promoted or moved in a minor collection is dead at its end. Other deaths need their event.
 * Events that the line has no room for are recorded as a gap. */
bool opscope_bare_gc_start(bool nursery_swept);
bool opscope_bare_gc_allocate(const void *object, uint8_t kind, size_t size, bool young);
bool opscope_bare_gc_resize(const void *object, size_t size);
bool opscope_bare_gc_free(const void *object);
bool opscope_bare_gc_promote(const void *from, const void *to);
bool opscope_bare_gc_move(const void *from, const void *to);
bool opscope_bare_gc_collection_start(bool major);
bool opscope_bare_gc_collection_end(bool major);
bool opscope_bare_gc_pause_start(void);
bool opscope_bare_gc_pause_end(void);
bool opscope_bare_gc_total(size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
