//! Spreads work over the machine's cores.

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::thread;

const ITEMS_WORTH_A_THREAD: usize = 16;

/// The results of `work` on consecutive parts of `items`, in order.
pub(crate) fn in_parts<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a [T]) -> R + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let parts = items.chunks(items.len().div_ceil(cores).max(ITEMS_WORTH_A_THREAD));
    thread::scope(|scope| {
        let workers: Vec<_> = parts.map(|part| scope.spawn(|| work(part))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
