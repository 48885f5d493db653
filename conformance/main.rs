//! The chart and the controller beside KubeFleet's real agents, judged by what is on the members. It runs only when
//! named, with `just conformance`: see docs/testing.md.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "these are tests"
)]

mod adoption;
mod explain;
mod fleet;
mod holds;
mod keeping;
mod layout;
mod members;
mod placements;
mod preview;
mod relief;
mod samples;
#[path = "../tests/support/mod.rs"]
mod support;
mod upgrades;
mod versions;

/// Makes a test of a function for each version of KubeFleet.
#[macro_export]
macro_rules! on_both_versions {
    ($($name:ident),* $(,)?) => {
        $(mod $name {
            #[test]
            fn v0_3_1() {
                super::$name($crate::fleet::Version::V0_3_1);
            }

            #[test]
            fn e160c1cd() {
                super::$name($crate::fleet::Version::E160c1cd);
            }
        })*
    };
}
