use plugdock::*;
use std::io::{Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

#[derive(Default)]
struct Progress(AtomicU64);

impl Observer for Progress {
    fn is_cancelled(&self) -> bool {
        false
    }

    fn progress(&self, bytes: u64) {
        self.0.fetch_add(bytes, Relaxed);
    }
}

pub(crate) fn run(host: &Host) -> Result<()> {
    let (root, progress) = (Uri::new("frozen://root"), Arc::new(Progress::default()));
    let files = host.files().with_timeout(Duration::from_secs(600)).with_observer(progress.clone());
    let (files, at) =
        (files.with_failure_handler(|error| panic!("{error}")), |name| root.join(name));
    assert!(root.scheme() == "frozen" && root.path().as_bytes() == b"root");
    assert!(files.capabilities(&root)?.contains(Capabilities::WRITE | Capabilities::LINK));
    files.create_dirs(at("a/b"))?;

    let options =
        WriteOptions::new(WriteMode::CreateNew).with_permissions(0o640).with_size_hint(11);
    let mut writer: FileWriter = files.open_writer(at("a/file"), options)?;
    writer.write_all(b"hello")?;
    write!(writer, " world")?;
    writer.flush().and_then(|()| writer.sync())?;
    assert_eq!(writer.tell()?, 11);
    writer.commit_with(Durability::Durable)?;
    files.overwrite(at("a/file"))?.abort()?;
    files.open_writer(at("a/file"), WriteMode::Append)?.commit()?;

    let (mut file, mut text, mut word): (File, _, _) =
        (files.open(at("a/file"))?, String::new(), [0; 5]);
    file.seek(SeekFrom::Start(6)).and_then(|_| file.read_to_string(&mut text))?;
    file.read_ranges(&mut [ReadRange::new(0, &mut word)])?;
    assert_eq!((&*text, &word, file.read_at(9, &mut [0; 5])?), ("world", b"hello", 2));
    assert_eq!((file.stat()?.size(), file.stat()?.mode()), (Some(11), Some(0o640)));
    let region: Region = files.map(at("a/file"))?;
    // SAFETY: nobody changes the file.
    assert_eq!(unsafe { region.bytes() }, b"hello world");

    files.create_link(at("a/link"), "file")?;
    assert_eq!(files.stat_link(at("a/link"))?.kind(), Kind::Link);
    assert_eq!(files.read_link(at("a/link"))?, b"file");
    files.set_metadata(at("a/file"), &Metadata::new(Kind::File).with_modified(UNIX_EPOCH))?;
    assert_eq!(files.stat(at("a/link"))?.modified(), Some(UNIX_EPOCH));

    files.copy(at("a/file"), at("copy"))?;
    assert_eq!(progress.0.load(Relaxed), 11);
    files.copy_tree(at("a"), at("tree")).and_then(|()| files.move_path(at("tree"), at("moved")))?;
    let taken = files.rename(at("copy"), at("a/file"), OnExisting::Fail).expect_err("it exists");
    assert!(taken.code() == Code::AlreadyExists && !taken.message().is_empty());
    let names =
        |entries: Vec<Entry>| entries.into_iter().map(|entry| entry.name).collect::<Vec<_>>();
    assert_eq!(names(files.list(&root)?), [&b"a"[..], b"copy", b"moved"]);
    assert_eq!(files.glob(at("m*/f?le"))?[0].uri, at("moved/file"));
    let mut count = 0;
    let mut count_files = |entry: Entry| {
        count += usize::from(entry.metadata.is_file());
        Ok(())
    };
    files.walk(&root, &mut count_files).and_then(|()| files.list_each(&root, count_files))?;
    assert_eq!(count, 4);

    files.write(at("note"), "text").and_then(|()| files.create_dir(at("empty")))?;
    assert_eq!(files.read(at("note"))?, b"text");
    files
        .delete_file(at("note"))
        .and(files.delete_many(&[at("copy")]))
        .and(files.delete_dir(at("empty")))?;
    files.delete_tree(&root).and(files.flush_caches(&root))?;
    assert!(!files.exists(&root)?);
    Ok(())
}
