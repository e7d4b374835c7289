//! What else a mount asks of a plugin: a conditional commit, the free space, and where the files live.

use super::moving::{offered, overwritten, writer};
use crate::case::{Cases, WRITE};
use crate::lab::Lab;
use crate::verdict::{Verdict, ensure, fails};
use plugdock::sdk::{Call, Filesystem};
use plugdock::{Capabilities as C, Code, Durability, Metadata, Result};

const CALL: &Call = &Call::new();

/// Writes `file` on a condition, with `meanwhile` happening before the commit.
fn write_over(
    lab: &Lab,
    expected: Option<&Metadata>,
    meanwhile: impl FnOnce() -> Result<()>,
) -> Verdict<Result<()>> {
    let mut writer = writer(lab, "file")?;
    offered("expect_version", writer.expect_version(CALL, expected))??;
    writer.write(CALL, b"ours")?;
    meanwhile()?;
    Ok(writer.commit(CALL, Durability::Eventual))
}

pub(super) fn add(cases: &mut Cases) {
    let rule = "After `expect_version`, a commit replaces that version and no other";
    cases.add("mount/expect-version", WRITE | C::REPLACE, rule, |lab| {
        let [old, new] = overwritten(lab)?;
        fails(
            "replacing an old version",
            write_over(lab, Some(&old), || Ok(()))?,
            &[Code::Aborted],
        )?;
        lab.holds("file", b"two")?;
        write_over(lab, Some(&new), || Ok(()))??;
        lab.holds("file", b"ours")?;
        let ours = lab.files.stat(lab.at("file"))?;
        let outrun = write_over(lab, Some(&ours), || lab.put("file", b"theirs"))?;
        fails("a commit after somebody else's", outrun, &[Code::Aborted])?;
        lab.holds("file", b"theirs")
    });
    let rule = "After `expect_version` with nothing, a commit takes only a free path";
    cases.add("mount/expect-nothing", WRITE | C::REPLACE, rule, |lab| {
        let outrun = write_over(lab, None, || lab.put("file", b"theirs"))?;
        fails("a commit after somebody else's", outrun, &[Code::AlreadyExists])?;
        lab.holds("file", b"theirs")?;
        lab.files.delete_file(lab.at("file"))?;
        write_over(lab, None, || Ok(()))??;
        lab.holds("file", b"ours")
    });
    let rule = "`space` counts bytes, and what is used and available fits in the total";
    cases.add("mount/space", WRITE, rule, |lab| {
        lab.put("file", b"text")?;
        let space = offered("space", lab.raw()?.space(CALL, lab.directory.path()))??;
        let is_within =
            space.total == 0 || space.used.saturating_add(space.available) <= space.total;
        ensure(is_within, "no more than the total", format_args!("it was {space:?}"))
    });
    let rule = "A plugin that declares IN_MEMORY shares no files between instances";
    cases.add("mount/in-memory", WRITE | C::IN_MEMORY, rule, |lab| {
        lab.put("file", b"text")?;
        let is_shared = lab.twin()?.files.exists(lab.at("file"))?;
        ensure(!is_shared, "another instance to lack the file", "it has it, so take IN_MEMORY out")
    });
}
