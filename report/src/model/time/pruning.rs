//! Keeps the call tree small when stacks hardly repeat, as in a deep recursion over data.
//!
//! The heaviest stacks stay as they are. Any other keeps its callers as far as those are among the
//! heaviest, and its innermost frame, so that self times stay exact. One frame stands for the rest.

use super::Weight;
use super::stacks::{Frame, Stack, Stacks};

/// At most about `most` stacks in the place of `stacks`, given the samples that end in each, and the
/// new stack for each old one that has any.
pub(super) fn prune(
    stacks: &Stacks,
    own: &[Weight],
    placeholder: Frame,
    most: usize,
) -> (Stacks, Vec<Stack>) {
    let mut totals = own.to_vec();
    stacks.accumulate(&mut totals);
    let mut ranked = totals.clone();
    ranked.sort_unstable_by(|a, b| b.cmp(a));
    let mut kept = most / 2;
    loop {
        let too_light = ranked.get(kept).copied().unwrap_or_default();
        let is_heavy = |stack: Stack| stack == Stack::EMPTY || totals[stack.index()] > too_light;
        let mut pruned = Stacks::default();
        let mut copies = stacks.copy(&mut pruned, is_heavy, |frame| frame);
        // For a light stack, this is first its innermost heavy caller, and then what takes its place.
        for (stack, link) in stacks.iter().filter(|&(stack, _)| !is_heavy(stack)) {
            copies[stack.index()] = copies[link.caller.index()];
        }
        for (stack, link) in
            stacks.iter().filter(|&(it, _)| !is_heavy(it) && !own[it.index()].is_zero())
        {
            let mut callers = copies[stack.index()];
            let is_marked = callers != Stack::EMPTY && pruned.link(callers).frame == placeholder;
            if !is_heavy(link.caller) && !is_marked {
                callers = pruned.push(callers, placeholder);
            }
            copies[stack.index()] = pruned.push(callers, link.frame);
        }
        if pruned.len() <= most || kept == 0 {
            return (pruned, copies);
        }
        kept /= 4;
    }
}
