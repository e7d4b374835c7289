//! What to tell someone who has misspelt a name.

/// A clause that offers the nearest of the `known` names, or else lists them as the `plural`.
pub(crate) fn suggest<'a>(
    given: &str,
    plural: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let mut known: Vec<&str> = known.into_iter().collect();
    known.sort_unstable();
    known.dedup();
    match nearest(given, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => format!("there are no {plural}"),
        None => format!("the {plural} are {}", known.join(", ")),
    }
}

pub(crate) fn nearest<'a>(
    given: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const LONGEST_WORTH_COMPARING: usize = 256;
    let candidates = known.into_iter().filter(|_| given.len() <= LONGEST_WORTH_COMPARING);
    let distance = |name: &str| {
        if name.eq_ignore_ascii_case(given) { 0 } else { strsim::osa_distance(given, name) }
    };
    let (distance, name) = candidates.map(|name| (distance(name), name)).min()?;
    (distance <= (name.len() / 3).max(1)).then_some(name)
}
