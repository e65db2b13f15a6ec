/* The GC trace. */

#define LUA_CORE

#include "lprefix.h"

#include <string.h>

#include "lfunc.h"
#include "lstring.h"
#include "ltable.h"

#include "hooks.h"

/* Kinds are Lua's basic types, and then the memory that belongs to no object. */
#define UNOWNED (LUA_TPROTO + 1)

/* Spare bits. In an object's `marked`: it was born old or has been promoted. In a table's `flags`:
 * the trace has it as a type. */
#define OLD (1 << 7)
#define DESCRIBED (1 << 6)

static size_t hash_size(const Table *t) {
  return (size_t)allocsizenode(t) * sizeof(Node);
}

static inline size_t table_size(const Table *t) {
  size_t array = l_likely(isrealasize(t)) ? t->alimit : luaH_realasize(t);
  return sizeof(Table) + array * sizeof(TValue) + hash_size(t);
}

static size_t thread_size(const lua_State *L) {
  struct Block { lu_byte extra[LUA_EXTRASPACE]; lua_State thread; };
  size_t values = L->stack.p == NULL ? 0 : (size_t)stacksize(L) + EXTRA_STACK;
  return sizeof(struct Block) + values * sizeof(StackValue) + L->nci * sizeof(CallInfo);
}

/* A function's arrays grow while it is compiled, and count with it once it is loaded. */
static size_t proto_size(const Proto *p) {
#define ARRAY(array, length) (sizeof *p->array * (size_t)p->length)
  if (!p->loaded) return sizeof(Proto);
  return sizeof(Proto) + ARRAY(code, sizecode) + ARRAY(p, sizep) + ARRAY(k, sizek) +
         ARRAY(lineinfo, sizelineinfo) + ARRAY(abslineinfo, sizeabslineinfo) +
         ARRAY(locvars, sizelocvars) + ARRAY(upvalues, sizeupvalues);
}

static inline size_t object_size(GCObject *o) {
  switch (o->tt) {
    case LUA_VTABLE: return table_size(gco2t(o));
    case LUA_VSHRSTR: return sizelstring(gco2ts(o)->shrlen);
    case LUA_VLNGSTR: return sizelstring(gco2ts(o)->u.lnglen);
    case LUA_VLCL: return sizeLclosure(gco2lcl(o)->nupvalues);
    case LUA_VCCL: return sizeCclosure(gco2ccl(o)->nupvalues);
    case LUA_VUPVAL: return sizeof(UpVal);
    case LUA_VUSERDATA: return sizeudata(gco2u(o)->nuvalue, gco2u(o)->len);
    case LUA_VTHREAD: return thread_size(gco2th(o));
    default: return proto_size(gco2p(o));
  }
}

void trace_allocate(global_State *g, GCObject *o, size_t size) {
  bool young = isdecGCmodegen(g);
  if (!young) o->marked |= OLD;
  g->hooks.owned += size;
  opscope_gc_allocate(g->hooks.vm, o, novariant(o->tt), size,
                      young ? OPSCOPE_BIRTH_NURSERY : OPSCOPE_BIRTH_TENURED);
}

void trace_free(global_State *g, GCObject *o) {
  g->hooks.owned -= object_size(o);
  opscope_gc_free(g->hooks.vm, o);
}

static void resize(global_State *g, const void *object, size_t size, size_t growth) {
  if (growth == 0) return;
  g->hooks.owned += growth;
  opscope_gc_resize(g->hooks.vm, object, size);
}

void trace_table(global_State *g, Table *t, size_t old_array, const Table *old_hash) {
  size_t size = table_size(t);
  resize(g, t, size, size - sizeof(Table) - old_array * sizeof(TValue) - hash_size(old_hash));
}

void trace_thread(lua_State *L, ptrdiff_t more_values, ptrdiff_t more_frames) {
  size_t growth = more_values * sizeof(StackValue) + more_frames * sizeof(CallInfo);
  resize(G(L), L, thread_size(L), growth);
}

void trace_proto(global_State *g, Proto *p) {
  size_t size = proto_size(p);
  resize(g, p, size, size - sizeof(Proto));
}

/* A major collection makes its survivors old again, which is no second promotion. */
void trace_old(global_State *g, GCObject *o) {
  if (o->marked & OLD) return;
  o->marked |= OLD;
  opscope_gc_promote(g->hooks.vm, o, o);
}

