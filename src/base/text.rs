//! Bytes and counts as text. Whatever a user, a root or a store supplied stays inert on a terminal.
//!
//! The hidden items are the command's wording of counts, sizes and times, and are no part of the interface.

use std::collections::HashMap;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use thousands::Separable;
use unit_prefix::NumberPrefix;

/// Shows bytes as one line: control characters and invalid UTF-8 become escapes.
pub fn escape(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for piece in bytes.as_ref().utf8_chunks() {
        for character in piece.valid().chars() {
            // These switch the direction of the text, and can make one name read as another.
            let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if character.is_control() || reorders {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        for byte in piece.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// As [`escape`], but line feeds and tabs stay what they are.
pub fn escape_lines(bytes: &[u8]) -> String {
    let mut text = String::new();
    for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\t')) {
        match piece {
            [rest @ .., last @ (b'\n' | b'\t')] => {
                text += &escape(rest);
                text.push(char::from(*last));
            }
            _ => text += &escape(piece),
        }
    }
    text
}

/// As [`escape`], for a path.
pub fn escape_path(path: &Path) -> String {
    escape(path.as_os_str().as_bytes())
}

/// One word of a command that is suggested to the user, safe to paste into a shell.
pub fn shell_word(bytes: impl AsRef<[u8]>) -> String {
    let text = escape(bytes);
    match shlex::try_quote(&text) {
        Ok(quoted) => quoted.into_owned(),
        // Only NUL cannot be quoted, and `escape` has left none.
        Err(_) => text,
    }
}

/// "1 file", "2 files".
#[doc(hidden)]
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", number.separate_with_commas(), if number == 1 { "" } else { "s" })
}

/// "1.50 MB".
#[doc(hidden)]
pub fn size(bytes: u64) -> String {
    with_unit(NumberPrefix::decimal(bytes as f64))
}

/// "16.00 MiB", for limits, which are powers of two.
pub(crate) fn binary_size(bytes: u64) -> String {
    with_unit(NumberPrefix::binary(bytes as f64))
}

fn with_unit(bytes: NumberPrefix<f64>) -> String {
    match bytes {
        NumberPrefix::Standalone(number) => format!("{number:.0} B"),
        NumberPrefix::Prefixed(prefix, number) => format!("{number:.2} {prefix}B"),
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    /// Below this Jaro-Winkler similarity, a suggestion is more likely to puzzle than to help.
    const LEAST_LIKENESS: f64 = 0.7;
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > LEAST_LIKENESS)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// "a, b, c and 7 more".
#[doc(hidden)]
pub fn some_of(items: &[impl ToString]) -> String {
    const SHOWN: usize = 8;
    let shown = items.iter().take(SHOWN).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {} more", more.separate_with_commas()),
    }
}

/// Each time on the local clock: to the second, the millisecond or the nanosecond, whichever tells it from the others.
/// So a snapshot's printed time works as its selector.
#[doc(hidden)]
pub fn distinct_times(times: impl IntoIterator<Item = Timestamp>, zone: &TimeZone) -> Vec<String> {
    /// How much is cut from a time with nine decimals to leave seconds, and to leave milliseconds.
    const CUTS: [usize; 2] = [".123456789".len(), "456789".len()];
    let exact: Vec<String> = times.into_iter().map(|time| format!("{:.9}", zone.to_datetime(time))).collect();
    let mut uses: HashMap<&str, usize> = HashMap::new();
    for time in &exact {
        for cut in CUTS {
            *uses.entry(&time[..time.len() - cut]).or_default() += 1;
        }
    }
    let shortest = |time: &String| {
        CUTS.iter().map(|cut| &time[..time.len() - cut]).find(|short| uses[short] == 1).unwrap_or(time).to_owned()
    };
    exact.iter().map(shortest).collect()
}
