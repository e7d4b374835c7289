//! A wrapper can do at each path what the filesystem behind that path can.

use super::{c_example, check, failures};
use crate::support::*;
use plugdock::Capabilities;

fn passed(scratch: &Scratch, line: &str) -> u64 {
    let report =
        check(scratch, &build::library("meter"), &format!("--json {line}")).finish().json();
    assert!(report["ok"] == true, "{:#?}", failures(&report));
    report["passed"].as_u64().unwrap()
}

#[test]
fn it_passes_over_local_files_and_over_a_store_that_can_do_little() {
    let scratch = Scratch::with(&["root/"]);
    c_example(&scratch, &[]);
    assert!(passed(&scratch, "--root meter://{root}") >= 400);
    assert!(passed(&scratch, "--plugin libcfs.so --root meter://{cfs://root}") >= 275);
}

#[test]
fn the_host_asks_for_each_path_also_through_a_worker() {
    let scratch = Scratch::new();
    let library = c_example(&scratch, &[]);
    for isolates in ["false", "true"] {
        let host = host_adding(wired(), &["meter"], &[("plugin.meter.isolate", isolates)]);
        load(&host, &library).unwrap();
        let of = |uri: &str| host.files().capabilities(uri).unwrap();
        assert_eq!(of("meter://{cfs://a}/b"), of("cfs://a"));
        assert_eq!(of("meter://{meter://{/tmp}}/b"), of("/tmp"));
        assert!(
            of("/tmp").contains(Capabilities::LINK) && !of("cfs://a").contains(Capabilities::LINK)
        );
    }
}
