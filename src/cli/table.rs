//! Aligned columns.

use console::{Alignment, measure_text_width, pad_str};

/// The lines of a table. A heading that starts with `>` aligns its column to the right,
/// and a column with nothing in it is dropped.
pub(super) fn table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> Vec<String> {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let all = || std::iter::once(&titles).chain(rows);
    let used: Vec<usize> = (0..N).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
    let widths: [usize; N] = std::array::from_fn(|at| all().map(|row| measure_text_width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cell = |&at: &usize| {
            let alignment = if headings[at].starts_with('>') { Alignment::Right } else { Alignment::Left };
            pad_str(&row[at], widths[at], alignment, None).into_owned()
        };
        used.iter().map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    all().map(line).filter(|line| !line.is_empty()).collect()
}
