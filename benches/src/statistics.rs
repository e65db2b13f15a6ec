//! Estimates with 95% confidence intervals that an odd slow run does not move.
//!
//! Each group of values gives its 20% trimmed mean, with Yuen's standard error from the winsorised
//! variance. Groups are averaged with equal weight, at Welch's degrees of freedom.

/// A figure and its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// `None` if one value in a group is all there is to go by.
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    /// The mean of the groups' trimmed means, or `None` without any value.
    pub fn of_groups(groups: impl IntoIterator<Item = Vec<f64>>) -> Option<Self> {
        let groups = groups.into_iter().filter(|group| !group.is_empty());
        let groups: Vec<_> = groups.map(Trimmed::new).collect();
        let value = mean(groups.iter().map(|group| group.mean))?;
        let interval = groups.iter().all(|group| group.freedom > 0.0).then(|| {
            let variance: f64 = groups.iter().map(|group| group.variance).sum();
            let spread: f64 = groups.iter().map(|it| it.variance.powi(2) / it.freedom).sum();
            let freedom = if spread > 0.0 { variance.powi(2) / spread } else { 1.0 };
            let reach = student(freedom) * variance.sqrt() / groups.len() as f64;
            (value - reach, value + reach)
        });
        Some(Self { value, interval })
    }

    /// The trimmed mean of `values`.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        Self::of_groups([values.into_iter().collect()])
    }

    /// A figure that has no interval.
    pub fn point(value: f64) -> Self {
        Self { value, interval: None }
    }

    /// The estimate of a rising function of the figure.
    pub fn map(self, rising: impl Fn(f64) -> f64) -> Self {
        let interval = self.interval.map(|(low, high)| (rising(low), rising(high)));
        Self { value: rising(self.value), interval }
    }

    /// The estimate of the figure's distance from zero.
    pub fn magnitude(self) -> Self {
        let fold = |(low, high): (f64, f64)| (low.max(-high).max(0.0), high.max(-low));
        Self { value: self.value.abs(), interval: self.interval.map(fold) }
    }

    /// Such as `1.02x (1.01 to 1.03)`.
    pub fn show(self, decimals: usize, unit: &str) -> String {
        let value = format!("{:.decimals$}{unit}", self.value);
        match self.interval {
            Some((low, high)) => format!("{value} ({low:.decimals$} to {high:.decimals$})"),
            None => value,
        }
    }
}

/// The plain mean, or `None` of nothing.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, n), it| (sum + it, n + 1.0));
    (count > 0.0).then(|| sum / count)
}

struct Trimmed {
    mean: f64,
    /// The square of the mean's standard error.
    variance: f64,
    freedom: f64,
}

impl Trimmed {
    fn new(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let cut = values.len() / 5;
        let kept = &values[cut..values.len() - cut];
        let count = kept.len() as f64;
        let winsorised = || values.iter().map(|it| it.clamp(kept[0], kept[kept.len() - 1]));
        let centre = winsorised().sum::<f64>() / values.len() as f64;
        let squares: f64 = winsorised().map(|it| (it - centre).powi(2)).sum();
        Self {
            mean: kept.iter().sum::<f64>() / count,
            variance: squares / (count * (count - 1.0)),
            freedom: count - 1.0,
        }
    }
}

/// The 97.5th percentile of Student's distribution. Few degrees of freedom are rounded down.
fn student(freedom: f64) -> f64 {
    const FEW: [f64; 9] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];
    let whole = (freedom + 1e-9) as usize;
    let series = || 1.96 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3);
    FEW.get(whole.saturating_sub(1)).copied().unwrap_or_else(series)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near(found: f64, expected: f64) {
        assert!((found - expected).abs() < 0.002, "{found} is not {expected}");
    }

    #[test]
    fn percentiles_match_the_published_tables() {
        for (freedom, expected) in [(2.0, 4.303), (10.0, 2.228), (30.0, 2.042), (120.0, 1.980)] {
            assert_near(student(freedom), expected);
        }
    }

    #[test]
    fn few_values_give_the_textbook_interval() {
        let estimate = Estimate::of([1.0, 2.0, 3.0, 4.0]).unwrap();
        let (low, high) = estimate.interval.unwrap();
        assert_near(estimate.value, 2.5);
        assert_near(low, 0.446);
        assert_near(high, 4.554);
    }

    #[test]
    fn an_outlier_moves_neither_the_figure_nor_its_interval() {
        let with = |last| Estimate::of([1.0, 2.0, 3.0, 4.0, last]);
        assert_eq!(with(5.0), with(500.0));
        assert_near(with(500.0).unwrap().value, 3.0);
    }

    #[test]
    fn groups_weigh_the_same_whatever_their_size() {
        let estimate = Estimate::of_groups([vec![1.0; 20], vec![], vec![3.0; 2]]);
        assert_eq!(estimate, Some(Estimate { value: 2.0, interval: Some((2.0, 2.0)) }));
    }

    #[test]
    fn one_round_has_no_interval_and_none_has_no_figure() {
        assert_eq!(Estimate::of_groups([vec![1.0], vec![2.0]]), Some(Estimate::point(1.5)));
        assert_eq!(Estimate::of([]), None);
    }

    #[test]
    fn a_magnitude_reaches_zero_only_if_its_interval_does() {
        let of = |value, low, high| Estimate { value, interval: Some((low, high)) };
        assert_eq!(of(-2.0, -3.0, -1.0).magnitude(), of(2.0, 1.0, 3.0));
        assert_eq!(of(-1.0, -3.0, 1.0).magnitude(), of(1.0, 0.0, 3.0));
    }

    #[test]
    fn intervals_hold_the_truth_about_nineteen_times_in_twenty() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = || {
            let bell = (0..12).map(|_| random.f64() - 0.5).sum::<f64>();
            if random.f64() < 0.05 { bell * 20.0 } else { bell }
        };
        for (groups, rounds) in [(1, 5), (1, 30), (17, 5), (17, 15)] {
            let holds = |_: &u32| {
                let groups = (0..groups).map(|_| (0..rounds).map(|_| noise()).collect());
                let (low, high) = Estimate::of_groups(groups).unwrap().interval.unwrap();
                low <= 0.0 && 0.0 <= high
            };
            let share = (0..1000).filter(holds).count() as f64 / 1000.0;
            assert!((0.92..0.98).contains(&share), "{share} for {groups} by {rounds}");
        }
    }
}
