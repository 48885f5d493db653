//! The steps for a binding that is being deleted, or turns out to be gone.

use workgen_core::{Binding, Key};

use super::{Pass, Step};
use crate::{
    client::{ApiError, Class},
    index::StoredBinding,
    workers::PassOutcome,
};

/// A binding that got its finalizer in this pass. The server can let through a delete that raced with that.
pub(super) struct JustFinalized {
    uid: String,
    /// Key and UID of each Work that this pass created.
    pub created: Vec<(Key, String)>,
}

impl JustFinalized {
    pub fn new(binding: &Binding) -> Self {
        Self { uid: binding.uid().into(), created: Vec::new() }
    }
}

impl Pass<'_> {
    pub(super) async fn clean_up(&mut self, binding: &Binding) -> Result<Step, ApiError> {
        let writer = self.writer;
        self.memory.stall = None;
        self.reread_unsure_works().await?;
        let live_works = || {
            let mut works = writer.state.index.lock().works_of(&binding.key);
            works.retain(|work| !work.terminating);
            works
        };
        let live = live_works();
        if !live.is_empty() {
            writer.confirm(binding).await?;
        }
        for work in live {
            let deleted = writer.delete_work(self.key, &work.key, &work.uid, Some(&work.resource_version)).await;
            deleted.inspect_err(|_| self.memory.unsure_works.push(work.key.clone()))?;
        }
        writer.relist_works(binding).await?;
        if !live_works().is_empty() {
            return Ok(Step::Again);
        }
        match self.write_binding(binding, binding.body_with_finalizer(false), false).await {
            Err(error) if error.class() != Class::NotFound => return Err(error),
            // The reply to the write that ends an object's life still shows it, with its old resourceVersion.
            _ if binding.object.metadata.finalizers.len() == 1 => {
                writer
                    .state
                    .update(Some(self.key), |index| index.tombstone(self.key.binding_kind(), self.key, binding.uid()));
            }
            _ => {}
        }
        self.skip();
        Ok(Step::Done(PassOutcome::Deleted))
    }

    /// `stored` is the binding that has this name now, if any.
    pub(super) async fn delete_orphans_of_this_pass(&mut self, stored: Option<&StoredBinding>) -> Result<(), ApiError> {
        if let Some(just_finalized) =
            self.just_finalized.take_if(|just_finalized| stored.is_none_or(|stored| *stored.uid != just_finalized.uid))
        {
            self.memory.orphans = Some(Box::new(just_finalized));
        }
        while let Some(orphans) = &mut self.memory.orphans {
            let Some((key, uid)) = orphans.created.last() else { break };
            match self.writer.delete_work(self.key, key, uid, None).await {
                // On a conflict it is no longer the Work that we created.
                Err(error) if error.class() != Class::Conflict => return Err(error),
                _ => orphans.created.pop(),
            };
        }
        self.memory.orphans = None;
        Ok(())
    }
}
