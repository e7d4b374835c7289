//! One segment of a glob pattern.
//!
//! Not `globset`: its `?` and `[..]` match one byte rather than one character, and its patterns must
//! be UTF-8, which names need not be.

use crate::{Code, Result};

#[derive(PartialEq)]
pub(super) enum Segment {
    Literal(Vec<u8>),
    Wild(Vec<Token>),
    /// `**`: any number of directories.
    Recursive,
}

#[derive(PartialEq)]
pub(super) enum Token {
    Unit(u32),
    AnyOne,
    AnyMany,
    Set { negated: bool, ranges: Vec<(u32, u32)> },
}

/// Characters where the bytes are UTF-8; elsewhere single bytes, numbered above every character.
fn units(bytes: &[u8]) -> Vec<u32> {
    let chunks = bytes.utf8_chunks().flat_map(|chunk| {
        let stray = chunk.invalid().iter().map(|byte| 0x11_0000 + u32::from(*byte));
        chunk.valid().chars().map(u32::from).chain(stray)
    });
    chunks.collect()
}

pub(super) fn has_wildcard(text: &[u8]) -> bool {
    text.iter().any(|byte| b"*?[".contains(byte))
}

impl Segment {
    pub(super) fn parse(text: &[u8]) -> Result<Self> {
        if text == b"**" {
            return Ok(Self::Recursive);
        }
        if !has_wildcard(text) {
            return Ok(Self::Literal(text.to_vec()));
        }
        let (units, mut tokens) = (units(text), Vec::new());
        let mut rest = &units[..];
        while let [unit, after @ ..] = rest {
            rest = after;
            tokens.push(match char::from_u32(*unit) {
                Some('*') => Token::AnyMany,
                Some('?') => Token::AnyOne,
                Some('[') => parse_set(&mut rest)?,
                _ => Token::Unit(*unit),
            });
        }
        Ok(Self::Wild(tokens))
    }

    pub(super) fn matches(&self, name: &[u8]) -> bool {
        match self {
            Self::Literal(text) => text == name,
            Self::Wild(tokens) => matches(tokens, &units(name)),
            Self::Recursive => true,
        }
    }
}

/// Takes what follows a `[`, up to its `]`. A `]` that comes first is a member.
fn parse_set(rest: &mut &[u32]) -> Result<Token> {
    const DASH: u32 = b'-' as u32;
    let negated = rest.first().is_some_and(|unit| [b'!', b'^'].map(u32::from).contains(unit));
    let inside = &rest[usize::from(negated)..];
    let Some(end) = inside.iter().skip(1).position(|unit| *unit == u32::from(b']')) else {
        return Err(Code::InvalidArgument
            .because("a `[` in the pattern is never closed; `[[]` matches that character"));
    };
    let (mut members, mut ranges) = (&inside[..=end], Vec::new());
    *rest = &inside[end + 2..];
    loop {
        let range;
        (range, members) = match members {
            [low, DASH, high, ..] if low > high => {
                return Err(
                    Code::InvalidArgument.because("a range in the pattern ends before it starts")
                );
            }
            [low, DASH, high, others @ ..] => ((*low, *high), others),
            [only, others @ ..] => ((*only, *only), others),
            [] => return Ok(Token::Set { negated, ranges }),
        };
        ranges.push(range);
    }
}

/// Only the latest `*` is ever retried, so the time is at most the product of the two lengths.
fn matches(tokens: &[Token], name: &[u32]) -> bool {
    let (mut token, mut unit, mut retry) = (0, 0, None);
    while unit < name.len() {
        let fits = match tokens.get(token) {
            Some(Token::AnyMany) => {
                token += 1;
                retry = Some((token, unit));
                continue;
            }
            Some(Token::AnyOne) => true,
            Some(Token::Unit(wanted)) => *wanted == name[unit],
            Some(Token::Set { negated, ranges }) => {
                ranges.iter().any(|(low, high)| (*low..=*high).contains(&name[unit])) != *negated
            }
            None => false,
        };
        (token, unit) = match (fits, &mut retry) {
            (true, _) => (token + 1, unit + 1),
            (false, Some((after_star, start))) => {
                *start += 1;
                (*after_star, *start)
            }
            (false, None) => return false,
        };
    }
    tokens[token..].iter().all(|token| *token == Token::AnyMany)
}
