//! Whether a pretrained model fits in this machine.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::layers::{Tensor, Tensors};
use crate::model::TransformerConfig;

/// Refuses a model with this many weights in its products, if they would not fit even at 8 bits each, with their scales.
pub(crate) fn check_to_generate(weights: usize) -> Result<(), String> {
    check(weights.saturating_add(weights / 4))
}

/// The same for fine-tuning it, `rows` tokens at a time.
pub(crate) fn check_to_tune(
    config: &TransformerConfig,
    tensors: &Tensors,
    rows: usize,
    is_narrow: bool,
) -> Result<(), String> {
    // A frozen weight is packed for both passes. A trained one also has a gradient, two moments and two snapshots.
    let frozen: usize = tensors.frozen().iter().map(Tensor::size).sum();
    let weights = frozen * if is_narrow { 2 } else { 8 } + tensors.parameters() * 28;
    check(weights + rows * config.layers * (24 * config.hidden + 8 * config.inner))
}

/// The complaint is a clause about the model.
fn check(bytes: usize) -> Result<(), String> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    let total = system.cgroup_limits().map_or(system.total_memory(), |container| container.total_memory);
    // Reserving touches no page, and finds a limit on this one process.
    if (total == 0 || bytes as u64 <= total) && Vec::<u8>::new().try_reserve_exact(bytes).is_ok() {
        return Ok(());
    }
    Err(format!("it needs {:.1} GB of memory, more than there is here; take a smaller model", bytes as f64 / 1e9))
}
