#ifndef OPSCOPE_H
#define OPSCOPE_H

#include "opscope_probe.h"

typedef int opscope_status;
typedef struct opscope_vm opscope_vm;

#define OPSCOPE_DEATHS_EXPLICIT 0
#define OPSCOPE_BIRTH_NURSERY 0
#define OPSCOPE_BIRTH_TENURED 1
#define OPSCOPE_BIRTH_FOUND_IN_NURSERY 2
#define OPSCOPE_BIRTH_FOUND_TENURED 3

opscope_probe *opscope_vm_probe(const opscope_vm *vm);
opscope_status opscope_vm_bind_thread(const opscope_vm *vm);
opscope_status opscope_walk(const opscope_vm *vm, const opscope_sample *frames, size_t count);
bool opscope_is_counting(const opscope_vm *vm);
bool opscope_gc_start(const opscope_vm *vm, uint32_t deaths);
bool opscope_gc_is_tracing(const opscope_vm *vm);
opscope_status opscope_gc_kind(const opscope_vm *vm, uint8_t kind, size_t size, const char *name);
opscope_status opscope_gc_allocate(const opscope_vm *vm, const void *object, uint8_t kind, size_t size, uint32_t birth);
opscope_status opscope_gc_resize(const opscope_vm *vm, const void *object, size_t size);
opscope_status opscope_gc_free(const opscope_vm *vm, const void *object);
opscope_status opscope_gc_promote(const opscope_vm *vm, const void *from, const void *to);
opscope_status opscope_gc_move(const opscope_vm *vm, const void *from, const void *to);
opscope_status opscope_gc_class(const opscope_vm *vm, uintptr_t id, uint32_t flags, bool finalizer, const char *name);
opscope_status opscope_gc_group(const opscope_vm *vm, const void *group, uintptr_t class_id, uint32_t flags);
opscope_status opscope_gc_group_name(const opscope_vm *vm, const void *group, const char *name, size_t length);
opscope_status opscope_gc_object(const opscope_vm *vm, const void *object, const void *group);
opscope_status opscope_gc_finalizer(const opscope_vm *vm, const void *object);
opscope_status opscope_gc_finalize(const opscope_vm *vm, const void *object);
opscope_status opscope_gc_collection_start(const opscope_vm *vm, bool major);
opscope_status opscope_gc_collection_end(const opscope_vm *vm, bool major);
opscope_status opscope_gc_pause_start(const opscope_vm *vm);
opscope_status opscope_gc_pause_end(const opscope_vm *vm);
opscope_status opscope_gc_total(const opscope_vm *vm, size_t bytes);
opscope_status opscope_gc_unowned(const opscope_vm *vm, uint8_t kind, size_t bytes);
opscope_status opscope_gc_end(const opscope_vm *vm);

#endif
