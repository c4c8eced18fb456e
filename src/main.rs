//! The stock `tablecast` binary.

use std::{io, panic, process::ExitCode, thread};

use tokio::runtime::Builder;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Enough to plan the largest SQL that is allowed. Only the pages that are touched take memory.
const STACK_BYTES: usize = 64 << 20;

fn main() -> io::Result<ExitCode> {
    let runtime =
        Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build()?;
    // The main thread's own stack can't be set.
    let app = move || runtime.block_on(tablecast::App::new().main());
    let ended = thread::Builder::new().stack_size(STACK_BYTES).spawn(app)?.join();
    Ok(ended.unwrap_or_else(|payload| panic::resume_unwind(payload)))
}
