//! Computes the confidence interval of a pass rate, and the significance of a difference between
//! two runs.

/// The z-score for a two-sided 95% confidence interval.
const Z: f64 = 1.959_964;

/// Returns the 95% Wilson score interval. The sample size is `tasks`, however often each task ran,
/// because the trials of one task are not independent.
pub(crate) fn interval(rate: f64, tasks: usize) -> [f64; 2] {
    let n = tasks as f64;
    let z2 = Z * Z;
    let spread = Z * (rate * (1.0 - rate) / n + z2 / (4.0 * n * n)).sqrt();
    [-spread, spread].map(|it| ((rate + z2 / (2.0 * n) + it) / (1.0 + z2 / n)).clamp(0.0, 1.0))
}

/// Returns the p-value of the two-sided sign test: the probability of a split at least this uneven,
/// if each task were equally likely to get better or worse.
pub(crate) fn sign_test(better: usize, worse: usize) -> f64 {
    let n = better + worse;
    // Work with logarithms, because 2^n overflows an f64 at about a thousand tasks.
    let terms = (0..=better.min(worse)).scan(-(n as f64) * 2_f64.ln(), |next, k| {
        let term = next.exp();
        *next += ((n - k) as f64 / (k + 1) as f64).ln();
        Some(term)
    });
    (2.0 * terms.sum::<f64>()).min(1.0)
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_u32), |(sum, n), it| (sum + it, n + 1));
    (count > 0).then(|| sum / f64::from(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_are_the_textbooks() {
        let rounded = |value: f64| (value * 1e4).round() / 1e4;
        assert_eq!(interval(0.8, 10).map(rounded), [0.4902, 0.9433]);
        assert_eq!(interval(0.0, 5).map(rounded), [0.0, 0.4345]);
        let tests = [(0, 0), (5, 0), (2, 8), (3, 3), (1050, 950)];
        let chances = tests.map(|(better, worse)| rounded(sign_test(better, worse)));
        assert_eq!(chances, [1.0, 0.0625, 0.1094, 1.0, 0.0268]);
    }
}
