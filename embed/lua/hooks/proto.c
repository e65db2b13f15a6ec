/* Lets the Rust side check its picture of Lua's structures. */

#include "lprefix.h"

#include "lobject.h"

const size_t opscope_lua_proto_size = sizeof(Proto);
