//! GC events.

use core::ffi::c_void;

use opscope_core::heap::{Birth, Deaths, Event};

use crate::run::{Run, SPACE, with_run};

type Object = *const c_void;

#[inline(never)]
fn write(run: &mut Run, event: Event<'_>) {
    run.tracer.trace(&run.vm, &SPACE, event);
}

/// Writes the event that `event` makes, with the clock to hand, if the trace is on.
fn trace(event: impl FnOnce(&Run) -> Event<'static>) -> bool {
    with_run(|run| run.tracing.then(|| write(run, event(run))))
}

fn at(object: Object) -> u64 {
    object.addr() as u64
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_start(nursery_swept: bool) -> bool {
    let deaths = if nursery_swept { Deaths::NurserySwept } else { Deaths::Explicit };
    with_run(|run| {
        run.tracing = true;
        write(run, Event::Start { deaths, time: (run.now)() });
        run.kinds.iter().for_each(|&kind| write(run, kind));
        Some(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_allocate(object: Object, kind: u8, size: usize, young: bool) -> bool {
    let birth = if young { Birth::Nursery } else { Birth::Tenured };
    trace(|_| Event::Allocate { address: at(object), kind, size: size as u64, birth })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_resize(object: Object, size: usize) -> bool {
    trace(|_| Event::Resize { address: at(object), size: size as u64 })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_free(object: Object) -> bool {
    trace(|_| Event::Free { address: at(object) })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_promote(from: Object, to: Object) -> bool {
    trace(|_| Event::Promote { from: at(from), to: at(to) })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_move(from: Object, to: Object) -> bool {
    trace(|_| Event::Move { from: at(from), to: at(to) })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_collection_start(major: bool) -> bool {
    trace(|run| Event::CollectionStart { major, time: (run.now)() })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_collection_end(major: bool) -> bool {
    trace(|run| Event::CollectionEnd { major, time: (run.now)() })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_pause_start() -> bool {
    trace(|run| Event::PauseStart { time: (run.now)() })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_pause_end() -> bool {
    trace(|run| Event::PauseEnd { time: (run.now)() })
}

#[unsafe(no_mangle)]
extern "C" fn opscope_bare_gc_total(bytes: usize) -> bool {
    trace(|run| Event::Total { bytes: bytes as u64, time: (run.now)() })
}
