//! What planning asks about objects that aren't the binding's own.

use std::sync::Arc;

use crate::{Binding, Key, Work};

pub trait Hub {
    fn work(&self, key: &Key) -> Option<Arc<Work>>;
    fn has_binding(&self, key: &Key) -> bool;

    /// `None` too if it can't be decoded.
    fn binding(&self, key: &Key) -> Option<Arc<Binding>>;

    /// All Works in a member namespace, of any binding.
    fn works_in(&self, namespace: &str) -> Vec<Arc<Work>>;

    /// Those of them that record a hand-over. Every plan asks for these.
    fn records_in(&self, namespace: &str) -> Vec<Arc<Work>> {
        self.works_in(namespace)
            .into_iter()
            .filter(|work| work.hand_over.is_some())
            .collect()
    }

    /// Why the cluster is held, if it is.
    fn hold(&self, cluster: &str) -> Option<String>;

    /// Another binding of the same placement that is bringing objects home.
    fn turn_holder(&self, _binding: &Binding) -> Option<Key> {
        None
    }
}
