use plugdock_sdk::*;

/// The basic methods go to the host's local files, and the compound ones to its fallbacks.
struct Files {
    context: Context,
    local: Box<dyn Filesystem>,
    fallbacks: Box<dyn Filesystem>,
}

pub(crate) fn create(call: &Call, context: Context) -> Result<Box<dyn Filesystem>> {
    context.log(log::Level::Debug, format_args!("{} as {}", context.kind(), context.name()));
    let (local, fallbacks) = (context.files(call)?, context.fallbacks(call)?);
    Ok(Box::new(Files { context, local, fallbacks }))
}

impl Filesystem for Files {
    fn capabilities(&self) -> Capabilities {
        use Capabilities as C;
        let writing = C::WRITE | C::APPEND | C::CREATE_NEW | C::REPLACE | C::FLUSH;
        let renaming = C::RENAME | C::RENAME_DIRECTORIES | C::RENAME_NO_REPLACE;
        let metadata = C::PERMISSIONS | C::SET_MODIFIED | C::BYTE_NAMES;
        C::LIST | C::DIRECTORIES | C::MAP | C::LINK | writing | renaming | metadata
    }

    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        self.local.stat(call, path)
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Reading(self.local.open(call, path)?)))
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        let kind_only = entries.kind_only();
        let mut pass_on = |name: Path, metadata: &Metadata| entries.emit(name, metadata);
        self.local.list(call, path, &mut Entries::new(&mut pass_on).with_kind_only(kind_only))
    }

    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        let again = WriteOptions::new(options.mode).with_permissions(options.permissions);
        let writer = self.local.open_writer(call, path, again.with_size_hint(options.size_hint))?;
        Ok(Box::new(Writing(writer)))
    }

    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        self.local.delete_file(call, path)
    }

    fn create_dir(&self, call: &Call, path: Path, permissions: Option<u32>) -> Result<()> {
        self.local.create_dir(call, path, permissions)
    }

    fn delete_dir(&self, call: &Call, path: Path) -> Result<()> {
        self.local.delete_dir(call, path)
    }

    fn rename(&self, call: &Call, from: Path, to: Path, existing: OnExisting) -> Result<()> {
        self.local.rename(call, from, to, existing)
    }

    fn stat_link(&self, call: &Call, path: Path) -> Result<Metadata> {
        self.local.stat_link(call, path)
    }

    fn read_link(&self, call: &Call, path: Path) -> Result<Vec<u8>> {
        self.local.read_link(call, path)
    }

    fn create_link(&self, call: &Call, path: Path, target: Path) -> Result<()> {
        self.local.create_link(call, path, target)
    }

    fn set_metadata(&self, call: &Call, path: Path, metadata: &Metadata) -> Result<()> {
        self.local.set_metadata(call, path, metadata)
    }

    fn sync_dir(&self, call: &Call, path: Path) -> Result<()> {
        self.local.sync_dir(call, path)
    }

    fn map(&self, call: &Call, path: Path) -> Result<Region> {
        self.local.map(call, path)
    }

    fn copy(&self, call: &Call, from: Path, to: Path, durability: Durability) -> Result<()> {
        self.fallbacks.copy(call, from, to, durability)
    }

    fn move_path(&self, call: &Call, from: Path, to: Path) -> Result<()> {
        self.fallbacks.move_path(call, from, to)
    }

    fn create_dirs(&self, call: &Call, path: Path) -> Result<()> {
        self.fallbacks.create_dirs(call, path)
    }

    fn delete_tree(&self, call: &Call, path: Path, failures: &mut Failures) -> Result<()> {
        self.fallbacks.delete_tree(call, path, &mut |path, error| failures(path, error))
    }

    fn delete_many(&self, call: &Call, paths: &[Path], failures: &mut Failures) -> Result<()> {
        self.fallbacks.delete_many(call, paths, failures)
    }

    fn walk(
        &self,
        call: &Call,
        path: Path,
        entries: &mut Entries,
        failures: &mut Failures,
    ) -> Result<()> {
        self.fallbacks.walk(call, path, entries, failures)
    }

    fn glob(&self, call: &Call, pattern: Path, entries: &mut Entries) -> Result<()> {
        self.fallbacks.glob(call, pattern, entries)
    }

    fn flush_caches(&self, call: &Call) -> Result<()> {
        call.check()
    }

    /// Its options, for an embedder to see that they arrived.
    fn counters(&self, _: &Call, counters: &mut Counters) -> Result<()> {
        let context = &self.context;
        let all = [
            ("colour", context.string("colour").map(|text| text.len() as u64)),
            ("flag", context.bool("flag").map(u64::from)),
            ("count", context.integer("count").map(i64::unsigned_abs)),
            ("ratio", context.float("ratio").map(|ratio| (ratio * 100.0) as u64)),
            ("block", context.size("block")),
            ("wait", context.duration("wait").map(|wait| wait.as_secs())),
        ];
        let unset = |name| Code::InvalidArgument.because("it is not set").context(name);
        all.into_iter().try_for_each(|(name, value)| counters(name, value.ok_or(unset(name))?))
    }
}

struct Reading(Box<dyn Reader>);

impl Reader for Reading {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.0.read_at(call, offset, buffer)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.0.stat(call)
    }

    fn read_ranges(&self, call: &Call, ranges: &mut [ReadRange]) -> Result<()> {
        for range in ranges {
            range.filled = self.read_at(call, range.offset, range.buffer)?;
        }
        Ok(())
    }
}

struct Writing(Box<dyn Writer>);

impl Writer for Writing {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        self.0.write(call, bytes)
    }

    fn tell(&mut self, call: &Call) -> Result<u64> {
        self.0.tell(call)
    }

    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        self.0.commit(call, durability)
    }

    fn abort(self: Box<Self>, call: &Call) -> Result<()> {
        self.0.abort(call)
    }

    fn flush(&mut self, call: &Call) -> Result<()> {
        self.0.flush(call)
    }

    fn sync(&mut self, call: &Call) -> Result<()> {
        self.0.sync(call)
    }
}
