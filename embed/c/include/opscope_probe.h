/* opscope's hot path. All of it is inline, and needs neither a library nor an operating system.
 *
 * Only the VM's own thread calls these. Define OPSCOPE_OFF to compile them out. */
#ifndef OPSCOPE_PROBE_H
#define OPSCOPE_PROBE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef OPSCOPE_OFF
#define OPSCOPE_ENABLED 0
#else
#define OPSCOPE_ENABLED 1
#endif

/* A state in the top two bits, and a location below them. */
typedef uintptr_t opscope_sample;

#define OPSCOPE_STATE_SHIFT (sizeof(opscope_sample) * 8 - 2)
#define OPSCOPE_IDLE ((opscope_sample)0)
#define OPSCOPE_INTERPRETER ((opscope_sample)0)
#define OPSCOPE_HOST ((opscope_sample)1 << OPSCOPE_STATE_SHIFT)
#define OPSCOPE_JIT ((opscope_sample)2 << OPSCOPE_STATE_SHIFT)
#define OPSCOPE_HELPER ((opscope_sample)3 << OPSCOPE_STATE_SHIFT)

/* The most frames in a walk. */
#define OPSCOPE_MAX_DEPTH 512

/* All labels that a VM has at one moment, or 0 for none. It means nothing to another VM. */
typedef uint32_t opscope_labels;

/* The words that one VM shares with the tick. Generated code may store to `slot` and `flags`. */
typedef struct opscope_probe {
  opscope_sample slot;
  uintptr_t served;
  uint32_t flags;
  opscope_labels labels;
  char reserved[(sizeof(uintptr_t) == 8 ? 128 : 32) - 2 * sizeof(uintptr_t) - 8];
  uintptr_t requested;
} opscope_probe;

/* An exact count, which one VM adds to. It takes 8 bytes; all bits zero is a count of zero. */
typedef struct opscope_counter {
  uintptr_t words[8 / sizeof(uintptr_t)];
} opscope_counter;

/* An aligned volatile word is what relaxed atomics compile to on every target, and unlike them it
 * leaves the compiler free to keep the VM's own state in registers. */
#define OPSCOPE_WORD_(type, word) (*(volatile type *)&(word))

/* Stores `sample` in the slot: an interpreter's pc plus its block's bias, or what opscope_save
 * returned. */
static inline void opscope_publish(opscope_probe *probe, opscope_sample sample) {
  if (OPSCOPE_ENABLED) OPSCOPE_WORD_(opscope_sample, probe->slot) = sample;
}

/* The sample in the slot. */
static inline opscope_sample opscope_save(const opscope_probe *probe) {
  return OPSCOPE_ENABLED ? OPSCOPE_WORD_(const opscope_sample, probe->slot) : OPSCOPE_IDLE;
}

/* `sample`'s location, in `state`. */
static inline opscope_sample opscope_with_state(opscope_sample sample, opscope_sample state) {
  return (sample & ~OPSCOPE_HELPER) | state;
}

/* Call this before publishing in code that another thread may have registered. It returns the
 * sample to publish again on leaving, which is OPSCOPE_IDLE for the outermost call. */
static inline opscope_sample opscope_enter(opscope_probe *probe) {
  if (OPSCOPE_ENABLED) __atomic_thread_fence(__ATOMIC_RELEASE);
  return opscope_save(probe);
}

/* Puts the current instruction in `state`, such as OPSCOPE_HOST around a call of native code, and
 * returns the sample to publish again afterwards. */
static inline opscope_sample opscope_mark(opscope_probe *probe, opscope_sample state) {
  opscope_sample saved = opscope_save(probe);
  opscope_publish(probe, opscope_with_state(saved, state));
  return saved;
}

/* Sets or clears a flag, from 1 to 32, and returns whether it was set. Other numbers do nothing. */
static inline bool opscope_put_flag(opscope_probe *probe, unsigned flag, bool set) {
  uint32_t flags, mask;
  if (!OPSCOPE_ENABLED || flag - 1 >= 32) return false;
  flags = OPSCOPE_WORD_(uint32_t, probe->flags);
  mask = (uint32_t)1 << (flag - 1);
  OPSCOPE_WORD_(uint32_t, probe->flags) = set ? flags | mask : flags & ~mask;
  return (flags & mask) != 0;
}

/* The labels now. A VM with coroutines keeps them with the one that it suspends or creates. */
static inline opscope_labels opscope_get_labels(const opscope_probe *probe) {
  return OPSCOPE_ENABLED ? OPSCOPE_WORD_(const opscope_labels, probe->labels) : 0;
}

/* Replaces all labels by those of the coroutine that runs next. */
static inline void opscope_switch_labels(opscope_probe *probe, opscope_labels labels) {
  if (OPSCOPE_ENABLED) __atomic_store_n(&probe->labels, labels, __ATOMIC_RELEASE);
}

/* Whether a tick waits for a walk. Check it before each change to the VM's stack. */
static inline bool opscope_walk_requested(const opscope_probe *probe) {
  return OPSCOPE_ENABLED && OPSCOPE_WORD_(const uintptr_t, probe->requested) != probe->served;
}

/* Adds one to a counter. */
static inline void opscope_count(opscope_counter *counter) {
  if (!OPSCOPE_ENABLED) return;
#if defined(__x86_64__) && UINTPTR_MAX > 0xffffffffu
  /* gcc spends three instructions on a volatile increment. */
  __asm__("{addq $1, %0|add %0, 1}" : "+m"(counter->words[0]) : : "cc");
#elif UINTPTR_MAX > 0xffffffffu
  OPSCOPE_WORD_(uintptr_t, counter->words[0]) = counter->words[0] + 1;
#else
  /* Bit 31 of the first word is also bit 0 of the second, which lets a reader see a carry. */
  OPSCOPE_WORD_(uintptr_t, counter->words[0]) = counter->words[0] + 1;
  if (counter->words[0] << 1 == 0) {
    __atomic_thread_fence(__ATOMIC_RELEASE);
    OPSCOPE_WORD_(uintptr_t, counter->words[1]) = counter->words[1] + 1;
  }
#endif
}

#endif
