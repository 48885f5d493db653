//! Hubs with a generator on them, and placements to try things on.
#![allow(
    dead_code,
    reason = "several test programs share this, and each uses a part"
)]

mod case;
mod cli;
mod generator;

use std::{
    fmt::Debug,
    ops::Deref,
    path::PathBuf,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

pub use anyhow::{Context, Result, ensure};
pub use serde_json::{Value, json};
pub use workgen_api::{Kind, keys};
pub use workgen_testhub::{member::Report, objects::*, *};

#[allow(unused_imports, reason = "as above")]
pub use self::{case::*, cli::*, generator::*};

/// Ours, or those that `WORKGEN_CRDS` names.
pub fn crds() -> Crds {
    std::env::var_os("WORKGEN_CRDS").map_or(Crds::Ours, |path| {
        Crds::from_path(&PathBuf::from(path)).unwrap()
    })
}

/// A hub with [`crds`] that holds nothing but the namespace `app`.
pub fn empty_hub() -> Arc<Hub> {
    static POOL: LazyLock<HubPool> = LazyLock::new(|| {
        HubPool::new(HubOptions {
            crds: crds(),
            ..Default::default()
        })
    });
    let hub = POOL.lend().unwrap();
    hub.create(&namespace("app")).unwrap();
    hub
}

/// For a test that needs other CRDs than [`empty_hub`] has.
pub fn start_hub(crds: Crds) -> Hub {
    let hub = Hub::start(&HubOptions {
        crds,
        ..Default::default()
    })
    .unwrap();
    hub.create(&namespace("app")).unwrap();
    hub
}

/// A hub, and a generator that reaches it through the fault proxy.
pub struct Rig {
    pub generator: Generator,
    pub proxy: Proxy,
    pub hub: Arc<Hub>,
}

impl Deref for Rig {
    type Target = Hub;

    fn deref(&self) -> &Hub {
        &self.hub
    }
}

/// For every test that needs no flag and no fault beyond its own objects.
pub fn shared() -> &'static Rig {
    static RIG: LazyLock<Rig> = LazyLock::new(|| Rig::start(&[]));
    &RIG
}

impl Rig {
    pub fn start(flags: &[&str]) -> Self {
        Self::on(empty_hub(), flags)
    }

    pub fn on(hub: impl Into<Arc<Hub>>, flags: &[&str]) -> Self {
        let hub = hub.into();
        let proxy = Proxy::start(&hub).unwrap();
        Self {
            generator: Generator::start(&hub, &proxy.kubeconfig, flags),
            proxy,
            hub,
        }
    }

    /// Kills the generator and starts another.
    pub fn restart(&mut self, flags: &[&str]) {
        self.generator.process.kill();
        self.generator = Generator::start(&self.hub, &self.proxy.kubeconfig, flags);
    }

    /// Returns once the generator has dealt with all that was done before. A new placement's life passes through
    /// the watches behind it, and then the queue must drain.
    pub fn settle(&self) {
        let sentinel = self.case(Scope::Cluster);
        sentinel.place_available(&[vec![]]);
        wait_until("an empty queue", || {
            ensure!(self.generator.is_idle()?);
            Ok(())
        })
        .unwrap();
    }
}

pub fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("t{:04}x", NEXT.fetch_add(1, Ordering::Relaxed))
}

#[track_caller]
pub fn eventually<T: PartialEq<U> + Debug, U: Debug>(mut actual: impl FnMut() -> T, expected: U) {
    let same = || {
        let actual = actual();
        ensure!(actual == expected, "it is {actual:?}");
        Ok(())
    };
    wait_until(&format!("{expected:?}"), same).unwrap();
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Makes a test of a function for each kind of binding.
#[macro_export]
macro_rules! for_both_kinds {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            #[test]
            fn cluster_scoped() {
                super::$name($crate::support::shared().case($crate::support::Scope::Cluster));
            }

            #[test]
            fn namespaced() {
                super::$name($crate::support::shared().case($crate::support::Scope::Namespaced));
            }
        })*
    };
}
