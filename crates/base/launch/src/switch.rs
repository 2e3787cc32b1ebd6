//! Variables of the environment that turn something on.

use std::env;

/// Whether a variable is set to anything but nothing or 0.
pub fn is_on(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

/// Whether the user has silenced the messages that start with `anywarp:`.
pub fn is_quiet() -> bool {
    is_on("ANYWARP_QUIET")
}
