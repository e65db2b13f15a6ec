#include "board.h"

#include "opscope_bare.h"

#ifndef CPU_HZ
#define CPU_HZ 16000000
#endif
#define CYCLES (CPU_HZ / BOARD_HZ)
#define SYSTICK ((volatile uint32_t *)0xe000e010)

enum { OPEN = 1, WRITE = 5, EXIT = 0x18 };

extern uint32_t data_load[], data_start[], data_end[], bss_end[], stack_top[];

static volatile uint32_t ticks;
static uintptr_t file;

static uintptr_t semihost(uintptr_t operation, uintptr_t argument) {
  register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

void board_timer(bool on) {
  SYSTICK[1] = CYCLES;
  SYSTICK[2] = 0;
  SYSTICK[0] = on ? 7 : 0;
}

uint64_t board_now(void) { return (uint64_t)ticks * (1000000000 / BOARD_HZ); }

size_t board_write(const uint8_t *bytes, size_t length) {
  uintptr_t call[] = {file, (uintptr_t)bytes, length < 16 ? length : 16};
  return call[2] - semihost(WRITE, (uintptr_t)call);
}

static void systick(void) {
  /* The interval varies, so that no periodic work locks step with it. */
  static uint32_t random;
  opscope_bare_tick();
  ticks++;
  random = random * 1664525 + 1013904223;
  SYSTICK[1] = CYCLES / 2 + ((random >> 16) * CYCLES >> 16);
}

static void fault(void) { semihost(EXIT, 0x20023); }

static void reset(void) {
  static const char path[] = "profile.opscope";
  uintptr_t call[] = {(uintptr_t)path, 5 /* "wb" */, sizeof path - 1};
  const uint32_t *from = data_load;
  for (volatile uint32_t *to = data_start; to < bss_end; to++) *to = to < data_end ? *from++ : 0;
  file = semihost(OPEN, (uintptr_t)call);
  if (file == UINTPTR_MAX || main() != 0) fault();
  semihost(EXIT, 0x20026);
}

__attribute__((used, section(".vectors"))) static const struct {
  uint32_t *stack;
  void (*handlers[15])(void);
} vectors = {stack_top, {reset, fault, fault, [14] = systick}};
