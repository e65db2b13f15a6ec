//! `opscope.PerfMeasurement`

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use mlua_sys::*;
use opscope_std::{PerfEvent, PerfEvents, PerfMeasurement};

use super::{ensure_room, set_functions, text};

/// The name of the metatable.
const TYPE: &CStr = c"PerfMeasurement";

/// What the userdata holds: nothing once its finalizer has run.
type Contents = Option<Arc<PerfMeasurement>>;

/// The measurement that a script made with `PerfMeasurement.new`, if the value at `index` is one.
///
/// It is shared with the script, and outlives the script's value.
///
/// # Safety
///
/// `state` is live and belongs to this thread, `index` is acceptable, and two stack slots are free.
pub unsafe fn to_measurement(state: *mut lua_State, index: c_int) -> Option<Arc<PerfMeasurement>> {
    // SAFETY: only `new` gives a userdata this metatable.
    unsafe { luaL_testudata(state, index, TYPE.as_ptr()).cast::<Contents>().as_ref()?.clone() }
}

/// Pushes the table of the constructor and the constants.
pub(super) unsafe fn open(state: *mut lua_State) {
    // SAFETY: the caller is a C function with free stack slots; the names are borrowed.
    unsafe {
        luaL_newmetatable(state, TYPE.as_ptr());
        set_functions(state, &[(c"__gc", finalize)]);
        lua_newtable(state);
        set_functions(
            state,
            &[(c"start", start), (c"stop", stop), (c"reset", reset), (c"read", read)],
        );
        lua_pushcclosure(state, index, 1);
        lua_setfield(state, -2, c"__index".as_ptr());
        lua_pop(state, 1);

        lua_newtable(state);
        set_functions(state, &[(c"new", new), (c"can_measure_something", can_measure_something)]);
        let events = PerfEvents::all().iter_names().map(|(name, mask)| (name, mask.bits()));
        let count = ("NUM_MEASURABLE_EVENTS", PerfMeasurement::NUM_MEASURABLE_EVENTS as u32);
        for (name, value) in events.chain([("ALL", PerfEvents::ALL.bits()), count]) {
            lua_pushlstring(state, name.as_ptr().cast(), name.len());
            lua_pushinteger(state, value.into());
            lua_rawset(state, -3);
        }
    }
}

/// The measurement in the first argument.
unsafe fn this<'a>(state: *mut lua_State) -> &'a PerfMeasurement {
    // SAFETY: only `new` gives a userdata this metatable, and the argument keeps it alive.
    unsafe {
        let contents = &*luaL_checkudata(state, 1, TYPE.as_ptr()).cast::<Contents>();
        luaL_argcheck(state, contents.is_some().into(), 1, c"it has been finalized".as_ptr());
        contents.as_deref().unwrap_unchecked()
    }
}

fn event_named(name: &[u8]) -> Option<PerfEvent> {
    PerfEvent::ALL.into_iter().find(|event| event.name().as_bytes() == name)
}

functions! {
    fn new(state) {
        let mask = luaL_optinteger(state, 1, PerfEvents::ALL.bits().into());
        let Some(events) = mask.try_into().ok().and_then(PerfEvents::from_bits) else {
            return luaL_argerror(state, 1, c"not a mask of events".as_ptr());
        };
        let contents = lua_newuserdatauv(state, size_of::<Contents>(), 0).cast::<Contents>();
        contents.write(None);
        luaL_setmetatable(state, TYPE.as_ptr());
        ensure_room(state, 0);
        *contents = Some(Arc::new(PerfMeasurement::new(events)));
        1
    }

    fn can_measure_something(state) {
        lua_pushboolean(state, PerfMeasurement::can_measure_something().into());
        1
    }

    fn finalize(state) {
        *luaL_checkudata(state, 1, TYPE.as_ptr()).cast::<Contents>() = None;
        0
    }

    fn start(state) {
        this(state).start();
        0
    }

    fn stop(state) {
        this(state).stop();
        0
    }

    fn reset(state) {
        this(state).reset();
        0
    }

    fn read(state) {
        let measurement = this(state);
        let Some(event) = event_named(text::argument(state, 2)) else {
            return luaL_argerror(state, 2, c"no event has this name".as_ptr());
        };
        match measurement.read(event) {
            Ok(count) => {
                lua_pushinteger(state, count.value.try_into().unwrap_or(lua_Integer::MAX));
                lua_pushboolean(state, count.scaled.into());
            }
            Err(reason) => {
                ensure_room(state, 0);
                lua_pushnil(state);
                text::push(state, Ok(reason.to_string()));
            }
        }
        2
    }

    fn index(state) {
        let measurement = this(state);
        lua_pushvalue(state, 2);
        if lua_rawget(state, lua_upvalueindex(1)) != LUA_TNIL || lua_type(state, 2) != LUA_TSTRING {
            return 1;
        }
        let value = match text::argument(state, 2) {
            b"events_measured" => Some(measurement.events_measured().bits().into()),
            name => event_named(name).and_then(|event| measurement.read(event).ok()).map(|count| count.value),
        };
        if let Some(value) = value {
            lua_pushinteger(state, value.try_into().unwrap_or(lua_Integer::MAX));
        }
        1
    }
}

#[test]
fn a_host_takes_a_scripts_measurement_and_keeps_it() {
    let script = c"return require('opscope').PerfMeasurement.new(0x280), io.stdout, 1";
    // SAFETY: the script runs protected, and leaves three values.
    let taken = unsafe {
        let state = luaL_newstate();
        luaL_openlibs(state);
        assert_eq!(luaL_dostring(state, script.as_ptr()), 0);
        let taken = [1, 2, 3].map(|index| to_measurement(state, index));
        lua_close(state);
        taken
    };
    let asked = taken.map(|measurement| Some(measurement?.events_asked()));
    assert_eq!(asked, [Some(PerfEvents::PAGE_FAULTS | PerfEvents::CONTEXT_SWITCHES), None, None]);
}
