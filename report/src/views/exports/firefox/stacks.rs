//! The call tree's nodes as the viewer's stacks, whose innermost frame has the state's category.

use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, Frame, FrameFlags, FrameInfo, Profile as Document, StackHandle,
    ThreadHandle,
};
use opscope_format::{State, Status};
use rustc_hash::FxHashMap;

use crate::Profile;
use crate::model::tables::Kind;
use crate::model::time::{Activity, NodeId};
use crate::views::exports::names::{IDLE, Names};

/// What colours a frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Category {
    Interpreter,
    Jit,
    Helper,
    Host,
    Waiting,
    Preempted,
    Idle,
    /// Code that is interpreted or compiled: a walk does not tell which a caller is.
    Untold,
}

/// In the order of [`Category`].
const CATEGORIES: [(&str, CategoryColor); 8] = [
    ("Interpreter", CategoryColor::Blue),
    ("JIT", CategoryColor::Green),
    ("Helper", CategoryColor::Purple),
    ("Host", CategoryColor::Orange),
    ("Waiting", CategoryColor::Yellow),
    ("Preempted", CategoryColor::Red),
    ("Idle", CategoryColor::Transparent),
    ("VM", CategoryColor::Blue),
];

impl Category {
    /// The category of a sample, which has no `state` if it is idle.
    pub(super) fn of(state: Option<State>, status: Status) -> Self {
        let Some(state) = state else { return Self::Idle };
        match Activity::of(state, status) {
            Activity::Code if state == State::Jit => Self::Jit,
            Activity::Code => Self::Interpreter,
            Activity::Helper => Self::Helper,
            Activity::Host => Self::Host,
            Activity::Waiting => Self::Waiting,
            Activity::Preempted => Self::Preempted,
        }
    }

    pub(super) fn is_on_cpu(self) -> bool {
        !matches!(self, Self::Idle | Self::Waiting | Self::Preempted)
    }
}

pub(super) struct Stacks<'a> {
    profile: &'a Profile,
    names: Names,
    categories: [CategoryHandle; 8],
    known: FxHashMap<(ThreadHandle, Option<NodeId>, Category), StackHandle>,
}

impl<'a> Stacks<'a> {
    pub(super) fn new(profile: &'a Profile, document: &mut Document) -> Self {
        let categories = CATEGORIES.map(|(name, color)| document.add_category(name, color));
        Self { profile, names: Names::placed(&profile.tables), categories, known: <_>::default() }
    }

    pub(super) fn category(&self, category: Category) -> CategoryHandle {
        self.categories[category as usize]
    }

    /// The stack that ends in `leaf`, or the idle frame for `None`.
    pub(super) fn stack(
        &mut self,
        document: &mut Document,
        thread: ThreadHandle,
        leaf: Option<NodeId>,
        category: Category,
    ) -> Option<StackHandle> {
        let Profile { figures, tables, .. } = self.profile;
        let function = |node| figures.samples.frame(node).0.function;
        let mut missing = Vec::new();
        let mut stack = None;
        let mut next = Some((leaf, category));
        while let Some((node, category)) = next {
            stack = self.known.get(&(thread, node, category)).copied();
            if stack.is_some() {
                break;
            }
            missing.push((node, category));
            let caller = node.and_then(|node| figures.samples.frame(node).1);
            next = caller.map(|node| (caller, self.caller_category(tables[function(node)].kind)));
        }
        for (node, category) in missing.into_iter().rev() {
            let label = node.map_or(IDLE, |node| &self.names[function(node)]);
            let info = FrameInfo {
                frame: Frame::Label(document.intern_string(label)),
                category_pair: self.category(category).into(),
                flags: FrameFlags::empty(),
            };
            let frame = document.intern_frame(thread, info);
            let longer = document.intern_stack(thread, stack, frame);
            self.known.insert((thread, node, category), longer);
            stack = Some(longer);
        }
        stack
    }

    /// The viewer greys a call whose frames differ in category, so a caller gets the one that it
    /// would have as a leaf, where that is certain.
    fn caller_category(&self, kind: Kind) -> Category {
        match kind {
            Kind::Native => Category::Host,
            Kind::Helper => Category::Helper,
            _ if self.profile.states.jit.is_zero() => Category::Interpreter,
            _ => Category::Untold,
        }
    }
}
