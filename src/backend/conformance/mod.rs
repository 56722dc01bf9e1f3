//! Tests of the backends: local always, and the others under `.ci/servers`.

mod faults;
#[allow(dead_code, reason = "the integration suite uses the rest")]
#[path = "../../../tests/support/proxy.rs"]
mod proxy;
#[allow(dead_code, reason = "the integration suite uses the rest")]
#[path = "../../../tests/support/servers.rs"]
mod servers;
mod setup;
mod suite;
mod support;
