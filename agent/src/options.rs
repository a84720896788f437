//! The probe options as words: on the command line of `run` and `exec`, and in the variable that
//! takes them into a program.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, value_parser};

use crate::code::BreakSpec;
use crate::expr::Condition;
use crate::model::outcome::VerdictKind;
use crate::plan::{Client, Plan};
use crate::target::WatchTarget;
use crate::{Breakpoint, Error, Result, Show};

/// A [`Plan`], for `#[command(flatten)]`.
#[derive(Debug, Clone)]
pub struct ProbeOptions {
    pub plan: Plan,
}

/// Each row is a field of the plan, its help and its flag; then, if it takes a value, that value's
/// name and parser; then any further calls of [`Arg`]'s builder. A field with no row does not compile.
macro_rules! options {
    ($(
        #[doc = $help:literal]
        $field:ident: $flag:literal $($value:literal => $parser:expr)? $(, $call:ident($with:expr))*;
    )*) => {
        fn arguments() -> Vec<Arg> {
            let plan = Plan::default();
            vec![$(
                Arg::new(stringify!($field))
                    .long($flag)
                    .help($help.trim())
                    .action(plan.$field.action())
                    $(.value_name($value).value_parser($parser))?
                    $(.$call($with))*
            ),*]
        }

        fn plan_of(matches: &ArgMatches) -> Plan {
            Plan {
                $($field: Field::of(matches, stringify!($field)),)*
                is_own_launch: false,
                directory: PathBuf::new(),
            }
        }
    };
}

options! {
    /// Stop at a site's name, s_nop, FILE:LINE, a function, a label or FUNCTION+OFFSET; repeatable
    breaks: "break" "LOC" => value_parser!(BreakSpec);
    /// Stop only where this holds for an active lane, such as 'wg.x == 1 && tid > 70'
    condition: "if" "EXPR" => value_parser!(Condition), allow_hyphen_values(true);
    /// Variables, registers and memory to capture at each stop, such as tid,p->x,locals,bt,exec,s0-s7,lds:f32 or all
    show: "show" "LIST" => value_parser!(Show);
    /// Keep waves stopped for this long at each stop, such as 20ms
    hold: "hold" "TIME" => duration;
    /// Keep this workgroup at its first stop while the others run into the barrier, then read them
    hold_workgroup: "hold-workgroup" "X,Y,Z" => coordinates;
    /// Step the first wave that stops by N instructions
    step: "step" "N" => value_parser!(u32), group("stepping");
    /// Step the first wave that stops by N source lines
    step_lines: "step-lines" "N" => value_parser!(u32), group("stepping");
    /// While stepping, hold all other waves and the creation of new ones
    lock: "lock", requires("stepping");
    /// Stop after a store to a buffer argument or a variable (NAME, NAME+OFFSET, NAME[I], NAME.MEMBER), or ADDRESS[+BYTES]; repeatable
    watch: "watch" "TARGET" => value_parser!(WatchTarget);
    /// Diagnose waves that provably make no progress for this long, and exit 124; 0 is never [default: 10s for run and with --expect, else never]
    hang_after: "hang-after" "TIME" => duration;
    /// At this age, diagnose whatever is running, and exit 124; 0 is never
    timeout: "timeout" "TIME" => duration;
    /// Attach, and stop nothing
    attach_only: "attach-only", conflicts_with_all(
        ["breaks", "condition", "hold", "hold_workgroup", "stepping", "watch", "suspend_every"]
    );
    /// Stop and resume every wave, and let them run for this long in between
    suspend_every: "suspend-every" "TIME" => duration;
    /// How to serve hits and stop and resume waves
    client: "client" "CLIENT" => value_parser!(Client), default_value("batched");
    /// Make a memory fault stop its wave right after the access; slow
    precise_memory: "precise-memory";
    /// Exit 0 on this verdict, and 1 on any other
    expect: "expect" "VERDICT" => value_parser!(VerdictKind);
    /// Print every stop and element and, in a dump, every wave's registers
    all: "all";
    /// Save the waves, registers, LDS and code in one file; %p is the process, %h the host, %n the dump
    capture: "capture" "FILE" => value_parser!(PathBuf);
    /// Add memory to the capture: `args` for all that the kernels' arguments point into, or a TARGET as for --watch; repeatable
    capture_memory: "capture-memory" "TARGET" => value_parser!(WatchTarget), requires("capture");
    /// Save the loaded code objects here, at each dump or else at the end
    save_code_objects: "save-code-objects" "DIR" => value_parser!(PathBuf);
    /// Leave SIGQUIT alone, rather than take a dump on it
    no_sigquit: "no-sigquit";
    /// Log each dbgapi call, with the ioctls under it
    trace: "trace" "FILE" => value_parser!(PathBuf);
}

