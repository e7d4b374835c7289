//! How large each part of an upload is.

/// Azure's limit for a block, which is below that of the others for a part.
const LARGEST: u64 = 4000 << 20;
/// S3 and Google take 10,000 parts, and the length of a stream is not known.
const DOUBLE_EVERY: usize = 1000;

pub(crate) const fn part_size(first: u64, index: usize) -> u64 {
    let doublings = if index / DOUBLE_EVERY < 16 { index / DOUBLE_EVERY } else { 16 };
    if first << doublings < LARGEST { first << doublings } else { LARGEST }
}

// Even from the smallest first part, 10,000 of them hold more than 4 TiB.
const _: () = {
    let (mut total, mut index) = (0, 0);
    while index < 10_000 {
        (total, index) = (total + part_size(5 << 20, index), index + 1);
    }
    assert!(total > 4 << 40);
};
