//! libFuzzer on the target that `PLUGDOCK_FUZZ` names. `cargo xtask fuzz` runs it.
#![no_main]

use plugdock_fuzz::CHOSEN;
use std::sync::LazyLock;

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&CHOSEN), |input: &[u8]| {
    (CHOSEN.check)(input);
});
