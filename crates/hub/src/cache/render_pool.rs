//! Keeps large renderings from holding up small ones, and from taking memory without bound.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::client::ApiError;

/// A smaller rendering is not counted, and so never waits.
const LIGHT_BYTES: usize = 256 << 10;
/// Work on fewer bytes takes milliseconds, and is done on the spot.
const QUICK_BYTES: usize = 2 << 20;
const BUDGET_KIB: usize = 16 << 10;

pub struct RenderPool {
    budget: Arc<Semaphore>,
    thread: Semaphore,
}

/// Bytes of the budget, which go back when this is dropped.
pub type Reservation = Option<OwnedSemaphorePermit>;

impl Default for RenderPool {
    fn default() -> Self {
        Self {
            budget: Arc::new(Semaphore::new(BUDGET_KIB)),
            thread: Semaphore::new(1),
        }
    }
}

impl RenderPool {
    /// What is larger than the whole budget waits until it is alone.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        if bytes < LIGHT_BYTES {
            return None;
        }
        self.budget
            .clone()
            .acquire_many_owned((bytes >> 10).min(BUDGET_KIB) as u32)
            .await
            .ok()
    }

    /// Heavy work runs on another thread, one piece at a time.
    pub async fn run<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        if bytes < QUICK_BYTES {
            return Ok(work());
        }
        let _turn = self.thread.acquire().await;
        tokio::task::spawn_blocking(work)
            .await
            .map_err(|error| ApiError::transport(&error))
    }
}
