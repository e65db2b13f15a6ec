/* Ends a test program at the first condition that does not hold. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <opscope.h>

static void check(bool holds, int line, const char *condition) {
  if (holds) return;
  fprintf(stderr, "line %d: %s; the last error: %s\n", line, condition, opscope_error());
  exit(1);
}

#define CHECK(condition) check((condition) ? true : false, __LINE__, #condition)
#define OK(call) CHECK((call) == OPSCOPE_OK)
/* The call fails, as `condition` shows, with a message that holds `words`. */
#define FAILS(condition, words) (CHECK(condition), CHECK(strstr(opscope_error(), words)))
