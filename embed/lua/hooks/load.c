/* The life of the code that a state loads. */

#define LUA_CORE

#include "lprefix.h"

#include <stdlib.h>
#include <string.h>

#include "ldo.h"

#include "state.h"

/* A chunk with more text than this is profiled without it. */
#define LONGEST_TEXT ((size_t)16 << 20)

/* Wraps the reader of one `lua_load`, and copies what it reads, so that a recording shows the source
 * that really ran. The copy is from `malloc`, so it does not count against Lua's own allocator. */
typedef struct Reader {
  lua_Reader read;
  void *data;
  char *text;
  size_t length, capacity;
  /* Whether the chunk is binary or too long, or memory ran out. `text` is then NULL. */
  bool dropped;
} Reader;

static bool append(Reader *reader, const char *piece, size_t size) {
  if (reader->length == 0 && *piece == *LUA_SIGNATURE) return false;
  if (size > LONGEST_TEXT - reader->length) return false;
  size_t length = reader->length + size;
  if (length > reader->capacity) {
    /* The first piece is often the whole text. */
    size_t capacity = reader->length == 0 ? length : 2 * length;
    if (capacity > LONGEST_TEXT) capacity = LONGEST_TEXT;
    char *text = realloc(reader->text, capacity);
    if (text == NULL) return false;
    reader->text = text;
    reader->capacity = capacity;
  }
  memcpy(reader->text + reader->length, piece, size);
  reader->length = length;
  return true;
}

static void keep(Reader *reader, const char *piece, size_t size) {
  if (append(reader, piece, size)) return;
  free(reader->text);
  reader->text = NULL;
  reader->dropped = true;
}

static const char *read_and_keep(lua_State *L, void *data, size_t *size) {
  Reader *reader = data;
  const char *piece = reader->read(L, reader->data, size);
  if (piece != NULL && *size > 0 && !reader->dropped) KEEPING_ERRNO(keep(reader, piece, *size));
  return piece;
}

int hook_load(lua_State *L, ZIO *z, lua_Reader read, void *data, const char *name,
              const char *mode) {
  Reader reader = {.read = read, .data = data};
  luaZ_init(L, z, read_and_keep, &reader);
  int status = luaD_protectedparser(L, z, name, mode);
  const char *text = reader.length == 0 && !reader.dropped ? "" : reader.text;
  KEEPING_ERRNO({
    if (status == LUA_OK) opscope_lua_loaded(G(L)->hooks.state, L, name, text, reader.length);
    free(reader.text);
  });
  return status;
}

/* Called for each function of a loaded chunk. `function` is NULL if it could not be registered. */
void opscope_lua_registered(lua_State *L, Proto *p, void *function) {
  p->registration = function;
  p->loaded = 1;
  HOOK_GC(G(L), trace_proto(G(L), p));
}

void hook_retire(Proto *p) {
  if (p->registration != NULL) KEEPING_ERRNO(opscope_lua_retire(p->registration));
}
