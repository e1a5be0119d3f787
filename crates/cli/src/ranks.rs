//! Joining the other processes that `mpirun` or `srun` started.

use inkloom::train::ProcessGroup;

use crate::Outcome;

/// How many processes the launcher started, as Open MPI, MPICH or Slurm's `srun --mpi=pmix` says.
fn world_size() -> Option<usize> {
    let number = |name: &str| std::env::var(name).ok()?.parse().ok();
    // Without PMIx, Slurm's tasks are separate jobs.
    let slurm = || number("PMIX_RANK").and(number("SLURM_STEP_NUM_TASKS").or_else(|| number("SLURM_NTASKS")));
    number("OMPI_COMM_WORLD_SIZE").or_else(|| number("PMI_SIZE")).or_else(slurm)
}

pub fn with_process_group(work: impl FnOnce(ProcessGroup) -> Outcome) -> Outcome {
    match world_size() {
        Some(size @ 2..) => with_world(size, work),
        _ => work(ProcessGroup::default()),
    }
}

#[cfg(not(feature = "mpi"))]
fn with_world(_: usize, _: impl FnOnce(ProcessGroup) -> Outcome) -> Outcome {
    Err(inkloom::Error::Usage("this inkloom has no MPI; build it with --features mpi, or run it alone".into()).into())
}

#[cfg(feature = "mpi")]
use world::with_world;

#[cfg(feature = "mpi")]
mod world {
    use std::sync::Mutex;

    use inkloom::train::{Communicator, ProcessGroup};
    use mpi::Threading;
    use mpi::collective::SystemOperation;
    use mpi::topology::SimpleCommunicator;
    use mpi::traits::{Communicator as _, CommunicatorCollectives};

    use crate::{Failure, Outcome};

    struct World {
        /// The crate's all-reduce does not work in place.
        sent: Mutex<Vec<f32>>,
    }

    static WORLD: World = World { sent: Mutex::new(Vec::new()) };

    impl Communicator for World {
        fn rank(&self) -> usize {
            SimpleCommunicator::world().rank() as usize
        }

        fn size(&self) -> usize {
            SimpleCommunicator::world().size() as usize
        }

        fn all_reduce(&self, values: &mut [f32]) {
            let mut sent = self.sent.lock().expect("no all-reduce has panicked");
            values.clone_into(&mut sent);
            SimpleCommunicator::world().all_reduce_into(&sent[..], values, SystemOperation::sum());
        }

        fn all_gather(&self, value: u64) -> Vec<u64> {
            let mut values = vec![0; self.size()];
            SimpleCommunicator::world().all_gather_into(&value, &mut values[..]);
            values
        }
    }

    pub fn with_world(size: usize, work: impl FnOnce(ProcessGroup) -> Outcome) -> Outcome {
        // Any of the trainer's threads may call, but only one at a time.
        let started = mpi::initialize_with_threading(Threading::Serialized);
        let Some((universe, _)) = started.filter(|&(_, level)| level >= Threading::Serialized) else {
            return Err(inkloom::Error::Usage("this MPI library has no thread support; use another".into()).into());
        };
        if WORLD.size() != size {
            return Err(inkloom::Error::Usage(
                "the ranks cannot find each other; use the mpirun of the MPI that inkloom was built with".into(),
            )
            .into());
        }
        let outcome = work(ProcessGroup::new(&WORLD)).map_err(|failure| match failure {
            Failure::Library(cause) if WORLD.rank() > 0 => Failure::Rank(WORLD.rank(), cause),
            other => other,
        });
        // Closing waits for all ranks, which may be waiting for this one. If it just leaves, `mpirun` ends them.
        if !matches!(outcome, Ok(()) | Err(Failure::Interrupted)) {
            std::mem::forget(universe);
        }
        outcome
    }
}
