//! Labels.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use opscope_std::{SavedLabel, Vm};

use crate::arguments::{given, optional_string, string};
use crate::status::{Status, guard};

/// Tags the VM's samples with `key` and `value` from now on, or with a null `value` takes that label
/// away. Unless `saved` is null, it gets the key's earlier value, for `opscope_restore_label`.
///
/// A VM has up to 16 keys with 1,000 values each, of up to 256 bytes. Further ones become `[other]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn opscope_set_label(
    vm: Option<&Vm>,
    key: *const c_char,
    value: *const c_char,
    saved: Option<&mut MaybeUninit<SavedLabel>>,
) -> Status {
    guard(|| {
        let mut unwanted = MaybeUninit::uninit();
        let saved = saved.unwrap_or(&mut unwanted).write(SavedLabel::default());
        // SAFETY: the caller vouches for the strings.
        let (vm, key, value) =
            unsafe { (given(vm, "vm")?, string(key, "key")?, optional_string(value)) };
        *saved = value.map_or_else(|| vm.clear_label(key), |value| vm.set_label(key, value));
        Ok(())
    })
}

/// Gives one key the value that it had when it was saved. Other keys stay as they are.
#[unsafe(no_mangle)]
pub extern "C" fn opscope_restore_label(vm: Option<&Vm>, saved: SavedLabel) -> Status {
    guard(|| given(vm, "vm").map(|vm| vm.restore_label(saved)))
}
