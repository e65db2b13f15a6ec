//! The call tree's nodes as the viewer's stacks, whose innermost frame has the state's category.

use fxprof_processed_profile::{
    CategoryColor, CategoryHandle, Frame, FrameFlags, FrameInfo, Profile as Document, StackHandle,
    ThreadHandle,
};
use opscope_format::State;
use rustc_hash::FxHashMap;

use crate::Profile;
use crate::model::tables::Kind;
use crate::model::time::{Activity, Moment, NodeId};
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
    pub(super) fn of(moment: &Moment) -> Self {
        let Some(state) = moment.state else { return Self::Idle };
        match Self::from(Activity::of(state, moment.status)) {
            Self::Untold if state == State::Jit => Self::Jit,
            Self::Untold => Self::Interpreter,
            other => other,
        }
    }
}

impl From<Activity> for Category {
    fn from(activity: Activity) -> Self {
        match activity {
            Activity::Code => Self::Untold,
            Activity::Helper => Self::Helper,
            Activity::Host => Self::Host,
            Activity::Waiting => Self::Waiting,
            Activity::Preempted => Self::Preempted,
        }
    }
}

pub(super) struct Stacks<'a> {
    profile: &'a Profile,
    labels: Names,
    categories: [CategoryHandle; 8],
    known: FxHashMap<(ThreadHandle, Option<NodeId>, Category), StackHandle>,
}

impl<'a> Stacks<'a> {
    pub(super) fn new(profile: &'a Profile, document: &mut Document) -> Self {
        let categories = CATEGORIES.map(|(name, color)| document.add_category(name, color));
        Self { profile, labels: Names::new(&profile.tables), categories, known: <_>::default() }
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
        let Profile { tree, tables, .. } = self.profile;
        let mut missing = Vec::new();
        let mut stack = None;
        let mut next = Some((leaf, category));
        while let Some((node, category)) = next {
            stack = self.known.get(&(thread, node, category)).copied();
            if stack.is_some() {
                break;
            }
            missing.push((node, category));
            let caller = node.and_then(|node| tree[node].parent);
            next =
                caller.map(|node| (caller, self.caller_category(tables[tree[node].function].kind)));
        }
        for (node, category) in missing.into_iter().rev() {
            let label = node.map_or(IDLE, |node| &self.labels[tree[node].function]);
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
