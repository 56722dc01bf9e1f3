//! Aligned columns.

/// Measuring text in general is most of the work of a long table, and nearly every cell is plain.
fn width(cell: &str) -> usize {
    if cell.bytes().all(|byte| matches!(byte, b' '..=b'~')) { cell.len() } else { console::measure_text_width(cell) }
}

/// The spaces between two columns.
const GUTTER: usize = 2;

/// The lines of a table; none if it has no rows. A heading that starts with `>` aligns its column to the right,
/// and a column with nothing in it is dropped.
pub(crate) fn table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> Vec<String> {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let all = || std::iter::once(&titles).chain(rows);
    let used: Vec<usize> = (0..N).filter(|at| rows.iter().any(|row| !row[*at].is_empty())).collect();
    let widths: [usize; N] = std::array::from_fn(|at| all().map(|row| width(&row[at])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let mut line = String::new();
        for &at in &used {
            let padding = widths[at] - width(&row[at]);
            let before = if headings[at].starts_with('>') { padding } else { 0 };
            line.extend(std::iter::repeat_n(' ', before));
            line.push_str(&row[at]);
            line.extend(std::iter::repeat_n(' ', padding - before + GUTTER));
        }
        line.truncate(line.trim_end().len());
        line
    };
    all().map(line).filter(|line| !line.is_empty()).collect()
}
