//! The binary against a real kube-apiserver, a file for each behaviour.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    reason = "these are tests"
)]

mod connecting;
mod crds;
mod deletion;
mod envelope_overrides;
mod failover;
mod faults;
mod hand_over;
mod keeping;
mod layout;
mod limits;
mod observability;
mod pruning;
mod random;
mod refusals;
mod rendering;
mod rivals;
mod safeguards;
mod second_writer;
mod serving;
mod startup;
mod status;
mod strategy;
mod support;
mod tools;
mod unknown_fields;
mod write_costs;
