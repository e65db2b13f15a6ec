/* The loops of loops.rs, through the C interface. Each makes `calls` calls. */
#include <stdlib.h>

#include "opscope.h"

#define INSTRUCTIONS 16

typedef struct subject {
  const opscope_space *space;
  const opscope_vm *vm;
  opscope_counter *counters;
  opscope_sample start;
} subject;

void loop_publish(const subject *it, size_t calls) {
  opscope_probe *probe = opscope_vm_probe(it->vm);
  opscope_sample start = it->start;
  for (size_t i = 0; i < calls; i++) opscope_publish(probe, start + i % INSTRUCTIONS);
}

void loop_guard(const subject *it, size_t calls) {
  opscope_probe *probe = opscope_vm_probe(it->vm);
  for (size_t i = 0; i < calls; i++) opscope_publish(probe, opscope_mark(probe, OPSCOPE_HOST));
}

void loop_flag(const subject *it, size_t calls) {
  opscope_probe *probe = opscope_vm_probe(it->vm);
  for (size_t i = 0; i < calls; i += 2) {
    opscope_put_flag(probe, 17, true);
    opscope_put_flag(probe, 17, false);
  }
}

void loop_label(const subject *it, size_t calls) {
  static const char *const routes[] = {"/", "/login", "/cart/items", "/users/:id/orders"};
  for (size_t i = 0; i < calls; i++) {
    opscope_saved_label saved;
    if (opscope_set_label(it->vm, "route", routes[i % 4], &saved) != OPSCOPE_OK) abort();
    opscope_restore_label(it->vm, saved);
  }
}

void loop_count(const subject *it, size_t calls) {
  opscope_counter *counters = it->counters;
  for (size_t i = 0; i < calls; i++) opscope_count(&counters[i % INSTRUCTIONS]);
}

void loop_gc_event(const subject *it, size_t calls) {
  for (size_t i = 0; i < calls; i += 2) {
    const void *object = (const void *)(4096 + i % 4096 * 32);
    opscope_gc_allocate(it->vm, object, 0, 56, OPSCOPE_BIRTH_NURSERY);
    opscope_gc_free(it->vm, object);
  }
}

void loop_register(const subject *it, size_t calls) {
  opscope_instruction instructions[INSTRUCTIONS] = {{0}};
  opscope_extent extent = {.length = INSTRUCTIONS};
  opscope_description description = {
      .name = "f", .instructions = instructions, .instruction_count = INSTRUCTIONS};
  for (uint32_t at = 0; at < INSTRUCTIONS; at++) instructions[at].offset = at;
  for (size_t i = 0; i < calls; i++) {
    opscope_code *code = opscope_register(it->space, &extent, &description);
    if (!code) abort();
    opscope_retire(code);
  }
}

void loop_create_vm(const subject *it, size_t calls) {
  for (size_t i = 0; i < calls; i++) {
    opscope_vm *vm = opscope_vm_new(it->space, "vm");
    if (!vm) abort();
    opscope_vm_free(vm);
  }
}
