/* The interpreter's loop once more, with counters; see loop.h. */

#define COUNTING
#define LUA_CORE

#include "lprefix.h"

#include "ldebug.h"
#include "ldo.h"
#include "lfunc.h"
#include "lopcodes.h"
#include "lstring.h"
#include "ltable.h"

#include "hooks.h"

/* What else lvm.c defines is private to this copy. It does not define `luaV_execute`. */
#undef LUAI_FUNC
#define LUAI_FUNC static __attribute__((unused))
#define luaV_execute(L, ci) *no_second_execute
#include "lvm.h"

#include "lvm.c"
