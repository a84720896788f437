//! The `waveprobe` command.

fn main() -> std::process::ExitCode {
    waveprobe::cli::main()
}
