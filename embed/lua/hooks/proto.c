/* Access to compiled functions for the Rust side. */

#include "lprefix.h"

#include <stddef.h>

#include "lobject.h"
#include "lstate.h"

/* The Lua function on top of the stack. */
Proto *opscope_lua_top_proto(lua_State *L) {
  return getproto(s2v(L->top.p - 1));
}

/* Where the fields are that Rust reads, for a test that compares the two layouts. */

const size_t opscope_lua_proto_layout[] = {
  offsetof(Proto, numparams), offsetof(Proto, sizeupvalues), offsetof(Proto, lastlinedefined),
  offsetof(Proto, k),         offsetof(Proto, source),       offsetof(TString, shrlen),
  offsetof(TString, u),       offsetof(TString, contents),   offsetof(TValue, tt_),
  sizeof(TValue),             sizeof(Upvaldesc),             sizeof(LocVar),
};
