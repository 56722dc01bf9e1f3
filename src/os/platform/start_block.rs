//! The block in which macOS gives a process's arguments and environment. It is apart so that every system tests it.
//!
//! It has the number of arguments, the program's path, NULs as padding, and then each argument and each variable with
//! a NUL. A program that sets its title writes over the arguments, and fills the rest of their room with NULs.

pub(super) struct StartBlock<'a> {
    /// The first argument, without any directory.
    pub title: &'a [u8],
    pub environment: &'a [u8],
}

impl<'a> StartBlock<'a> {
    pub fn read(block: &'a [u8]) -> Option<Self> {
        let (count, rest) = block.split_first_chunk()?;
        let path_end = rest.iter().position(|byte| *byte == 0)?;
        let padding = rest[path_end..].iter().position(|byte| *byte != 0)?;
        let mut rest = &rest[path_end + padding..];
        let title = rest.split(|byte| *byte == 0).next()?.rsplit(|byte| *byte == b'/').next()?;
        for _ in 0..i32::from_ne_bytes(*count) {
            rest = &rest[rest.iter().position(|byte| *byte == 0)? + 1..];
        }
        Some(Self { title, environment: rest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(arguments: i32, rest: &str) -> Vec<u8> {
        [&arguments.to_ne_bytes(), rest.as_bytes()].concat()
    }

    #[test]
    fn an_argument_does_not_pass_for_a_variable() {
        let bytes = block(3, "/opt/claude/2.1.0\0\0\0/bin/claude\0\0HOME=/wrong\0HOME=/Users/me\0");
        let read = StartBlock::read(&bytes).unwrap();
        assert_eq!((read.title, read.environment), (&b"claude"[..], &b"HOME=/Users/me\0"[..]));
    }

    #[test]
    fn a_program_that_has_set_its_title_keeps_its_environment() {
        let bytes = block(2, "/bin/node\0pi\0\0\0\0HOME=/Users/me\0");
        let read = StartBlock::read(&bytes).unwrap();
        assert_eq!((read.title, read.environment), (&b"pi"[..], &b"\0\0HOME=/Users/me\0"[..]));
    }

    #[test]
    fn a_block_that_is_cut_short_is_not_read() {
        let bytes = block(2, "/bin/sh\0sh\0-c\0");
        for length in 0..bytes.len() {
            assert!(StartBlock::read(&bytes[..length]).is_none(), "{length}");
        }
    }
}
