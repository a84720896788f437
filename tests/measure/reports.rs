//! Everything that `show` makes of a stored result.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Scratch, all, fixture, numbers, offline};

/// Writes every report of `result`, and returns the terminal's.
fn show(result: &Value, scratch: &Scratch) -> String {
    let saved = scratch.write("in.json", result.to_string());
    let mut args = vec!["show".into(), saved, "--all".into()];
    for kind in ["csv", "svg", "trace", "html", "json"] {
        args.extend([format!("--{kind}"), scratch.path(kind)]);
    }
    offline(&args.iter().map(String::as_str).collect::<Vec<_>>())
        .succeeds()
        .stdout
}

fn plots(scratch: &Scratch) -> Vec<(String, String)> {
    let files = fs::read_dir(scratch.path("svg"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let mut plots: Vec<_> = files
        .map(|it| {
            (
                it.file_stem().unwrap().to_str().unwrap().into(),
                scratch.read(&it),
            )
        })
        .collect();
    plots.sort();
    plots
}

#[test]
fn the_csv_and_the_trace_hold_what_the_json_holds() {
    for name in ["suspend", "barrier"] {
        let (result, scratch) = (fixture(name), Scratch::new());
        show(&result, &scratch);
        assert_eq!(
            serde_json::from_str::<Value>(&scratch.read("json")).unwrap(),
            result
        );

        let csv = scratch.read("csv");
        let rows: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
        let series = result["series"].as_array().unwrap();
        assert_eq!(rows.len(), 1 + series.len());
        for (row, series) in rows[1..].iter().zip(series) {
            let cell = |name| row[rows[0].iter().position(|&it| it == name).unwrap()];
            assert_eq!(
                [cell("gpu"), cell("metric")],
                ["software", series["metric"].as_str().unwrap()]
            );
            assert_eq!(cell("waves"), series["params"]["waves"].to_string());
            let samples = cell("samples").trim_matches(['[', ']']).split(' ');
            let samples: Vec<f64> = samples.map(|it| it.parse().unwrap()).collect();
            assert_eq!(samples, numbers(&series["samples"]));
        }

        let trace: Value = serde_json::from_str(&scratch.read("trace")).unwrap();
        let events = || {
            trace["traceEvents"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["pid"] == 1)
        };
        let threads: Vec<_> = events().filter(|it| it["name"] == "thread_name").collect();
        let tracks = result["timelines"][0]["tracks"].as_array().unwrap();
        assert_eq!(threads.len(), tracks.len());
        for (thread, track) in threads.iter().zip(tracks) {
            assert_eq!(thread["args"]["name"], track["name"]);
            let slices = events().filter(|it| it["ph"] == "X" && it["tid"] == thread["tid"]);
            let starts: Vec<_> = slices
                .map(|it| (it["ts"].as_f64().unwrap() * 1e3).round())
                .collect();
            let spans = track["spans"].as_array().unwrap().iter();
            assert_eq!(
                starts,
                spans
                    .map(|it| it["start_ns"].as_f64().unwrap())
                    .collect::<Vec<_>>()
            );
        }
    }
}

#[test]
fn the_page_has_every_plot_and_loads_nothing() {
    let scratch = Scratch::new();
    let text = show(&fixture("barrier"), &scratch);
    assert!(
        text.contains("mechanism: GWS")
            && text.contains("still holds the barrier, as under gws=replay")
    );
    let (page, plots) = (scratch.read("html"), plots(&scratch));
    let names: Vec<_> = plots.iter().map(|it| it.0.as_str()).collect();
    assert_eq!(
        names,
        [
            "completion",
            "delay-before",
            "distribution",
            "pass",
            "release-before",
            "timeline-1"
        ]
    );
    for (name, svg) in &plots {
        assert!(svg.contains("software GPU"), "{name}");
        assert!(page.contains(svg.split_once('\n').unwrap().1), "{name}");
    }
    for reference in ["http", "src=", "url(", "<script"] {
        assert!(
            !page.replace("http-equiv", "").contains(reference),
            "{reference}"
        );
    }
}

#[test]
fn the_growth_of_discovery_is_its_slope() {
    let mut result = fixture("suspend");
    for series in result["series"].as_array_mut().unwrap() {
        let waves = series["params"]["waves"].as_f64().unwrap();
        match series["metric"].as_str().unwrap() {
            "first_discovery" => series["median"] = json!(7.0 * waves * waves + 500.0 * waves),
            "discovery" => series["median"] = json!(500.0 * waves),
            _ => {}
        }
    }
    let text = show(&result, &Scratch::new());
    assert!(
        text.contains("grows as waves^1.0, and") && text.contains("(448 ns at 8) as waves^2.0")
    );
}

#[test]
fn a_result_from_hardware_has_no_caveat() {
    let stored = fixture("suspend")
        .to_string()
        .replace("\"software\"", "\"hardware\"");
    let (result, scratch): (Value, _) = (serde_json::from_str(&stored).unwrap(), Scratch::new());
    let text = show(&result, &scratch);
    assert!(
        !text.contains("software") && !scratch.read("html").contains("come from the software GPU")
    );
    let rows = text
        .lines()
        .skip_while(|it| !it.starts_with("Stop, read "))
        .skip(2);
    let rows = rows.take_while(|it| it.trim_start().starts_with("hardware"));
    assert_eq!(rows.count(), all(&result, "cycle", &json!({})).len());
}

#[test]
fn text_in_a_result_stays_text() {
    const HOSTILE: &str = "=<b a=\"1\">&\u{1b}[2J";
    let (mut result, scratch) = (fixture("barrier"), Scratch::new());
    for pointer in [
        "/environment/gpu/arch",
        "/machine/gpu",
        "/timelines/0/title",
        "/timelines/0/tracks/3/name",
        "/observations/0/observed",
        "/barrier/halted_arrival/location",
        "/series/0/params/how",
    ] {
        *result.pointer_mut(pointer).unwrap() = HOSTILE.into();
    }
    let text = show(&result, &scratch);
    assert!(text.contains("&\\u{1b}[2J") && !text.contains('\u{1b}'));
    for markup in plots(&scratch)
        .into_iter()
        .map(|it| it.1)
        .chain([scratch.read("html")])
    {
        assert!(markup.contains("=&lt;b a=&quot;1&quot;&gt;&amp;"));
        assert!(!markup.contains("<b a") && !markup.contains('\u{1b}'));
    }
    assert!(scratch.read("csv").contains(",\"'=<b a=\"\"1\"\">&"));
}

#[test]
fn absurd_figures_and_empty_results_are_drawn_too() {
    for figure in [0.0, -1e308, 1e308, 5e-324] {
        let (mut result, scratch) = (fixture("suspend"), Scratch::new());
        for series in result["series"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .step_by(2)
        {
            (series["median"], series["samples"][0]) = (json!(figure), json!(figure));
        }
        result["timelines"][0]["tracks"][0]["spans"][0]["start_ns"] = u64::MAX.into();
        show(&result, &scratch);
        assert!(
            plots(&scratch).iter().all(|it| !it.1.contains("NaN")),
            "{figure}"
        );
    }
    let (mut result, scratch) = (fixture("barrier"), Scratch::new());
    (result["series"], result["timelines"]) = (json!([]), json!([]));
    show(&result, &scratch);
    assert_eq!(plots(&scratch), []);
}
