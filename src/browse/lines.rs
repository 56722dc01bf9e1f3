//! Some lines of a file, in bounded memory however large the file or its lines are.

use std::io::{self, BufRead, Read};

use crate::manifest::BOM;

/// The rest of a longer line is passed over.
const MAX_LINE: u64 = 1 << 20;

/// No more lines are taken once they have this many bytes.
const MAX_BYTES: usize = 2 << 20;

/// Lines of a file that follow one another.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Lines {
    /// They may be fewer than were asked for, if they are long.
    pub lines: Vec<Line>,
    /// Whether the file goes on after them.
    pub has_more: bool,
}

/// One line, without its line end or a byte-order mark.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line {
    /// It counts from 1.
    pub number: u64,
    /// Up to 1 MiB of it.
    pub bytes: Vec<u8>,
    /// Whether it has more.
    pub is_cut: bool,
}

pub(crate) fn lines(mut file: impl BufRead, first: u64, most: usize) -> io::Result<Lines> {
    let mut found = Lines::default();
    for _ in 1..first {
        if file.skip_until(b'\n')? == 0 {
            return Ok(found);
        }
    }
    let mut total = 0;
    for number in (first.max(1)..).take(most) {
        let mut bytes = Vec::new();
        if total >= MAX_BYTES || file.by_ref().take(MAX_LINE).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        let is_cut = bytes.pop_if(|last| *last == b'\n').is_none() && file.skip_until(b'\n')? > 1;
        bytes.pop_if(|last| *last == b'\r');
        if number == 1 && bytes.starts_with(BOM.as_bytes()) {
            bytes.drain(..BOM.len());
        }
        total += bytes.len();
        found.lines.push(Line { number, bytes, is_cut });
    }
    found.has_more = !file.fill_buf()?.is_empty();
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(file: &[u8], first: u64, most: usize) -> (Vec<String>, bool) {
        let found = lines(file, first, most).unwrap();
        let text = |line: &Line| format!("{} {}", line.number, String::from_utf8_lossy(&line.bytes));
        (found.lines.iter().map(text).collect(), found.has_more)
    }

    #[test]
    fn lines_are_the_same_however_they_end() {
        for file in ["a\n\nc\n", "\u{feff}a\r\n\r\nc"] {
            assert_eq!(texts(file.as_bytes(), 1, 2), (vec!["1 a".into(), "2 ".into()], true));
            assert_eq!(texts(file.as_bytes(), 3, 2), (vec!["3 c".into()], false));
            assert_eq!(texts(file.as_bytes(), u64::MAX, 2), (vec![], false));
        }
    }

    #[test]
    fn long_lines_are_cut_and_end_the_page_early() {
        let file = format!("{}\n", "x".repeat(MAX_LINE as usize + 1)).repeat(3);
        let found = lines(file.as_bytes(), 1, 10).unwrap();
        assert_eq!((found.lines.len(), found.lines[1].is_cut, found.has_more), (2, true, true));
    }
}
