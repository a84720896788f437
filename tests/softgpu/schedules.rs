//! A seed varies the schedule, and repeats it.

use std::collections::BTreeSet;

use crate::run;

/// What eight waves made of 500 unguarded increments each, and the order in which they drew four
/// tickets each. `before` runs first.
fn race(gpu: &str, before: &[&str]) -> (u32, String) {
    let printed = run(gpu, "runtime", &[before, &["race"]].concat())
        .succeeds()
        .stdout;
    let after = |label| {
        printed
            .lines()
            .find_map(|line| line.strip_prefix(label))
            .unwrap()
    };
    let (count, order) = (after("count ").parse().unwrap(), after("order "));
    assert!((2..=8 * 500).contains(&count), "{printed}");
    assert!(
        ('0'..'8').all(|wave| order.matches(wave).count() == 4),
        "{printed}"
    );
    (count, order.to_owned())
}

#[test]
fn a_race_ends_differently_for_each_seed_and_alike_for_one() {
    let outcomes = [1, 2, 3, 4].map(|seed| race(&format!("gfx90a,seed={seed}"), &[]));
    let (counts, orders): (BTreeSet<_>, BTreeSet<_>) = outcomes.iter().cloned().unzip();
    assert_eq!(orders.len(), 4, "{outcomes:?}");
    assert!(counts.len() > 1, "{outcomes:?}");
    assert_eq!(race("gfx90a,seed=3", &[]), outcomes[2]);
    assert_eq!(race("gfx90a,seed=4", &["graphs"]), outcomes[3]);
}

#[test]
fn without_a_seed_waves_run_in_order() {
    let in_order: String = ('0'..'8').flat_map(|wave| [wave; 4]).collect();
    assert_eq!(race("gfx942", &[]).1, in_order);
}
