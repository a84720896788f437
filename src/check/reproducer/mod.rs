//! Turns a case's failure into a HIP program that needs nothing of waveprobe.
//!
//! The program repeats what the case did up to its first finding, without the queries whose answers
//! it has no use for. It ends at the first step that goes otherwise than in the failing run.

mod statements;

use serde::{Deserialize, Serialize};

use self::statements::{Step, Writer};
use super::case::Test;
use super::context::KERNELS;
use super::diary::{self, Deed};
use crate::dbgapi::transcript;
use crate::model::environment::Environment;
use crate::model::suite::Finding;

/// A program, or why there can be none.
pub(crate) type Reproducer = Result<Program, String>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) file: String,
    /// A command, for the folder that holds the file.
    pub(crate) build: String,
    pub(crate) text: String,
}

/// The program for `finding`, which was made at `found_ns`.
pub(super) fn write(
    test: &Test,
    environment: &Environment,
    finding: &Finding,
    found_ns: u64,
) -> Reproducer {
    let deeds = diary::deeds().clone();
    let calls =
        transcript::read(|calls, under_way| Vec::from_iter(calls.iter().chain(under_way).cloned()));
    let deeds = deeds.iter().map(|(time, deed)| (*time, Step::Deed(deed)));
    let mut steps = Vec::from_iter(
        calls
            .iter()
            .map(|call| (call.start_ns, Step::Call(call)))
            .chain(deeds),
    );
    steps.retain(|(time, _)| *time <= found_ns);
    steps.sort_by_key(|(time, _)| *time);
    let steps = Vec::from_iter(steps.into_iter().map(|(_, step)| step));
    if test.case.gpus > 1 {
        return Err("it needs several GPUs".into());
    }
    let body = Writer::body(&steps, &finding.observed)?;

    let name = test.name.replace('/', "-");
    let (file, arch) = (
        format!("{name}.hip"),
        environment.gpu.arch.split('+').next().unwrap_or_default(),
    );
    let build = format!(
        "hipcc -std=c++17 -O{}{} --offload-arch={arch} {file} -lrocm-dbgapi -o {name}",
        test.form.level(),
        String::from_iter(test.form.feature().map(|it| format!(" {}", it.option())))
    );
    let Finding {
        what,
        expected,
        observed,
        ..
    } = finding;
    let summary = [
        format!("{}: {}.", test.name, test.about()),
        format!("With {environment}: {what}"),
        format!("  expected: {expected}"),
        format!("  observed: {observed}"),
    ];
    // A comment ends with its line, unless that ends with a backslash.
    let comment = |line: &String| {
        format!(
            "// {}\n",
            line.replace(['\n', '\r'], " ")
                .trim_end_matches(['\\', ' '])
        )
    };
    let injects = steps
        .iter()
        .any(|step| matches!(step, Step::Deed(Deed::Inject { .. })));
    let variables = test
        .case
        .env
        .iter()
        .map(|(name, value)| format!("  setenv(\"{name}\", \"{value}\", 1);\n"));
    let text = format!(
        "{}//\n// Build:  {build}\n// It exits with 1, or crashes, if it shows the failure, and with 0 if not.\n\
         {}\n{}{}int main() {{\n  setvbuf(stdout, nullptr, _IONBF, 0);\n{}{body}  end(1, {});\n}}\n",
        String::from_iter(summary.iter().map(comment)),
        include_str!("prelude.h"),
        if injects {
            concat!(include_str!("ioctl.h"), "\n")
        } else {
            ""
        },
        kernels(&steps),
        String::from_iter(variables),
        statements::c_string(
            format!("Shown: {what}: expected {expected}, observed {observed}").as_bytes()
        ),
    );
    Ok(Program { file, build, text })
}

/// The paragraphs of the kernels' source that `steps` launch, after those that all kernels share.
fn kernels(steps: &[Step]) -> String {
    let launched = Vec::from_iter(steps.iter().filter_map(|step| match step {
        Step::Deed(Deed::Launch { kernel, .. }) => {
            Some([format!("KERNEL {kernel}("), format!("RAISES({kernel},")])
        }
        _ => None,
    }));
    let is_kernel =
        |paragraph: &&str| paragraph.contains("\nKERNEL ") || paragraph.starts_with("KERNEL ");
    let is_launched = |paragraph: &&str| launched.iter().flatten().any(|it| paragraph.contains(it));
    // The first paragraph describes the file.
    let paragraphs = || KERNELS.split("\n\n").skip(1);
    let shared = paragraphs().take_while(|it| !is_kernel(it) && !launched.is_empty());
    let wanted = shared.chain(paragraphs().filter(is_launched));
    wanted
        .map(|paragraph| format!("{}\n\n", paragraph.trim_end()))
        .collect()
}
