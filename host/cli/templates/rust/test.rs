
#[test]
fn conforms() {
    plugdock_check::Check::new(&PLUGIN).assert_passes();
}
