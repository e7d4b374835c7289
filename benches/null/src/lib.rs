//! A filesystem that does nothing, to measure the way to it.

mod null;

use plugdock_sdk as sdk;

sdk::export_plugin!(
    null,
    sdk::Plugin::new("null", "1").filesystem(&["null"], |_, _| Ok(Box::new(null::Null)))
);