/* Looking `__name` up by its hash would need a Lua string, and so could allocate. */
static void name_type(global_State *g, Table *metatable) {
  for (int i = 0; i < sizenode(metatable); i++) {
    Node *node = gnode(metatable, i);
    if (ttisstring(gval(node)) && keyisshrstr(node) && keystrval(node)->shrlen == 6 &&
        memcmp(getstr(keystrval(node)), "__name", 6) == 0) {
      TString *name = tsvalue(gval(node));
      opscope_gc_group_name(g->hooks.vm, metatable, getstr(name), tsslen(name));
    }
  }
}

void trace_type(global_State *g, GCObject *o, Table *metatable) {
  /* Setting a metatable notes that it has no `__gc`, and adding a key to it forgets that. So while
   * the note stands, the name cannot be new. */
  const int settled = DESCRIBED | 1 << TM_GC;
  if (metatable != NULL && (metatable->flags & settled) != settled) {
    if (!(metatable->flags & DESCRIBED)) opscope_gc_group(g->hooks.vm, metatable, novariant(o->tt), 0);
    metatable->flags |= DESCRIBED;
    name_type(g, metatable);
  }
  opscope_gc_object(g->hooks.vm, o, metatable);
}

void trace_collection_start(global_State *g, bool major) {
  g->hooks.collecting = true;
  g->hooks.major = major;
  opscope_gc_collection_start(g->hooks.vm, major);
}

void trace_collection_end(global_State *g) {
  if (g->hooks.collecting) opscope_gc_collection_end(g->hooks.vm, g->hooks.major);
  g->hooks.collecting = false;
}

void trace_totals(global_State *g) {
  opscope_gc_unowned(g->hooks.vm, UNOWNED, gettotalbytes(g) - g->hooks.owned);
  opscope_gc_total(g->hooks.vm, gettotalbytes(g));
}

static void find_object(global_State *g, GCObject *o) {
  bool young = isdecGCmodegen(g) && !isold(o);
  size_t size = object_size(o);
  o->marked = young ? o->marked & ~OLD : o->marked | OLD;
  if (o->tt == LUA_VTABLE) gco2t(o)->flags &= ~DESCRIBED;
  g->hooks.owned += size;
  opscope_gc_allocate(g->hooks.vm, o, novariant(o->tt), size,
                      young ? OPSCOPE_BIRTH_FOUND_IN_NURSERY : OPSCOPE_BIRTH_FOUND_TENURED);
}

static void find_type(global_State *g, GCObject *o) {
  /* The metatable of an object that waits for the sweep may be gone already. */
  if (isdead(g, o) || (o->tt != LUA_VTABLE && o->tt != LUA_VUSERDATA)) return;
  Table *metatable = o->tt == LUA_VTABLE ? gco2t(o)->metatable : gco2u(o)->metatable;
  if (metatable != NULL) trace_type(g, o, metatable);
  if (tofinalize(o)) opscope_gc_finalizer(g->hooks.vm, o);
}

static void each_object(global_State *g, void (*visit)(global_State *, GCObject *)) {
  GCObject *lists[] = {g->allgc, g->finobj, g->tobefnz, g->fixedgc};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
    for (GCObject *o = lists[i]; o != NULL; o = o->next) visit(g, o);
}

static void take_census(global_State *g) {
  static const char *const kinds[] = {
    [LUA_TSTRING] = "string",     [LUA_TTABLE] = "table",   [LUA_TFUNCTION] = "function",
    [LUA_TUSERDATA] = "userdata", [LUA_TTHREAD] = "thread", [LUA_TUPVAL] = "upvalue",
    [LUA_TPROTO] = "prototype",   [UNOWNED] = "other",
  };
  for (uint8_t kind = LUA_TSTRING; kind <= UNOWNED; kind++)
    opscope_gc_kind(g->hooks.vm, kind, 0, kinds[kind]);
  opscope_gc_class(g->hooks.vm, LUA_TTABLE, 0, false, kinds[LUA_TTABLE]);
  opscope_gc_class(g->hooks.vm, LUA_TUSERDATA, 0, false, kinds[LUA_TUSERDATA]);
  g->hooks.owned = 0;
  g->hooks.collecting = false;
  each_object(g, find_object);
  each_object(g, find_type);
  trace_totals(g);
}

/* A trace starts only between pauses, where no object is half made. */
void update_tracing(global_State *g) {
  bool may_start = g->hooks.paused == NULL && !g->gcemergency && !(g->gcstp & GCSTPCLS);
  KEEPING_ERRNO({
    if (may_start && opscope_gc_start(g->hooks.vm, OPSCOPE_DEATHS_EXPLICIT)) take_census(g);
    g->hooks.tracing = opscope_gc_is_tracing(g->hooks.vm);
  });
}
