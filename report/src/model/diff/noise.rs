//! How large a change must be to count. `docs/diff.md` has the method and its reasons.

use distrs::{Normal, StudentsT};

use super::side::{Amount, Series, Side};
use super::{Change, Measure};

/// The chance that spread alone gives a verdict to any row of a table. Each row gets its share of the
/// whole as its share of that chance, which is a weighted Bonferroni correction.
const CHANCE_FOR_TABLE: f64 = 0.05;
/// The least and the most chance that a row gets.
const CHANCE_FOR_ROW: (f64, f64) = (1e-9, 0.01);
/// The least share of the whole that can tell of the machine's speed.
const LEAST_REST: f64 = 0.05;
/// The share by which a row may part from the rest of the program, since a busy machine does not slow
/// all code alike.
const UNEVEN_DRIFT: f64 = 0.1;
/// The share of the whole that can move between neighbouring instructions from one run to the next,
/// with the CPU that the sampler is on.
const SKID: f64 = 0.1;
/// The share that can move likewise between a short function and its caller. Several runs show most of
/// that in their spread, and one run shows none.
const SKID_OF_CALLS: f64 = 0.015;

/// How the runs of a comparison were made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    /// A side has one run, which shows no spread.
    Single,
    /// The runs of one side came after the other's, or their times are not known. Their spread does
    /// not show how the machine's speed drifted between the sides.
    Consecutive,
    /// Old and new runs took turns, so drift is part of their spread.
    Interleaved,
}

impl Design {
    fn of([old, new]: &[Side; 2]) -> Self {
        let fewest = old.runs.len().min(new.runs.len());
        let mut starts: Vec<_> = old.starts.iter().map(|&start| (start, false)).collect();
        starts.extend(new.starts.iter().map(|&start| (start, true)));
        starts.sort_unstable();
        let turns = starts.windows(2).filter(|pair| pair[0].1 != pair[1].1).count();
        match fewest {
            ..2 => Self::Single,
            _ if starts[0].0 != 0 && turns >= fewest.max(3) => Self::Interleaved,
            _ => Self::Consecutive,
        }
    }

    /// The share of a time that is put down to the machine: always, and at most, when the rest of the
    /// program has moved the same way.
    pub fn allowance(self) -> (f64, f64) {
        match self {
            Self::Single => (0.25, 0.6),
            Self::Consecutive => (0.1, 0.25),
            Self::Interleaved => (0.05, 0.05),
        }
    }
}

/// A figure for each run of the old and the new side.
pub(super) type Row = [Series; 2];

/// What is left of `whole` without `part`.
pub(super) fn without(whole: &Row, part: &Row) -> Row {
    let less = |(whole, part): (&Amount, &Amount)| Amount {
        value: (whole.value - part.value).max(0.0),
        variance: (whole.variance - part.variance).max(0.0),
    };
    [0, 1].map(|age| whole[age].iter().zip(&part[age]).map(less).collect())
}

pub(super) struct Noise {
    pub(super) design: Design,
    is_exact: bool,
    runs: [f64; 2],
    /// The time of an independent sample on each side: at least, and as is usual there.
    periods: [f64; 2],
    usual_periods: [f64; 2],
    /// The mean of the whole on each side.
    whole: [f64; 2],
    /// The speed of all but the function that changed most.
    usual_speed: Option<f64>,
}

/// A row, and how many standard errors it must move by.
struct Test<'a> {
    row: &'a Row,
    means: [f64; 2],
    /// For an error that is known, and for one that is estimated from the runs.
    normal: f64,
    student: f64,
}

impl Noise {
    /// `steady` is the whole without the function that changed most.
    pub(super) fn new(sides: &[Side; 2], measure: Measure, steady: &Row) -> Self {
        let noise = Self {
            design: Design::of(sides),
            is_exact: measure == Measure::Counts,
            runs: sides.each_ref().map(|side| side.runs.len() as f64),
            periods: sides.each_ref().map(|side| side.period),
            usual_periods: sides
                .each_ref()
                .map(|side| effective(&side.whole).map_or(0.0, |it| it.1)),
            whole: sides.each_ref().map(|side| mean(&side.whole)),
            usual_speed: None,
        };
        Self { usual_speed: noise.speed(steady), ..noise }
    }

    /// The change in a part of the program, beside the `rest` of it.
    pub(super) fn change(&self, row: &Row, rest: &Row) -> Change {
        let change = self.change_of_whole(row, rest);
        let relative = self.relative_margin(&self.test(row), rest);
        let margin = relative.map_or(change.margin, |it| it.min(change.margin));
        let skid =
            if self.is_exact { 0.0 } else { SKID_OF_CALLS * self.whole[0].max(self.whole[1]) };
        let margin = match self.design {
            Design::Single => margin + (2.0 * skid).min(change.old.max(change.new) / 3.0),
            _ => margin.max(skid.min(change.old.min(change.new))),
        };
        Change { margin, ..change }
    }

    /// The same for an opcode, which can gain as much time again from its neighbours.
    pub(super) fn change_of_opcode(&self, row: &Row, rest: &Row) -> Change {
        let change = self.change(row, rest);
        let [least, most] = [SKID_OF_CALLS, SKID].map(|share| share * self.whole[0]);
        let skid = change.old.min(change.new).clamp(least, most);
        Change { margin: change.margin + if self.is_exact { 0.0 } else { skid }, ..change }
    }

