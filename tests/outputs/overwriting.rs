//! An output over an input, or over another output, is refused before anything is written.

use std::fs;
use std::os::unix::fs::symlink;

use crate::Desk;
use crate::common::finish;

/// Every name in the desk, with each file's checksum.
fn inventory(desk: &Desk) -> String {
    let list = "find . | sort; find . -type f -exec cksum {} + | sort";
    finish(&mut desk.command(list)).succeeds().stdout
}

#[track_caller]
fn assert_refused(desk: &Desk, commands: &[&str], reason: &str) {
    let before = inventory(desk);
    for words in commands {
        desk.run(words).exits(2).says(reason);
        assert_eq!(inventory(desk), before, "{words}");
    }
}

#[test]
fn no_output_destroys_an_input() {
    let desk = Desk::new();
    symlink("run.json", desk.path("soft")).unwrap();
    symlink(".", desk.path("here")).unwrap();
    fs::hard_link(desk.path("run.json"), desk.path("hard")).unwrap();
    fs::copy("/bin/true", desk.path("app")).unwrap();
    fs::write(desk.path("0-memory.co"), "code").unwrap();
    fs::write(desk.path("outer.hip"), "#include \"late.hip\"").unwrap();
    let commands = [
        "run late.hip --json late.hip",
        "--json late.hip run late.hip",
        "run late.hip --trace ./late.hip",
        "run late.hip --capture tmp/../late.hip",
        "run late.hip --seeds 2 --json here/late.hip",
        "run late.hip --arg 'u8[]=@run.json' --json run.json",
        "run 0-memory.co --save-code-objects .",
        "run grid-sync --dbgapi app --json app",
        "sites late.hip --json late.hip",
        // The second time, the compiler's cache answers.
        "sites outer.hip --json late.hip",
        "sites outer.hip --json ./late.hip",
        "show capture.wpc --html capture.wpc",
        "show run.json --json soft",
        "show soft --json run.json",
        "show run.json --html hard",
        "show - --html run.json <run.json",
        "show measure.json --csv measure.json",
        "show measure.json --perfetto measure.json",
        "show measure.json --svg measure.json",
        "show check.json --junit check.json",
        "compare run.json capture.wpc --json run.json",
        "compare run.json capture.wpc --json capture.wpc",
        "check --baseline app --sum app",
        "check --known run.json --trace run.json",
        "exec --output app -- ./app",
        "exec --json late.hip -- cat late.hip",
        "setup --from run.json --json run.json",
    ];
    assert_refused(&desk, &commands, "would overwrite the input");
    let on_path = "PATH=$PWD:$PATH \"$W\" exec --trace app -- app";
    finish(&mut desk.command(on_path))
        .exits(2)
        .says("would overwrite the input");
}

#[test]
fn two_outputs_do_not_share_a_name() {
    let desk = Desk::new();
    symlink("new", desk.path("dangling")).unwrap();
    fs::hard_link(desk.path("check.json"), desk.path("hard")).unwrap();
    let commands = [
        "run grid-sync --json new --capture ./new",
        "run grid-sync --trace dangling --json new",
        "run grid-sync --save-code-objects new --json new",
        "show run.json --json check.json --html hard",
        "show measure.json --svg plots --html plots/../new --csv new",
        "show measure.json --svg tmp --html tmp/cycle.svg",
        "measure suspend --csv new --html new",
        "check --junit new --sum new",
        "exec --output log-%p --trace log-%p -- true",
        "audit new --json new",
        "setup --export new --json new",
    ];
    fs::create_dir(desk.path("plots")).unwrap();
    assert_refused(&desk, &commands, "would write the same file");
}

#[test]
fn what_destroys_nothing_is_allowed() {
    let desk = Desk::new();
    fs::write(desk.path("divergence"), "an earlier result").unwrap();
    for words in [
        "show run.json --json /dev/null --html /dev/null",
        "show run.json --json /dev/stdout --html /dev/stdout",
        "show measure.json --svg . --html page.html",
        "show capture.wpc --extract . --json check.json",
        "compare run.json run.json --json new",
        "run divergence --json divergence",
    ] {
        desk.run(words).succeeds();
    }
}
