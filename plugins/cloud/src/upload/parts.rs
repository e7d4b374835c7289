//! How large each part of an upload is.
//!
//! A store takes 10,000 parts, and R2 wants all but the last to be equal. So a known size is cut into equal parts, and
//! a stream's parts grow only once it has used most of them.

/// Azure's limit for a block, which is below that of the others for a part.
const LARGEST: u64 = 4000 << 20;
/// Google's resumable upload wants a multiple of this.
const GRAIN: u64 = 256 << 10;
pub(crate) const EQUAL_PARTS: usize = 7000;
const DOUBLE_EVERY: usize = 150;

/// `expected` is how many bytes will probably be written.
pub(crate) const fn first_size(least: u64, expected: u64) -> u64 {
    let needed = expected.div_ceil(EQUAL_PARTS as u64);
    (if needed > least { needed } else { least }).next_multiple_of(GRAIN)
}

pub(crate) const fn part_size(first: u64, index: usize) -> u64 {
    let doublings = (index + DOUBLE_EVERY).saturating_sub(EQUAL_PARTS) / DOUBLE_EVERY;
    let size = first.saturating_mul(1 << if doublings < 16 { doublings } else { 16 });
    if size < LARGEST { size } else { LARGEST }
}

// Even from the smallest first part, 10,000 of them hold more than 5 TiB.
const _: () = {
    let (mut total, mut index) = (0, 0);
    while index < 10_000 {
        (total, index) = (total + part_size(5 << 20, index), index + 1);
    }
    assert!(total > 5 << 40);
};
