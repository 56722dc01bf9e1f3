//! Lists that are sorted.

/// Two sorted lists as one.
pub(crate) fn merge_sorted<T>(
    first: impl Iterator<Item = T>,
    second: impl Iterator<Item = T>,
    is_before: impl Fn(&T, &T) -> bool,
) -> impl Iterator<Item = T> {
    let mut first = first.peekable();
    let mut second = second.peekable();
    std::iter::from_fn(move || match (first.peek(), second.peek()) {
        (Some(one), Some(other)) if is_before(other, one) => second.next(),
        (Some(_), _) => first.next(),
        (None, _) => second.next(),
    })
}
