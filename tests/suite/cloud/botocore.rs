//! In each configuration of `tests/python/aws_configurations.py`, we choose what botocore chooses.

use super::*;

#[test]
#[cfg_attr(not(has_python), ignore = "needs botocore, which `cargo xtask test` installs")]
fn the_keys_the_region_and_the_endpoint_are_botocores() {
    let scratch = Scratch::new();
    let outcome =
        python("aws_configurations.py").arg(build::program()).arg(scratch.root()).succeeds();
    assert_mentions(&outcome.text(), &["configurations agree"]);
}
