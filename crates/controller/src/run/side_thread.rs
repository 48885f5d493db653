//! A thread for the Lease and the probes, or for the pause, which must never wait for the work of the main one.

use tokio::runtime::{Builder, Handle, Runtime};

pub struct SideThread {
    pub handle: Handle,
    runtime: Option<Runtime>,
}

impl SideThread {
    pub fn start() -> std::io::Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }
}

impl Drop for SideThread {
    fn drop(&mut self) {
        // A plain drop would block, which async code must not.
        self.runtime
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}
