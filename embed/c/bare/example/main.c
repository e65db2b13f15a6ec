/* A VM in C firmware, whose pc is a pointer and whose instructions vary in length. */
#include "board.h"
#include "opscope_bare.h"

#define ROUNDS 3000

enum { LOAD, DECREMENT, LOOP, NEW, RETURN };

typedef struct function {
  opscope_bare_block block;
  opscope_counter counters[8];
} function;

/* LOAD and LOOP have an operand. The two functions differ in the number that they count down. */
static const uint8_t offsets[] = {0, 2, 3, 5, 6};
static const uint8_t bytecode[2][7] = {
    {LOAD, 243, DECREMENT, LOOP, 2, NEW, RETURN},
    {LOAD, 80, DECREMENT, LOOP, 2, NEW, RETURN},
};
enum { TAKEN = sizeof bytecode[0] };

static opscope_probe *probe;
static function functions[2];

static void describe(const opscope_bare_block *block, uint32_t index,
                     opscope_bare_instruction *instruction) {
  const uint8_t *pc = (const uint8_t *)block->first_pc + offsets[index];
  instruction->offset = instruction->counter = offsets[index];
  instruction->opcode = pc[0];
  instruction->line = block->line + index;
  instruction->stops = pc[0] == RETURN;
  if (pc[0] == LOOP) {
    instruction->target = pc[1];
    instruction->taken = TAKEN;
  }
}

static void run(function *f, bool allocates) {
  static uint32_t object;
  const uint8_t *start = (const uint8_t *)f->block.first_pc, *pc = start;
  opscope_sample bias = f->block.bias, saved = opscope_enter(probe);
  unsigned number = 0;
  for (;;) {
    opscope_publish(probe, (opscope_sample)pc + bias);
    opscope_count(&f->counters[pc - start]);
    switch (*pc++) {
      case LOAD:
        number = *pc++;
        break;
      case DECREMENT:
        number--;
        break;
      case LOOP:
        if (number != 0) opscope_count(&f->counters[TAKEN]);
        pc = number != 0 ? start + *pc : pc + 1;
        break;
      case NEW:
        if (allocates) {
          opscope_bare_gc_allocate(&object, 0, sizeof object, false);
          opscope_bare_gc_free(&object);
        }
        break;
      default:
        opscope_publish(probe, saved);
        return;
    }
  }
}

static bool load(int number, const char *name) {
  opscope_bare_block *block = &functions[number].block;
  block->name = name;
  block->file = "example";
  block->line = 1 + 10 * number;
  block->first_pc = (uintptr_t)bytecode[number];
  block->length = sizeof bytecode[0];
#ifdef BYTECODE_RAM
  /* Bytecode may lie anywhere, such as in external RAM. */
  block->first_pc = BYTECODE_RAM + 16u * number;
  for (size_t at = 0; at < block->length; at++) ((uint8_t *)block->first_pc)[at] = bytecode[number][at];
#endif
  block->instructions = sizeof offsets;
  block->describe = describe;
  block->counters = functions[number].counters;
  block->counter_count = TAKEN + 1;
  return opscope_bare_register(block);
}

int main(void) {
  static const opscope_bare_setup setup = {
      "example", BOARD_HZ, "LOAD\nDECREMENT\nLOOP\nNEW\nRETURN", NULL, "word", board_write, board_now};
  if (opscope_bare_poll() || opscope_bare_start(NULL)) return 1;
  probe = opscope_bare_start(&setup);
  if (!probe || opscope_bare_start(&setup) || opscope_bare_register(NULL)) return 1;
  if (!load(0, "heavy") || !load(1, "light") || !opscope_bare_gc_start(false)) return 1;

  board_timer(true);
  for (int round = 0; round < ROUNDS; round++) {
    for (int turn = 0; turn < 4; turn++) {
      run(&functions[0], round % 10 == 0 && turn == 0);
      run(&functions[1], false);
    }
    opscope_bare_poll();
  }
  board_timer(false);

  opscope_bare_flush();
  while (!opscope_bare_poll()) {}
  if (!opscope_bare_retire(&functions[0].block) || opscope_bare_retire(&functions[0].block)) return 1;
  opscope_bare_finish();
  while (!opscope_bare_poll()) {}
  return 0;
}
