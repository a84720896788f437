//! Doing to a program what a debugger does.

use serde_json::Value as Json;

use crate::support::*;

fn suspends(result: &Json) -> u64 {
    assert_eq!(result["verdict"]["kind"], "completed");
    result["driver"]["suspends"].as_u64().unwrap()
}

fn run(options: &str) -> Json {
    let words = format!("run grid-sync --gpu soft:gfx90a --json - {options}");
    Scratch::new().run(&words).succeeds().json()
}

/// dbgapi itself suspends the queues when code is loaded, so the driver's count does not tell.
#[test]
fn attaching_alone_stops_nothing() {
    let scratch = Scratch::new();
    let options = format!("{SMALL} --attach-only --trace trace");
    let commands = [
        scratch.exec(&options, &hangs(), "whole"),
        scratch.command("run grid-sync --gpu soft --attach-only --trace trace"),
    ];
    for mut command in commands {
        crate::common::finish(&mut command).succeeds();
        let trace = std::fs::read_to_string(scratch.path("trace")).unwrap();
        assert!(trace.contains("amd_dbgapi_process_attach") && !trace.contains("amd_dbgapi_wave_"));
    }
    exec("--attach-only --break before", &hangs(), "whole").exits(2);
}

#[test]
fn barriers_survive_constant_suspension() {
    for options in ["gfx90a", "gfx90a,gws=keep --client naive", "gfx942"] {
        let scratch = Scratch::new();
        let options = format!("--gpu soft:{options} --suspend-every 1ms --trace trace --json -");
        let (running, _) = start_waiting(&mut scratch.exec(&options, &hangs(), "gated"));
        // The twelve waves cannot get past the barrier yet.
        crate::common::wait_until("they have been stopped five times", || {
            let trace = std::fs::read_to_string(scratch.path("trace")).unwrap();
            trace.matches("amd_dbgapi_wave_resume").count() >= 2 * 5 * 12
        });
        scratch.open_gate();
        let finished = running.finish(crate::common::DEADLINE).succeeds();
        assert!(suspends(&finished.says("ok gated").json()) >= 5);
    }
}

#[test]
fn a_naive_client_suspends_for_each_wave() {
    let waves = 8 * 4;
    let cost = |client| {
        let result = run(&format!(
            "--grid 8 --block 256 --no-hold-workgroup --client {client}"
        ));
        assert_eq!(list(&result["stops"]).len() as u64, 2 * waves);
        suspends(&result)
    };
    let (batched, naive) = (cost("batched"), cost("naive"));
    assert!(
        naive >= 2 * waves && batched < naive,
        "{batched} and {naive}"
    );
}