/// How an option fills a field of this type.
trait Field {
    fn action(&self) -> ArgAction {
        ArgAction::Set
    }
    fn of(matches: &ArgMatches, id: &str) -> Self;
}

impl Field for bool {
    fn action(&self) -> ArgAction {
        ArgAction::SetTrue
    }
    fn of(matches: &ArgMatches, id: &str) -> Self {
        matches.get_flag(id)
    }
}

impl<T: Clone + Send + Sync + 'static> Field for Option<T> {
    fn of(matches: &ArgMatches, id: &str) -> Self {
        matches.get_one(id).cloned()
    }
}

impl<T: Clone + Send + Sync + 'static> Field for Vec<T> {
    fn action(&self) -> ArgAction {
        ArgAction::Append
    }
    fn of(matches: &ArgMatches, id: &str) -> Self {
        matches
            .get_many(id)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }
}

impl Field for Client {
    fn of(matches: &ArgMatches, id: &str) -> Self {
        Option::of(matches, id).unwrap_or_default()
    }
}

impl FromArgMatches for ProbeOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let plan = plan_of(matches);
        Ok(Self { plan })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

impl clap::Args for ProbeOptions {
    fn augment_args(command: Command) -> Command {
        command.next_help_heading("Probe options").args(arguments())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

/// Holds the options as a shell would split them.
pub const OPTIONS_VARIABLE: &str = "WAVEPROBE_OPTIONS";

/// What `exec` and the variable both take.
#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub probe: ProbeOptions,
    /// Stop at every site, as `run` does without --break
    #[arg(long, conflicts_with_all = ["breaks", "attach_only"])]
    pub sites: bool,
    /// Write the probe's text here rather than to standard error; %p is the process, %h the host
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Options {
    /// With nowhere named to stop, an option that says what to do at a stop means every site.
    pub fn breakpoints(&self) -> Vec<Breakpoint> {
        let plan = &self.probe.plan;
        let needs_stops = plan.condition.is_some()
            || plan.hold.is_some()
            || plan.hold_workgroup.is_some()
            || plan.steps().is_some();
        plan.breakpoints(self.sites || (needs_stops && plan.watch.is_empty()))
    }
}

/// A time with its unit, or a bare `0`. At most a year, so that a deadline cannot overflow.
pub fn duration(text: &str) -> Result<Duration> {
    match humantime::parse_duration(text) {
        Ok(time) if time <= Duration::from_secs(365 * 24 * 3600) => Ok(time),
        Ok(_) => Err(Error::input("that is more than a year")),
        Err(error) => Err(Error::input(format!(
            "{error}; write a time like 20ms or 1.5s"
        ))),
    }
}

pub fn coordinates(text: &str) -> Result<[u32; 3]> {
    let numbers: Option<Vec<u32>> = text
        .split(',')
        .map(|number| number.trim().parse().ok())
        .collect();
    match numbers.as_deref() {
        Some(&[x]) => Ok([x, 0, 0]),
        Some(&[x, y]) => Ok([x, y, 0]),
        Some(&[x, y, z]) => Ok([x, y, z]),
        _ => Err(Error::input(
            "a workgroup is X[,Y[,Z]], each counted from 0",
        )),
    }
}
