//! How joins and windows share the memory limit with DataFusion's sorts and aggregates.
//!
//! Those take whatever is free, and spill when they are refused more. A hash table, once built,
//! can't give anything back. So all joins together hold at most half of the limit, and each step
//! has a small [`allowance`] that it may take however full the pool is.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{Array, ArrayRef, RecordBatch},
        datatypes::DataType,
    },
    error::Result,
    execution::{
        TaskContext,
        memory_pool::{
            GreedyMemoryPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
            UnboundedMemoryPool,
        },
        runtime_env::RuntimeEnv,
    },
};

/// The bytes that a step may count on, in each of its partitions.
pub(super) fn allowance(context: &TaskContext) -> usize {
    limit(&**context.memory_pool()) / 8 / context.session_config().target_partitions()
}

fn limit(pool: &dyn MemoryPool) -> usize {
    match pool.memory_limit() {
        MemoryLimit::Finite(bytes) => bytes,
        MemoryLimit::Infinite | MemoryLimit::Unknown => usize::MAX,
    }
}

/// The bytes of a batch's own rows. A slice isn't charged for the rest of its buffers.
pub(super) fn size(batch: &RecordBatch) -> usize {
    let size = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8View | DataType::BinaryView => None,
        _ => column.to_data().get_slice_memory_size().ok(),
    };
    batch.columns().iter().map(|it| size(it).unwrap_or_else(|| it.get_buffer_memory_size())).sum()
}

/// A context for a node whose memory we have reserved already.
pub(super) fn uncounted(context: &TaskContext) -> Arc<TaskContext> {
    let memory_pool = Arc::new(UnboundedMemoryPool::default());
    let runtime = RuntimeEnv { memory_pool, ..RuntimeEnv::clone(&context.runtime_env()) };
    Arc::new(TaskContext::new(
        context.task_id(),
        context.session_id(),
        context.session_config().clone(),
        Default::default(),
        Default::default(),
        Default::default(),
        Default::default(),
        Arc::new(runtime),
    ))
}

/// The half of the limit that joins may hold.
#[derive(Debug, Clone)]
pub(super) struct JoinMemory(Arc<dyn MemoryPool>);

impl JoinMemory {
    pub fn within(pool: &dyn MemoryPool) -> Self {
        Self(Arc::new(GreedyMemoryPool::new(limit(pool) / 2)))
    }

    pub fn hold(&self, context: &TaskContext) -> Hold {
        // A plan may have dozens of joins at work, and none should spill a handful of rows.
        Hold::new("Join", &[&self.0, context.memory_pool()], allowance(context) / 16)
    }
}

/// Memory that is reserved until this is dropped.
#[derive(Debug)]
pub(super) struct Hold {
    reservations: Vec<MemoryReservation>,
    /// Up to this many bytes are never refused.
    granted: usize,
}

impl Hold {
    fn new(name: &str, pools: &[&Arc<dyn MemoryPool>], granted: usize) -> Self {
        let reservations = pools.iter().map(|pool| MemoryConsumer::new(name).register(pool));
        Self { reservations: reservations.collect(), granted }
    }

    /// Nothing yet, for a window. However low the limit, it may have a few batches.
    pub fn for_window(context: &TaskContext) -> Self {
        Self::new("Window", &[context.memory_pool()], allowance(context).max(4 << 20))
    }

    /// Nothing yet, for a step that keeps to its allowance.
    pub fn within_allowance(name: &str, context: &TaskContext) -> Self {
        Self::new(name, &[context.memory_pool()], allowance(context))
    }

    /// The whole allowance, for a join that has spilled.
    pub fn of_allowance(context: &TaskContext) -> Result<Self> {
        let hold = Self::within_allowance("SpilledJoin", context);
        hold.resize(hold.granted).map(|()| hold)
    }

    pub fn resize(&self, bytes: usize) -> Result<()> {
        for reservation in &self.reservations {
            if bytes <= self.granted {
                reservation.resize(bytes);
            } else {
                reservation.try_resize(bytes)?;
            }
        }
        Ok(())
    }
}
