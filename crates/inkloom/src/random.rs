//! Randomness as a function of a seed and a place, so that no generator has to be saved or shared.

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Keeps the uses of one seed independent.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Weights,
    Order,
    Dropout,
    Disguise,
    Following,
    Sample,
    Label,
    Counting,
}

pub(crate) fn hash(seed: u64, purpose: Purpose, place: u64) -> u64 {
    xxh3_64_with_seed(bytemuck::bytes_of(&[(purpose as u64).to_le(), place.to_le()]), seed)
}

pub(crate) fn stream(seed: u64, purpose: Purpose, place: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(hash(seed, purpose, place))
}

/// Element `index` of the order in which `epoch` visits `0..len`, which is never stored: a Feistel network over the
/// next power of four, applied until it lands in range.
pub(crate) fn shuffled(seed: u64, epoch: u64, len: usize, index: usize) -> usize {
    let key = hash(seed, Purpose::Order, epoch);
    let half_bits = len.next_power_of_two().ilog2().div_ceil(2).max(2);
    let mask = (1 << half_bits) - 1;
    let mut value = index as u64;
    loop {
        let (mut left, mut right) = (value >> half_bits, value & mask);
        for round in 0..4 {
            (left, right) = (right, left ^ hash(key, Purpose::Order, right << 2 | round) & mask);
        }
        value = left << half_bits | right;
        if value < len as u64 {
            return value as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_epoch_is_another_permutation() {
        for len in [1, 2, 17, 64, 1000] {
            let order = |epoch| (0..len).map(|index| shuffled(7, epoch, len, index)).collect::<Vec<_>>();
            let mut sorted = order(0);
            sorted.sort_unstable();
            assert_eq!(sorted, (0..len).collect::<Vec<_>>());
            assert!(len < 17 || order(0) != order(1));
        }
    }
}
