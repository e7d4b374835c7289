use plugdock::{
    Capabilities, Comparison, CopyOptions, Files, Result, SyncAction, SyncOptions, WriteMode,
};
use std::sync::Mutex;

fn all<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    results.into_iter().collect()
}

pub(crate) fn run(files: &Files) -> Result<()> {
    files.create_dirs("s")?;
    all(files.write_many(&[("s/a", "on"), ("s/b.log", "two")]))?;
    let mut writer = files.append("s/a")?;
    writer.write_all(b"e").and_then(|()| writer.commit())?;
    assert_eq!(all(files.read_many(&["one://any", "s/b.log"]))?, [b"one", b"two"]);
    assert!(files.capabilities("one://any")?.contains(Capabilities::PERSIST));

    let options = CopyOptions::new().recursive(true).follow_links(true).resume(false);
    files.copy_with("s", "kept://t", &options.property("meta-owner", "ann"))?;
    assert_eq!(files.open("kept://t/a")?.properties()?["meta-owner"], "ann");
    let skipping = CopyOptions::new().skip_existing(true);
    all(files.copy_many(&[("s/a", "kept://t/b.log"), ("s/a", "kept://t/c")], &skipping))?;
    all(files.move_many(&[("kept://t/c", "kept://t/extra")]))?;
    assert_eq!(files.read("kept://t/b.log")?, b"two");

    let mut writer = files.open_writer("kept://t/a", WriteMode::Replace)?;
    writer.set_property("content-type", "text/plain")?;
    writer.write_all(b"uno").and_then(|()| writer.commit())?;
    let (metadata, properties) = files.stat_properties("kept://t/a")?;
    assert!(metadata.is_same_version(&files.stat("kept://t/a")?));
    assert_eq!(properties["content-type"], "text/plain");

    let options = SyncOptions::new().comparison(Comparison::Checksum).follow_links(false);
    let options = options.delete(true).max_delete(1).dry_run(false).include("*").exclude("*.log");
    let changes = Mutex::new(Vec::new());
    let report = files.sync("s", "kept://t", &options, |change| {
        changes.lock().unwrap().push((change.action, change.name.to_vec(), change.size));
        Ok(())
    })?;
    assert_eq!((report.copied, report.bytes, report.deleted, report.unchanged), (1, 3, 1, 0));
    let expected = [(SyncAction::Copy, b"a".to_vec(), 3), (SyncAction::Delete, b"extra".into(), 3)];
    assert_eq!(*changes.lock().unwrap(), expected);
    let usage = files.usage("kept://t")?;
    assert_eq!((usage.bytes, usage.files, usage.directories), (6, 2, 0));
    Ok(())
}
