//! Logging, for all hosts at once. Until a logger is set, nothing is logged.

use crate::arguments::{UserData, c_message, invalid, require};
use crate::errors::guarded;
use arc_swap::ArcSwapOption;
use plugdock::sdk::abi;
use plugdock::sdk::log::Level;
use std::ffi::{c_char, c_void};
use std::sync::{Arc, OnceLock};

/// Gets one line, on any thread, and on several at once.
pub type Logger = Option<unsafe extern "C" fn(user: *mut c_void, level: u32, line: *const c_char)>;

struct Chosen {
    level: u32,
    logger: unsafe extern "C" fn(*mut c_void, u32, *const c_char),
    user: UserData,
}

static CHOSEN: ArcSwapOption<Chosen> = ArcSwapOption::const_empty();

fn is_wanted(level: Level) -> bool {
    CHOSEN.load().as_ref().is_some_and(|chosen| level as u32 <= chosen.level)
}

fn receive(level: Level, line: &str) {
    // It may have changed since `is_wanted`.
    if let Some(chosen) = CHOSEN.load_full().filter(|chosen| level as u32 <= chosen.level) {
        // SAFETY: the caller of `plugdock_set_logger` vouched for both.
        unsafe { (chosen.logger)(chosen.user.0, level as u32, c_message(line).as_ptr()) }
    }
}

/// Sends the lines of `level`, a `PLUGDOCK_LOG_` value, and the graver ones to `logger`. The level 0 sends none.
/// Another thread may still be in the previous logger when this returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_set_logger(
    level: u32,
    logger: Logger,
    user: *mut c_void,
) -> abi::Code {
    static FORWARDING: OnceLock<plugdock::Result<()>> = OnceLock::new();
    guarded(|| {
        require!(logger);
        if level > abi::LOG_TRACE {
            return Err(invalid(format_args!("there is no log level {level}")));
        }
        CHOSEN.store(Some(Arc::new(Chosen { level, logger, user: UserData(user) })));
        FORWARDING.get_or_init(|| plugdock::forward_logs(is_wanted, receive)).clone()
    })
}
