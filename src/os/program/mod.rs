//! Running other programs. Nothing else in the crate starts a process, and no wait for one is without a timeout.

mod builder;
mod child;
mod command_line;
mod pipes;
mod printed;
mod terminal;
#[cfg(test)]
mod tests;
mod wait;

pub(crate) use builder::Program;
pub(crate) use child::ChildProcess;
pub(crate) use command_line::split_command_line;
pub(crate) use printed::one_line;
