//! A count in two words never tears.

use loom::thread;
use modelled::Split;

use crate::shared;

/// Catches a relaxed store or load of the high word.
#[test]
fn a_count_is_read_across_a_carry() {
    for start in [3, 7] {
        loom::model(move || {
            let count = shared(Split::<2>::new());
            (0..start).for_each(|_| count.increment());
            let reader = thread::spawn(|| [count.get(), count.get()]);
            (0..3).for_each(|_| count.increment());
            let [first, second] = reader.join().unwrap();
            assert!(start <= first && first <= second && second <= start + 3, "{first} {second}");
            assert_eq!(count.get(), start + 3);
        });
    }
}
