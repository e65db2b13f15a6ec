//! What all processes of a run share: its encoder, its segment, and its numbers.

use opscope_format::record::{self, Text};
use opscope_format::{AnswerPacker, SamplePacker};

use super::labels::SegmentLabels;
use crate::describing::Transcript;
use crate::options::Plan;

/// A segment ends once it has lasted so many nanoseconds and has so many bytes. The second keeps a
/// server at rest from writing little but repeated definitions.
const SEGMENT_LENGTH: u64 = 60_000_000_000;
const SEGMENT_BYTES: u64 = 128 << 10;
/// It also ends once it has so many stacks and label sets, which bounds the writer's memory.
const SEGMENT_STACKS: usize = 1 << 18;

pub(super) struct Run {
    pub(super) plan: Plan,
    pub(super) out: Transcript,
    pub(super) segment: u32,
    /// When the segment began, and how many of its bytes have been taken.
    segment_began: u64,
    segment_bytes: u64,
    pub(super) labels: SegmentLabels,
    /// The last numbers that a VM and a space got.
    pub(super) last_vm: u32,
    last_space: u32,
    /// How many ticks and walks wait for the next flush.
    pub(super) unflushed: usize,
    /// Whether the recording has been given up, as the process that it shares is short of memory.
    pub(super) out_of_memory: bool,
    /// One batch is packed at a time, so all VMs share these.
    pub(super) packers: Box<(SamplePacker, AnswerPacker)>,
    pub(super) packed: Vec<u8>,
}

impl Run {
    pub(super) fn new(plan: Plan) -> Self {
        let (out, (packers, packed)) = (Transcript::new(plan.options.source), Default::default());
        let mut run = Self {
            plan,
            out,
            segment: 0,
            segment_began: 0,
            segment_bytes: 0,
            labels: SegmentLabels::default(),
            last_vm: 0,
            last_space: 0,
            unflushed: 0,
            out_of_memory: false,
            packers,
            packed,
        };
        run.out.texts.keep = run.plan.options.keep;
        run.begin(0);
        run
    }

    /// The packets that have been closed.
    pub(super) fn take_packets(&mut self) -> Vec<u8> {
        let packets = self.out.encoder.take();
        self.segment_bytes = self.segment_bytes.wrapping_add(packets.len() as u64);
        packets
    }

    pub(super) fn segment_is_over(&self, now: u64) -> bool {
        let age = now.saturating_sub(self.segment_began);
        let bytes = self.segment_bytes.wrapping_add(self.out.encoder.pending() as u64);
        let fills_its_share = |keep| bytes >= keep / if age >= 1_000_000_000 { 8 } else { 5 };
        age >= SEGMENT_LENGTH && bytes >= SEGMENT_BYTES
            || self.out.encoder.stacks() + self.labels.len() >= SEGMENT_STACKS
            || self.plan.options.keep.is_some_and(fills_its_share)
            || self.out.texts.wants_new_segment()
    }

    pub(super) fn next_segment(&mut self, time: u64) {
        // The packets that wait are the last segment's.
        (self.segment_began, self.segment_bytes) =
            (time, (self.out.encoder.pending() as u64).wrapping_neg());
        self.segment = self.segment.wrapping_add(1);
        self.labels = SegmentLabels::default();
        self.begin(time);
    }

    fn begin(&mut self, time: u64) {
        let Plan { hz, unix_time, process, ref program, .. } = self.plan;
        self.out.start_segment(record::Segment { number: self.segment, time, hz });
        let (repeat, waiting) =
            (self.segment != 0, cfg!(target_os = "linux") && self.plan.is_timed());
        let program = Text::limited(program.as_encoded_bytes());
        self.out.encoder.put(record::Begin {
            repeat,
            time,
            hz,
            waiting,
            unix_time,
            process,
            program,
        });
        if let Some(bytes) = self.plan.options.keep {
            self.out.encoder.put(record::Bounded { bytes });
        }
    }

    /// Tells how many ticks have come by hand, if a reader needs that to know their rate.
    pub(super) fn put_rounds(&mut self, time: u64, rounds: u64) {
        if self.plan.options.by_hand && self.plan.options.hz.is_none() && rounds != 0 {
            self.out.encoder.put(record::Rounds { time, rounds });
        }
    }

    pub(super) fn new_vm(&mut self) -> u32 {
        self.last_vm = self.last_vm.wrapping_add(1);
        self.last_vm
    }

    pub(super) fn new_space(&mut self) -> u32 {
        self.last_space = self.last_space.wrapping_add(1);
        self.last_space
    }
}
