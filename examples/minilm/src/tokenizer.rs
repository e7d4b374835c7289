//! BERT's uncased WordPiece. The crate `tokenizers` does the same, but would treble the example's build.

use plugdock::{Code, Files, Result, Uri};
use std::collections::HashMap;
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

/// Where sentence-transformers cuts a text off for this model.
const MAX_TOKENS: usize = 256;
/// A longer word is unknown.
const MAX_WORD: usize = 100;

/// Turns text into the numbers of its tokens.
pub struct Tokenizer {
    pieces: HashMap<String, i64>,
    start: i64,
    end: i64,
    unknown: i64,
}

impl Tokenizer {
    /// Reads a vocabulary with one piece to a line.
    pub fn load(files: &Files, uri: &Uri) -> Result<Self> {
        let invalid =
            |reason: &str| Code::InvalidArgument.because(format!("the vocabulary {uri} {reason}"));
        let text = String::from_utf8(files.read(uri)?).map_err(|_| invalid("is not UTF-8"))?;
        let pieces: HashMap<_, _> = text
            .trim_start_matches('\u{feff}')
            .lines()
            .map(|line| line.trim_end().to_owned())
            .zip(0..)
            .collect();
        let special = |piece: &str| {
            pieces.get(piece).copied().ok_or_else(|| invalid(&format!("lacks {piece}")))
        };
        Ok(Self {
            start: special("[CLS]")?,
            end: special("[SEP]")?,
            unknown: special("[UNK]")?,
            pieces,
        })
    }

    /// At most 256 tokens, with the two that mark the start and the end.
    pub fn encode(&self, text: &str) -> Vec<i64> {
        let mut spaced = String::new();
        for letter in text.nfd().filter(|letter| !is_dropped(*letter)).flat_map(char::to_lowercase)
        {
            if stands_alone(letter) {
                spaced.extend([' ', letter, ' '])
            } else {
                spaced.push(letter)
            }
        }
        let tokens = spaced
            .split_whitespace()
            .flat_map(|word| self.split(word).unwrap_or_else(|| vec![self.unknown]));
        [self.start].into_iter().chain(tokens.take(MAX_TOKENS - 2)).chain([self.end]).collect()
    }

    /// Takes the longest known piece from the front, again and again.
    fn split(&self, mut word: &str) -> Option<Vec<i64>> {
        word.chars().nth(MAX_WORD).is_none().then_some(())?;
        let mut tokens = Vec::new();
        while !word.is_empty() {
            let mark = if tokens.is_empty() { "" } else { "##" };
            let mut ends = (1..=word.len()).rev().filter(|end| word.is_char_boundary(*end));
            let (end, token) = ends.find_map(|end| {
                Some((end, *self.pieces.get(&format!("{mark}{}", &word[..end]))?))
            })?;
            tokens.push(token);
            word = &word[end..];
        }
        Some(tokens)
    }
}

/// Accents, and control characters other than the usual white space.
fn is_dropped(letter: char) -> bool {
    let is_control = letter.general_category_group() == GeneralCategoryGroup::Other
        && !matches!(letter, '\t' | '\n' | '\r');
    is_control
        || letter == char::REPLACEMENT_CHARACTER
        || letter.general_category() == GeneralCategory::NonspacingMark
}

/// Punctuation, and Chinese characters.
fn stands_alone(letter: char) -> bool {
    letter.is_ascii_punctuation()
        || letter.general_category_group() == GeneralCategoryGroup::Punctuation
        || matches!(u32::from(letter), 0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2ceaf | 0x2f800..=0x2fa1f)
}
