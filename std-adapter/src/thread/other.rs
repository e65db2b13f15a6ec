//! Systems other than Linux, where waiting is not told from work.

pub(crate) const TELLS_WAITING: bool = false;

pub(crate) fn make_punctual() {}

pub(crate) fn cpu_time() -> Option<u64> {
    None
}

#[derive(Default)]
pub(crate) struct Binding {}

impl Binding {
    #[inline]
    pub(crate) fn bind(&self) {}
}

#[derive(Default)]
pub(crate) struct Watch {}

impl Watch {
    pub(crate) fn is_waiting(&mut self, _: &Binding) -> bool {
        false
    }
}
