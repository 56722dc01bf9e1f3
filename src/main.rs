//! The `snapkeep` command. It is a crate of its own, so it can use only what the library makes public.

mod cli;

/// musl's own allocator has one lock for all threads. This one takes its place for zstd and SQLite too.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
