//! The `snapkeep` command. It is a crate of its own, so it can use only what the library makes public.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