    /// The change in a figure by itself. `rest` only tells whether the machine may have caused it.
    pub(super) fn change_of_whole(&self, row: &Row, rest: &Row) -> Change {
        let test = self.test(row);
        let [old, new] = test.means;
        let margin = if self.runs.contains(&0.0) { old.max(new) } else { self.margin(&test, rest) };
        Change { old, new, margin }
    }

    fn test<'a>(&self, row: &'a Row) -> Test<'a> {
        let means = row.each_ref().map(|series| mean(series));
        let share = (means[0] + means[1]) / (self.whole[0] + self.whole[1]).max(1.0);
        let level =
            1.0 - (CHANCE_FOR_TABLE * share).clamp(CHANCE_FOR_ROW.0, CHANCE_FOR_ROW.1) / 2.0;
        // With equal numbers of runs this is Student's test. Otherwise it errs on the safe side.
        let freedom = 2.0 * (self.runs[0].min(self.runs[1]) - 1.0);
        let normal = Normal::ppf(level, 0.0, 1.0).max(3.0);
        let student = if freedom > 0.0 { StudentsT::ppf(level, freedom) } else { normal };
        Test { row, means, normal, student }
    }

    fn margin(&self, test: &Test<'_>, rest: &Row) -> f64 {
        let &Test { row, means: [old, new], normal, student } = test;
        let variances = row.each_ref().map(|series| variance(series.iter().map(|it| it.value)));
        let spread = match self.design {
            // The single run is taken to vary as the other side's do.
            Design::Single => {
                variances[0].max(variances[1]) * (1.0 / self.runs[0] + 1.0 / self.runs[1])
            }
            _ => variances[0] / self.runs[0] + variances[1] / self.runs[1],
        }
        .sqrt();
        if self.is_exact {
            return student * spread;
        }
        // A row that is nearly the whole leaves nothing to tell of the machine, but its own parts do.
        let speed = self.speed(rest).or(self.usual_speed);
        let drift = speed.map_or(1.0, |it| if new > old { it } else { 1.0 / it }) - 1.0;
        let sampling = normal * self.sampling_variance(row).sqrt();
        let margin = |errors: f64, design: Design| {
            let (least, most) = design.allowance();
            (errors * spread).max(sampling)
                + (least + drift * (1.0 + least)).clamp(least, most) * old.min(new)
        };
        // Student's factor is vast for few runs and a small row, which must not fare worse than one run.
        margin(student, self.design).min(margin(normal, Design::Single))
    }

    /// The margin of a row that is set against the rest of the program in each run. The machine's speed,
    /// which is most of the spread, then cancels out.
    fn relative_margin(&self, test: &Test<'_>, rest: &Row) -> Option<f64> {
        let &Test { row, means: [old, new], normal, student } = test;
        let speed = self.speed(rest).filter(|_| !self.is_exact && self.design != Design::Single)?;
        let [old_variance, new_variance] = [0, 1].map(|age| {
            let ratio = test.means[age] / mean(&rest[age]);
            let residuals =
                row[age].iter().zip(&rest[age]).map(|(it, rest)| it.value - ratio * rest.value);
            variance(residuals) / self.runs[age]
        });
        let spread = (old_variance * speed.powi(2) + new_variance).sqrt();
        let weight = (old + new) / (mean(&rest[0]) + mean(&rest[1]));
        let sampling =
            (self.sampling_variance(row) + weight.powi(2) * self.sampling_variance(rest)).sqrt();
        let least = UNEVEN_DRIFT * old.min(new);
        let apart = (student * spread).max(normal * sampling).max(least);
        // It must part from the rest, and be the one that moved.
        let expected = old * (speed - 1.0) * (new - old).signum();
        Some((expected + apart).max(expected.abs()).max(least))
    }

    /// How many times as long `rest` takes now, if there is enough of it to tell.
    fn speed(&self, rest: &Row) -> Option<f64> {
        let means = rest.each_ref().map(|series| mean(series));
        (0..2).all(|age| means[age] > LEAST_REST * self.whole[age]).then(|| means[1] / means[0])
    }

    /// The variance of a change that comes from sampling alone. Counts of samples are near enough to
    /// Poisson's law. If nothing has changed, all runs sample one time, which they estimate together.
    fn sampling_variance(&self, row: &Row) -> f64 {
        // Each side's samples, and what one adds to that side's mean.
        let [old, new] = [0, 1].map(|age| {
            let (samples, period) = effective(&row[age]).unwrap_or((0.0, self.usual_periods[age]));
            (samples, period.max(self.periods[age]) / self.runs[age])
        });
        (old.0 + new.0) * old.1 * new.1
    }
}

/// The number and the period of equal samples that would be as precise as those of a series.
fn effective(series: &[Amount]) -> Option<(f64, f64)> {
    let mut sum = Amount::default();
    series.iter().for_each(|&it| sum += it);
    let period = sum.variance / sum.value;
    (sum.value > 0.0 && period > 0.0).then(|| (sum.value / period, period))
}

pub(super) fn mean(series: &[Amount]) -> f64 {
    series.iter().map(|it| it.value).sum::<f64>() / series.len().max(1) as f64
}

/// The sample variance, or 0 of fewer than two values.
fn variance(values: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    let count = values.len() as f64;
    let mean = values.clone().sum::<f64>() / count;
    values.map(|it| (it - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0)
}
