//! The hunks of a patch as two columns.

/// A line of one side, with its number.
pub type NumberedLine = (u64, String);

/// A row of a side-by-side diff. Its text is escaped as the patch's is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffRow {
    /// `None` beside a line that was added.
    pub old: Option<NumberedLine>,
    /// `None` beside a line that was removed.
    pub new: Option<NumberedLine>,
    /// Whether both sides have the line as it is.
    pub is_context: bool,
}

/// The rows of each hunk of a patch. An added line stands beside the removed one that it follows.
pub(crate) fn side_by_side(patch: &str) -> Vec<Vec<DiffRow>> {
    let mut hunks: Vec<Vec<DiffRow>> = Vec::new();
    let mut old_number = 0;
    let mut new_number = 0;
    // The first row of the hunk whose removed line may still get an added one beside it.
    let mut unpaired = 0;
    for line in patch.lines() {
        if line.starts_with("@@") {
            old_number = first_number(line, '-');
            new_number = first_number(line, '+');
            unpaired = 0;
            hunks.push(Vec::new());
            continue;
        }
        let (Some(rows), Some((mark, text))) = (hunks.last_mut(), line.split_at_checked(1)) else { continue };
        let old = Some((old_number, text.to_owned()));
        let new = Some((new_number, text.to_owned()));
        match mark {
            " " => {
                rows.push(DiffRow { old, new, is_context: true });
                unpaired = rows.len();
                old_number += 1;
                new_number += 1;
            }
            "-" => {
                rows.push(DiffRow { old, new: None, is_context: false });
                old_number += 1;
            }
            "+" => {
                match rows.get_mut(unpaired) {
                    Some(row) => row.new = new,
                    None => rows.push(DiffRow { old: None, new, is_context: false }),
                }
                unpaired += 1;
                new_number += 1;
            }
            _ => {}
        }
    }
    hunks
}

/// The number after `sign` in a header such as `@@ -3,7 +3,8 @@`.
fn first_number(header: &str, sign: char) -> u64 {
    let after = header.split_once(sign).map_or("", |(_, after)| after);
    after.split([',', ' ']).next().and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_lines_stand_beside_the_removed_ones_and_keep_their_numbers() {
        let hunks =
            side_by_side("@@ -3,3 +4,4 @@\n a\n-b\n+B\n+C\n d\n@@ -20 +21,0 @@\n-@@\n\\ No newline at end of file\n");
        let side = |line: &Option<NumberedLine>| line.as_ref().map_or("_".to_owned(), |(n, text)| format!("{n}{text}"));
        let rows: Vec<String> =
            hunks.concat().iter().map(|row| format!("{} {}", side(&row.old), side(&row.new))).collect();
        assert_eq!(rows, ["3a 4a", "4b 5B", "_ 6C", "5d 7d", "20@@ _"]);
    }
}
