//! Packs a chunk that Lua has just loaded, on the VM's thread. This is on the path of every `load`.

use std::collections::TryReserveError;
use std::slice;

use super::layout::{Constant, HEADER_WORDS, tag};
use super::origin::{Load, Origin, PathBuffer};
use super::proto::Proto;

/// Appends a chunk's compact form to `buffer`, with at most one allocation.
///
/// # Errors
///
/// If there is no memory, in which case `buffer` is as it was.
///
/// # Safety
///
/// `load` is as its fields say, and no other thread uses its state.
pub(crate) unsafe fn pack(buffer: &mut Vec<u8>, load: &Load) -> Result<(), TryReserveError> {
    let mut path = PathBuffer::uninit();
    // SAFETY: the caller vouches for the loaded chunk, and nothing here runs Lua or changes it.
    unsafe {
        let (main, origin) = (Proto::on_top(load.state), Origin::of(load, &mut path));
        let mut size = 0;
        write_origin(&origin, |part| size += part.len());
        Proto::walk(main, |proto, _| write_function(&*proto, |part| size += part.len()));
        buffer.try_reserve_exact(size)?;
        let mut put = |part: &[u8]| buffer.extend_from_slice(part);
        write_origin(&origin, &mut put);
        Proto::walk(main, |proto, _| write_function(&*proto, &mut put));
    }
    Ok(())
}

#[inline(always)]
fn write_origin(&Origin { flags, line, name, path }: &Origin, mut put: impl FnMut(&[u8])) {
    put(bytes(&[flags, line, name.len() as u32, path.len() as u32]));
    put(name);
    put(path);
}

/// Passes the bytes of one function to `put`: once to measure them and once to copy them.
#[inline(always)]
fn write_function(proto: &Proto, mut put: impl FnMut(&[u8])) {
    let header: [u32; HEADER_WORDS] = [
        proto.numparams.into(),
        proto.linedefined as u32,
        proto.lastlinedefined as u32,
        proto.children().len() as u32,
        proto.code().len() as u32,
        proto.line_steps().len() as u32,
        proto.absolute_lines().len() as u32,
        proto.constants().len() as u32,
        proto.upvalues().len() as u32,
        proto.locals().len() as u32,
    ];
    put(bytes(&header));
    put(bytes(proto.code()));
    put(proto.line_steps());
    put(bytes(proto.absolute_lines()));
    for value in proto.constants() {
        match value.constant() {
            Constant::Nil => put(&[tag::NIL]),
            Constant::Boolean(value) => put(&[if value { tag::TRUE } else { tag::FALSE }]),
            Constant::Integer(value) => {
                put(&[tag::INTEGER]);
                put(&value.to_ne_bytes());
            }
            Constant::Float(value) => {
                put(&[tag::FLOAT]);
                put(&value.to_ne_bytes());
            }
            Constant::String(text) => {
                put(&[tag::STRING]);
                write_string(text, &mut put);
            }
        }
    }
    for upvalue in proto.upvalues() {
        write_string(upvalue.name(), &mut put);
    }
    for local in proto.locals() {
        put(bytes(&[local.startpc, local.endpc]));
        write_string(local.name(), &mut put);
    }
}

#[inline(always)]
fn write_string(text: &[u8], put: &mut impl FnMut(&[u8])) {
    let length = u8::try_from(text.len()).unwrap_or(u8::MAX);
    put(&[length]);
    put(&text[..length.into()]);
}

/// Integers, which have no padding.
trait Plain {}
impl Plain for u32 {}
impl Plain for i32 {}
impl Plain for [i32; 2] {}

fn bytes<T: Plain>(items: &[T]) -> &[u8] {
    // SAFETY: every byte of a `Plain` value is initialised.
    unsafe { slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items)) }
}
