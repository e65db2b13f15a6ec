//! Lua's compiled functions, as `lobject.h` lays them out.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::slice;

use mlua_sys::lua_State;

use super::layout::Constant;

/// A compiled Lua function. These are the leading fields of the C structure; hooks may append more.
#[repr(C)]
pub struct Proto {
    next: *mut c_void,
    tt: u8,
    marked: u8,
    pub(super) numparams: u8,
    is_vararg: u8,
    maxstacksize: u8,
    sizeupvalues: c_int,
    sizek: c_int,
    sizecode: c_int,
    sizelineinfo: c_int,
    sizep: c_int,
    sizelocvars: c_int,
    sizeabslineinfo: c_int,
    pub(super) linedefined: c_int,
    pub(super) lastlinedefined: c_int,
    k: *const TValue,
    code: *const u32,
    p: *const *mut Proto,
    upvalues: *const Upvaldesc,
    lineinfo: *const u8,
    abslineinfo: *const [c_int; 2],
    locvars: *const LocVar,
    source: *const TString,
}

#[repr(C)]
struct TString {
    next: *mut c_void,
    tt: u8,
    marked: u8,
    extra: u8,
    shrlen: u8,
    hash: c_uint,
    lnglen: usize,
    contents: [u8; 0],
}

#[repr(C)]
pub(super) struct TValue {
    value: Value,
    tt: u8,
}

#[repr(C)]
union Value {
    string: *const TString,
    integer: i64,
    float: f64,
}

#[repr(C)]
pub(super) struct Upvaldesc {
    name: *const TString,
    place: [u8; 3],
}

#[repr(C)]
pub(super) struct LocVar {
    varname: *const TString,
    pub(super) startpc: c_int,
    pub(super) endpc: c_int,
}

unsafe extern "C" {
    fn opscope_lua_top_proto(state: *mut lua_State) -> *mut Proto;
}

macro_rules! arrays {
    ($($(#[$doc:meta])* $visibility:vis $name:ident: [$item:ty] = $start:ident, $length:ident;)*) => {$(
        $(#[$doc])*
        $visibility fn $name(&self) -> &[$item] {
            if self.$length <= 0 {
                return &[];
            }
            // SAFETY: only Lua makes a `Proto`, and a loaded one owns an array of this length.
            unsafe { slice::from_raw_parts(self.$start, self.$length as usize) }
        }
    )*};
}

impl Proto {
    arrays! {
        /// The instructions, where the VM runs them.
        pub code: [u32] = code, sizecode;
        pub(super) constants: [TValue] = k, sizek;
        pub(super) children: [*mut Proto] = p, sizep;
        pub(super) upvalues: [Upvaldesc] = upvalues, sizeupvalues;
        pub(super) line_steps: [u8] = lineinfo, sizelineinfo;
        pub(super) absolute_lines: [[c_int; 2]] = abslineinfo, sizeabslineinfo;
        pub(super) locals: [LocVar] = locvars, sizelocvars;
    }

    /// The function on top of a thread's stack.
    ///
    /// # Safety
    ///
    /// `state` is live, and has a Lua function there.
    pub unsafe fn on_top(state: *mut lua_State) -> *mut Self {
        // SAFETY: the C function only reads that stack slot.
        unsafe { opscope_lua_top_proto(state) }
    }

    /// The chunk's name; stripped code has none.
    pub(super) fn chunk_name(&self) -> Option<&CStr> {
        // SAFETY: a function keeps its strings alive, and Lua ends each with a zero byte.
        (!self.source.is_null())
            .then(|| unsafe { CStr::from_ptr((&raw const (*self.source).contents).cast()) })
    }

    /// Calls `visit` with each function of a chunk and its index in the packed chunk:
    /// the main function is 0, and each function comes before those that it contains.
    ///
    /// # Safety
    ///
    /// `main` is fully loaded, and `visit` leaves the fields that Lua owns as they are.
    #[inline]
    pub unsafe fn walk(main: *mut Self, mut visit: impl FnMut(*mut Self, u32)) {
        // SAFETY: as the caller promises.
        unsafe { Self::walk_from(main, &mut 0, &mut visit) }
    }

    /// This recurses no deeper than Lua did to load the chunk, and with smaller frames.
    unsafe fn walk_from(proto: *mut Self, index: &mut u32, visit: &mut impl FnMut(*mut Self, u32)) {
        visit(proto, *index);
        *index += 1;
        // SAFETY: the children of a loaded function are loaded.
        unsafe {
            for &child in (*proto).children() {
                Self::walk_from(child, index, visit);
            }
        }
    }
}

impl TValue {
    pub(super) fn constant(&self) -> Constant<'_> {
        // SAFETY: the tag tells which member is set; the numbers are those of `lobject.h`.
        unsafe {
            match self.tt & 0x3f {
                0x01 => Constant::Boolean(false),
                0x11 => Constant::Boolean(true),
                0x03 => Constant::Integer(self.value.integer),
                0x13 => Constant::Float(self.value.float),
                0x04 | 0x14 => Constant::String(text(self.value.string)),
                _ => Constant::Nil,
            }
        }
    }
}

impl Upvaldesc {
    pub(super) fn name(&self) -> &[u8] {
        // SAFETY: a function keeps its strings alive.
        unsafe { text(self.name) }
    }
}

impl LocVar {
    pub(super) fn name(&self) -> &[u8] {
        // SAFETY: a function keeps its strings alive.
        unsafe { text(self.varname) }
    }
}

/// # Safety
///
/// `string` is null, which reads as empty, or lives as long as the result is used.
unsafe fn text<'a>(string: *const TString) -> &'a [u8] {
    if string.is_null() {
        return &[];
    }
    // SAFETY: the bytes follow the header, which has their length in one of two places.
    unsafe {
        let length =
            if (*string).shrlen == 0xff { (*string).lnglen } else { (*string).shrlen.into() };
        slice::from_raw_parts((&raw const (*string).contents).cast(), length)
    }
}

#[test]
fn layout_equals_the_c_compilers() {
    use std::mem::offset_of;
    unsafe extern "C" {
        safe static opscope_lua_proto_layout: [usize; 12];
    }
    let layout = [
        offset_of!(Proto, numparams),
        offset_of!(Proto, sizeupvalues),
        offset_of!(Proto, lastlinedefined),
        offset_of!(Proto, k),
        offset_of!(Proto, source),
        offset_of!(TString, shrlen),
        offset_of!(TString, lnglen),
        offset_of!(TString, contents),
        offset_of!(TValue, tt),
        size_of::<TValue>(),
        size_of::<Upvaldesc>(),
        size_of::<LocVar>(),
    ];
    assert_eq!(layout, opscope_lua_proto_layout);
}
