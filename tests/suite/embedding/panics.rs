//! The C API's guards against its own panics. No input is known to cause one, so their source is run here.

#[allow(dead_code, unused_imports, unused_macros)]
#[path = "../../../host/capi/src/arguments.rs"]
mod arguments;
#[allow(dead_code)]
#[path = "../../../host/capi/src/errors.rs"]
mod errors;

use plugdock::Code;

#[test]
fn a_panic_becomes_a_code_and_a_message() {
    let bodies: [(fn() -> _, _); 3] = [
        (|| panic!("fixed"), c"plugdock panicked: fixed"),
        (|| panic!("{}", String::from("made")), c"plugdock panicked: made"),
        (|| std::panic::panic_any(7), c"plugdock panicked: no message"),
    ];
    for (body, message) in bodies {
        assert_eq!(errors::guarded(body), Code::Internal.to_raw());
        // SAFETY: it lasts until this thread's next failure.
        assert_eq!(unsafe { std::ffi::CStr::from_ptr(errors::plugdock_error_message()) }, message);
    }
}

#[test]
fn a_panic_while_a_handle_is_freed_stays_inside() {
    struct Panicky;
    impl Drop for Panicky {
        fn drop(&mut self) {
            panic!("not even freeing works")
        }
    }
    assert!(std::panic::catch_unwind(|| arguments::dispose(Some(Box::new(Panicky)))).is_ok());
}
