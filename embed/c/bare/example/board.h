/* What the example needs of a Cortex-M under an emulator or a debugger. */
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BOARD_HZ 1000

/* Starts and stops SysTick, which calls opscope_bare_tick. */
void board_timer(bool on);

/* Nanoseconds of SysTick so far. */
uint64_t board_now(void);

/* Writes up to 16 bytes to the host's profile.opscope, by semihosting. */
size_t board_write(const uint8_t *bytes, size_t length);

int main(void);

#endif
