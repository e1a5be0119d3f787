//! Working through a long text on all threads, with only a few megabytes of results in hand at a time.

use inkloom_kernels::Cpu;

const GROUP_BYTES: usize = 1 << 18;
const GROUPS_PER_THREAD: usize = 8;

/// Calls `work` on groups of consecutive items, and `merge` on its results in their order.
pub(crate) fn in_groups<T: Sync, R: Send>(
    cpu: &Cpu,
    mut items: impl Iterator<Item = T>,
    bytes_of: impl Fn(&T) -> usize,
    work: impl Fn(&[T]) -> R + Send + Sync,
    mut merge: impl FnMut(R),
) {
    let mut groups = std::iter::from_fn(|| {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while bytes < GROUP_BYTES
            && let Some(item) = items.next()
        {
            bytes += bytes_of(&item) + 1;
            group.push(item);
        }
        (!group.is_empty()).then_some(group)
    });
    loop {
        let round: Vec<_> = groups.by_ref().take(GROUPS_PER_THREAD * cpu.threads()).collect();
        if round.is_empty() {
            return;
        }
        cpu.map(&round, |group| work(group)).into_iter().for_each(&mut merge);
    }
}

/// How often each number occurs in the items.
pub(crate) fn histogram<T: Sync, Numbers: Iterator<Item = usize>>(
    cpu: &Cpu,
    items: impl Iterator<Item = T>,
    bytes_of: impl Fn(&T) -> usize,
    numbers_of: impl Fn(&T) -> Numbers + Send + Sync,
) -> Vec<u64> {
    let count = |group: &[T]| {
        let mut counts = Vec::<u32>::new();
        group.iter().flat_map(&numbers_of).for_each(|number| {
            if number >= counts.len() {
                counts.resize(number + 1, 0);
            }
            counts[number] += 1;
        });
        counts
    };
    let mut totals = Vec::new();
    in_groups(cpu, items, bytes_of, count, |counts| {
        totals.resize(totals.len().max(counts.len()), 0);
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += u64::from(count));
    });
    totals
}

#[cfg(test)]
mod tests {
    use inkloom_kernels::Isa;

    use super::*;

    #[test]
    fn many_rounds_keep_every_item_in_order() {
        let (cpu, mut merged) = (Cpu::new(Isa::best(), false).with_threads(3).unwrap(), Vec::new());
        in_groups(&cpu, 0..1000, |_| GROUP_BYTES / 7, <[usize]>::to_vec, |group| merged.extend(group));
        assert!(merged.into_iter().eq(0..1000));
        assert_eq!(histogram(&cpu, 0..1000, |_| GROUP_BYTES / 7, |&item| 0..item % 4), [750, 500, 250]);
    }
}
