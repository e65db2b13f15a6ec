/* A short interpreter with opscope embedded. Its instructions take one to five bytes, its pc is a
 * pointer, and it rewrites an opcode in place to suit the operands that it sees.
 *
 * Usage: interpreter [ROUNDS] */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <opscope.h>

/* Tests define this, to take a tick in each instruction. */
#ifndef ON_INSTRUCTION
#define ON_INSTRUCTION(name)
#endif

enum { BYTE, WORD, ARG, SHIFT, ADD, REM, REM_MASK, CALL, LOOP, PRINT, RETURN, OPCODES };
static const char *const names[OPCODES] = {"BYTE",     "WORD", "ARG",  "SHIFT", "ADD",   "REM",
                                           "REM_MASK", "CALL", "LOOP", "PRINT", "RETURN"};
static const uint8_t sizes[OPCODES] = {2, 5, 1, 2, 1, 1, 1, 2, 2, 1, 1};

static const char script[] = "sum = 0\n"
                             "for n from rounds down to 1: sum += residue(n)\n"
                             "print(sum)\n"
                             "residue(n) = 1000003 % ((n >> 4) + 1)\n";

enum { MAX_BYTES = 16, FUNCTIONS = 2 };

typedef struct {
  const char *name;
  uint8_t bytes[MAX_BYTES];
  uint8_t lines[MAX_BYTES]; /* of each instruction, and then zeros */
} compiled;

static compiled program[FUNCTIONS] = {
    {NULL, {BYTE, 0, ARG, CALL, 1, ADD, LOOP, 2, PRINT, RETURN}, {1, 2, 2, 2, 2, 3, 3}},
    {"residue",
     {WORD, 0x43, 0x42, 0x0f, 0, ARG, SHIFT, 4, BYTE, 1, ADD, REM, RETURN},
     {4, 4, 4, 4, 4, 4, 4}},
};

typedef struct {
  uint8_t *bytes;
  opscope_code *code;
  opscope_sample bias;
  opscope_counts *counts; /* one counter for each offset */
} function;

typedef struct frame {
  const struct frame *caller;
  opscope_sample at;
} frame;

static function functions[FUNCTIONS];
static opscope_vm *vm;
static opscope_sample print_frame;
static bool counting;

static void require(bool worked) {
  if (worked) return;
  fprintf(stderr, "interpreter: %s\n", opscope_error());
  exit(1);
}

static function load(const opscope_space *space, const opscope_source *source, compiled *from) {
  static opscope_instruction blank;
  opscope_instruction instructions[MAX_BYTES];
  opscope_successor successors[MAX_BYTES][2];
  uint32_t count = 0, offset = 0;
  for (; from->lines[count]; count++, offset += sizes[from->bytes[offset]]) {
    opscope_instruction *it = &instructions[count];
    *it = blank;
    it->offset = it->counter = offset;
    it->has_counter = true;
    it->opcode = from->bytes[offset];
    it->line = from->lines[count];
    it->stops = it->opcode == RETURN;
    if (it->opcode == LOOP) {
      /* Only the loop leads to the instruction after it, whose counter so counts the exits too. */
      opscope_successor back = {from->bytes[offset + 1], 0, false};
      opscope_successor out = {offset + 2, offset + 2, true};
      successors[count][0] = back;
      successors[count][1] = out;
      it->successors = successors[count];
      it->successor_count = 2;
      it->branch = true;
    }
  }
  opscope_extent extent = {(uintptr_t)from->bytes, offset, 1, false};
  opscope_description description = {
      from->name, "sum.calc", source, from->lines[0], from->lines[count - 1], instructions, count};
  function loaded = {from->bytes, opscope_register(space, &extent, &description), 0, NULL};
  require(loaded.code != NULL);
  loaded.bias = opscope_bias(loaded.code);
  loaded.counts = opscope_counts_new(vm, loaded.code, offset);
  require(loaded.counts != NULL);
  return loaded;
}

/* Called before each change to the stack. */
static void answer(const opscope_probe *probe, const frame *top) {
  if (!opscope_walk_requested(probe)) return;
  opscope_sample frames[OPSCOPE_MAX_DEPTH + 1];
  size_t depth = 0;
  for (; top && depth <= OPSCOPE_MAX_DEPTH; top = top->caller) frames[depth++] = top->at;
  opscope_walk(vm, frames, depth);
  counting = opscope_is_counting(vm);
}

static void rewrite(const function *in, uint8_t *pc, uint8_t opcode) {
  opscope_patch(in->code, (uint32_t)(pc - in->bytes), opcode);
  *pc = opcode;
}

static uint64_t run(opscope_probe *probe, const function *it, const frame *caller, uint64_t n) {
  const opscope_sample saved = opscope_enter(probe), bias = it->bias;
  opscope_counter *counters = opscope_counters(it->counts);
  uint64_t stack[4] = {0}, *top = stack;
  for (uint8_t *pc = it->bytes, *next;; pc = next) {
    const frame here = {caller, (uintptr_t)pc + bias};
    opscope_publish(probe, here.at);
    if (counting) opscope_count(&counters[pc - it->bytes]);
    ON_INSTRUCTION(names[*pc]);
    next = pc + sizes[*pc];
    switch (*pc) {
    case BYTE: *++top = pc[1]; break;
    case WORD: *++top = pc[1] | pc[2] << 8 | pc[3] << 16 | (uint32_t)pc[4] << 24; break;
    case ARG: *++top = n; break;
    case SHIFT: *top >>= pc[1]; break;
    case ADD: top--, *top += top[1]; break;
    case REM:
      top--, *top %= top[1];
      if ((top[1] & (top[1] - 1)) == 0) rewrite(it, pc, REM_MASK);
      break;
    case REM_MASK: /* REM, for as long as the divisor is a power of two */
      top--;
      if ((top[1] & (top[1] - 1)) == 0) *top &= top[1] - 1;
      else *top %= top[1], rewrite(it, pc, REM);
      break;
    case CALL:
      answer(probe, &here);
      *top = run(probe, &functions[pc[1]], &here, *top);
      break;
    case LOOP:
      if (n-- > 1) next = it->bytes + pc[1];
      break;
    case PRINT: {
      const frame native = {&here, print_frame};
      answer(probe, &here);
      opscope_mark(probe, OPSCOPE_HOST);
      printf("%" PRIu64 "\n", *top);
      answer(probe, &native);
      break;
    }
    default:
      answer(probe, &here);
      opscope_publish(probe, saved);
      return *top;
    }
  }
}

int main(int argc, char **argv) {
  opscope_recording *recording;
  if (opscope_from_env(&recording) != OPSCOPE_OK) fprintf(stderr, "opscope: %s\n", opscope_error());

  opscope_space *space = opscope_space_new(opscope_global_profiler(), names, OPCODES);
  opscope_source *source = opscope_source_new(script, sizeof script - 1);
  vm = opscope_vm_new(space, "main");
  require(vm && opscope_native(space, "print", &print_frame) == OPSCOPE_OK);
  for (int i = 0; i < FUNCTIONS; i++) functions[i] = load(space, source, &program[i]);
  counting = opscope_is_counting(vm);

  run(opscope_vm_probe(vm), &functions[0], NULL, argc > 1 ? strtoull(argv[1], NULL, 10) : 20000000);

  for (int i = 0; i < FUNCTIONS; i++) {
    opscope_counts_free(functions[i].counts);
    opscope_retire(functions[i].code);
  }
  opscope_vm_free(vm);
  opscope_source_free(source);
  opscope_space_free(space);
  opscope_recording_free(recording);
  return 0;
}
