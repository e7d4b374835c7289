//! A device's name.

use crate::{accepted, host_with_cpu, texts};
use plugdock::{DeviceName, Host};
use std::sync::LazyLock;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    texts(&["cpu", "CPU:0", "/device:cuda:1", "/job:worker/replica:0/task:12/device:CPU:0"])
}

pub(crate) fn check(input: &[u8]) -> bool {
    static HOST: LazyLock<Host> = LazyLock::new(host_with_cpu);
    let text = String::from_utf8_lossy(input);
    let (parsed, opened) = (accepted(text.parse::<DeviceName>()), HOST.device(&text));
    if let Err(error) = &opened {
        assert!(!error.message().contains(char::is_control), "{error:?}");
    }
    assert_eq!(accepted(opened).is_some(), parsed == "cpu".parse().ok());
    let Some(name) = parsed else { return false };
    for form in [name.to_string(), name.short(), text.to_ascii_uppercase()] {
        assert_eq!(form.parse().as_ref(), Ok(&name), "{form}");
    }
    true
}
