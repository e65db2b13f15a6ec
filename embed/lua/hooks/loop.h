/* The hooks inside the interpreter's loop, which is compiled twice: as `luaV_execute`, and with
 * COUNTING as `execute_counting`. So counting costs nothing while it is off.
 *
 * A running frame changes loops at a trap. The plain loop calls the counting one, which returns the
 * frame to go on with once counting stops, or NULL when the outermost frame has returned. */

LUAI_FUNC CallInfo *execute_counting(lua_State *L, CallInfo *ci, bool midway);

#ifdef COUNTING

#define HOOK_LOOP CallInfo *execute_counting(lua_State *L, CallInfo *ci, bool midway)
#define HOOK_LEAVE_LOOP return NULL
#define HOOK_ENTER_LOOP()                 \
  opscope_probe *const probe = L->probe; \
  size_t bias;                           \
  if (midway) goto take_over
#define HOOK_FUNCTION()        \
  bias = cl->p->counter_bias; \
  if (l_unlikely(bias == 0)) bias = counter_bias(L, cl->p)
#define LOOP_COUNTS true
#define COUNT(pc, which) opscope_count(counter(bias, pc, which))
#define CHANGE_LOOP() if (!G(L)->hooks.counting) return ci

#else

#define HOOK_LOOP void luaV_execute(lua_State *L, CallInfo *ci)
#define HOOK_LEAVE_LOOP return
#define HOOK_ENTER_LOOP()                                       \
  opscope_probe *const probe = L->probe;                       \
  if (l_unlikely(G(L)->hooks.counting)) {                      \
    if ((ci = execute_counting(L, ci, false)) == NULL) return; \
    goto take_over;                                            \
  }
#define HOOK_FUNCTION() ((void)0)
#define LOOP_COUNTS false
#define COUNT(pc, which) ((void)0)
#define CHANGE_LOOP()                                          \
  if (G(L)->hooks.counting) {                                 \
    if ((ci = execute_counting(L, ci, true)) == NULL) return; \
    goto take_over;                                           \
  }

#endif

#define HOOK_FETCH() (i = *(pc++), opscope_publish(probe, location(pc)), COUNT(pc, 0))
/* The instruction takes its second edge. */
#define HOOK_EDGE() COUNT(pc, 1)
/* A test runs the jump after it, which is never fetched. */
#define HOOK_NEXT() COUNT(pc + 1, 0)
#define HOOK_SLOW_RETURN() (l_unlikely(L->hookmask) || l_unlikely(opscope_walk_requested(probe)))

#define HOOK_TRAP() \
  if (l_unlikely((trap = trace_or_detour(L, pc, LOOP_COUNTS)) < 0)) goto detour

/* The detour, which ends as a fetch does. */
#define HOOK_DETOUR()                                     \
  if (0) {                                                \
  take_over:                                              \
    cl = ci_func(ci);                                     \
    k = cl->p->k;                                         \
    pc = ci->u.l.savedpc;                                 \
    HOOK_FUNCTION();                                      \
  detour:                                                 \
    if (L->hookmask & MASK_TRAP) L->hookmask &= ~MASK_TRAP; \
    savepc(L);                                            \
    CHANGE_LOOP();                                        \
    bool repeating = G(L)->hooks.repeating;               \
    G(L)->hooks.repeating = false;                        \
    trap = luaG_traceexec(L, pc);                         \
    updatebase(ci);                                       \
    i = *(pc++);                                          \
    opscope_publish(probe, location(pc));                 \
    if (!repeating) COUNT(pc, 0);                         \
  }
