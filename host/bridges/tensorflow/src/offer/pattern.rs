//! From TensorFlow's patterns to ours. Theirs have `\` to escape and no `**`, and an unclosed `[` is itself.

pub(super) fn ours(mut theirs: &[u8]) -> Vec<u8> {
    let (mut pattern, mut is_after_star) = (Vec::new(), false);
    loop {
        let was_after_star = std::mem::take(&mut is_after_star);
        theirs = match theirs {
            [] => return pattern,
            [b'*', rest @ ..] => {
                pattern.extend((!was_after_star).then_some(b'*'));
                is_after_star = true;
                rest
            }
            [b'\\', byte, rest @ ..] => literal(*byte, &mut pattern, rest),
            [b'[', rest @ ..] => {
                set(rest, &mut pattern).unwrap_or_else(|| literal(b'[', &mut pattern, rest))
            }
            [byte, rest @ ..] => {
                pattern.push(*byte);
                rest
            }
        };
    }
}

fn literal<'a>(byte: u8, pattern: &mut Vec<u8>, rest: &'a [u8]) -> &'a [u8] {
    if b"*?[".contains(&byte) {
        pattern.extend([b'[', byte, b']'])
    } else {
        pattern.push(byte)
    }
    rest
}

/// Takes what follows a `[`. Ours say by their place that `]`, `-`, `^` and `!` are only members.
fn set<'a>(inside: &'a [u8], pattern: &mut Vec<u8>) -> Option<&'a [u8]> {
    let (negation, mut rest) = inside.split_at(usize::from(matches!(inside, [b'^' | b'!', ..])));
    let (mut first, mut middle, mut last) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        let is_empty = first.is_empty() && middle.is_empty() && last.is_empty();
        rest = match rest {
            [] | [b'/', ..] => return None,
            [b']', after @ ..] if !is_empty => break rest = after,
            [b'\\', b']', after @ ..] | [b']', after @ ..] => (first = vec![b']'], after).1,
            [b'\\', byte @ (b'-' | b'^' | b'!'), after @ ..] => (last.push(*byte), after).1,
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (middle.push(*byte), after).1,
        };
    }
    last.extend(middle.pop_if(|byte| *byte == b'-'));
    last.sort_unstable_by_key(|byte| *byte == b'-');
    last.dedup();
    match [first, middle, last].concat().as_mut_slice() {
        // With nothing to go first, they would negate.
        [only @ (b'^' | b'!')] if negation.is_empty() => pattern.push(*only),
        members => {
            if let [b'^' | b'!', .., b'-'] = members {
                members.rotate_right(1);
            }
            pattern.extend([b"[", negation, members, b"]"].concat());
        }
    }
    Some(rest)
}
