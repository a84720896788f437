use serde_json::{Value, json};

use crate::common::Finished;
use crate::support::{Scratch, fixture, fixture_path, offline};

/// Compares two results whose only series have these samples.
fn compare(a: &[f64], b: &[f64], options: &[&str]) -> Finished {
    let scratch = Scratch::new();
    let [a, b] = [("a", a), ("b", b)].map(|(name, samples)| {
        let mut result = fixture("suspend");
        let series = result["series"].as_array_mut().unwrap();
        series.retain(|it| it["metric"] == "cycle");
        series.truncate(1);
        series[0]["samples"] = json!(samples);
        scratch.write(name, result.to_string())
    });
    offline(&[&["compare", &a, &b, "--json", "-"], options].concat())
}

/// Ten samples from `first` on, `step` apart.
fn spread(first: f64, step: f64) -> Vec<f64> {
    (0..10).map(|n| first + f64::from(n) * step).collect()
}

#[test]
fn only_a_significant_rise_over_the_threshold_fails() {
    let mut outliers = spread(1000.0, 1.0);
    outliers[8..].fill(1e6);
    for (a, b, verdict) in [
        (spread(1000.0, 1.0), spread(1200.0, 1.0), "worse"),
        (spread(1200.0, 1.0), spread(1000.0, 1.0), "better"),
        // Certain, but small.
        (spread(1000.0, 1.0), spread(1080.0, 1.0), "same"),
        // A fifth more in the median, but lost in the noise.
        (spread(100.0, 200.0), spread(300.0, 200.0), "same"),
        (spread(1000.0, 1.0), outliers, "same"),
        (vec![1.0; 3], vec![3.0; 3], "worse"),
        (vec![0.0; 5], vec![0.0; 5], "same"),
        (vec![0.0; 5], vec![1.0; 5], "worse"),
    ] {
        let judged = compare(&a, &b, &["--fail-over", "10%"]).exits((verdict == "worse").into());
        assert_eq!(
            judged.json()["changes"][0]["verdict"],
            verdict,
            "{a:?} {b:?}"
        );
    }
}

#[test]
fn a_change_has_its_size_and_its_p_value() {
    let result = compare(&spread(991.0, 2.0), &spread(1491.0, 2.0), &[])
        .succeeds()
        .json();
    let change = &result["changes"][0];
    assert_eq!(
        [&change["before"], &change["after"], &change["change"]],
        [1000.0, 1500.0, 0.5]
    );
    // There are 184,756 ways to choose 10 of 20.
    assert!((change["p_value"].as_f64().unwrap() * 184_756.0 - 1.0).abs() < 1e-9);
    compare(
        &spread(991.0, 2.0),
        &spread(1491.0, 2.0),
        &["--fail-over", "60%"],
    )
    .succeeds();
}

#[test]
fn a_comparison_that_could_not_fail_is_refused() {
    compare(&[1.0, 1.0], &[9.0, 9.0], &["--fail-over", "10%"])
        .exits(2)
        .says("too few samples");
    compare(&[1.0], &[1.0], &["--metric", "cylce"])
        .exits(2)
        .says("no metric `cylce`");
    compare(&[1.0], &[1.0], &["--fail-over", "0.1"])
        .exits(2)
        .says("such as 10%");

    let (scratch, suspend) = (Scratch::new(), fixture_path("suspend"));
    offline(&["compare", &suspend, &fixture_path("barrier")])
        .exits(2)
        .says("`measure suspend` with `measure barrier`");
    let mut other = fixture("suspend");
    for series in other["series"].as_array_mut().unwrap() {
        series["params"]["vgprs"] = Value::from(64);
    }
    offline(&[
        "compare",
        &suspend,
        &scratch.write("other", other.to_string()),
    ])
    .exits(2)
    .says("no series in common");
    let sites = scratch.write("sites", r#"{"schema":1,"file":"a.hip","code_objects":[]}"#);
    offline(&["compare", &suspend, &sites])
        .exits(2)
        .says("a result of `sites`");
}
