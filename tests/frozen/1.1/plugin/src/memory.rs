use plugdock_sdk::*;
use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Key = Vec<Vec<u8>>;

fn key(path: Path) -> Key {
    path.segments().map(<[u8]>::to_vec).collect()
}

#[derive(Clone)]
struct Content {
    bytes: Arc<Vec<u8>>,
    version: u64,
    properties: BTreeMap<String, String>,
}

fn next_version() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Content {
    fn metadata(&self) -> Metadata {
        Metadata::file(self.bytes.len() as u64).with_version(self.version.to_string())
    }
}

impl AsRef<[u8]> for Content {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Reader for Content {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        Cursor::new(self.clone()).read_at(call, offset, buffer)
    }

    fn stat(&self, _: &Call) -> Result<Metadata> {
        Ok(self.metadata())
    }

    fn properties(&self, _: &Call, emit: &mut Properties) -> Result<()> {
        self.properties.iter().try_for_each(|(name, value)| emit(name, value))
    }
}

#[derive(Clone)]
struct File(Arc<Mutex<Content>>);

impl File {
    fn new(bytes: Vec<u8>, properties: BTreeMap<String, String>) -> Self {
        let content = Content { bytes: bytes.into(), version: next_version(), properties };
        Self(Arc::new(Mutex::new(content)))
    }

    fn content(&self) -> MutexGuard<'_, Content> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn edit(&self, len: u64, change: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let mut content = self.content();
        let bytes = Arc::make_mut(&mut content.bytes);
        let growth = usize::try_from(len).unwrap_or(usize::MAX).saturating_sub(bytes.len());
        bytes.try_reserve(growth).or(Err(Code::ResourceExhausted))?;
        bytes.extend_from_slice(&vec![0; growth]);
        change(bytes);
        content.version = next_version();
        Ok(())
    }
}

impl Editor for File {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.content().read_at(call, offset, buffer)
    }

    fn stat(&self, _: &Call) -> Result<Metadata> {
        Ok(self.content().metadata())
    }

    fn write_at(&self, _: &Call, offset: u64, new: &[u8]) -> Result<()> {
        let end = offset.saturating_add(new.len() as u64);
        self.edit(end, |bytes| bytes[offset as usize..end as usize].copy_from_slice(new))
    }

    fn set_size(&self, _: &Call, size: u64) -> Result<()> {
        self.edit(size, |bytes| bytes.truncate(size as usize))
    }

    fn flush(&self, call: &Call, _: Durability) -> Result<()> {
        call.check()
    }
}

enum Node {
    File(File),
    Directory,
}

impl Node {
    fn metadata(&self) -> Metadata {
        match self {
            Self::File(file) => file.content().metadata(),
            Self::Directory => Metadata::directory(),
        }
    }
}

fn refuse<T>(cause: &'static str) -> Result<T> {
    Err(Code::FailedPrecondition.because(cause))
}

struct Tree(BTreeMap<Key, Node>);

impl Tree {
    fn find(&self, key: &[Vec<u8>]) -> Result<Option<&Node>> {
        for depth in 0..key.len() {
            if let Node::File(_) = self.0.get(&key[..depth]).ok_or(Code::NotFound)? {
                return refuse("the path passes through a file");
            }
        }
        Ok(self.0.get(key))
    }

    fn file(&self, key: &Key) -> Result<Option<&File>> {
        match self.find(key)? {
            Some(Node::Directory) => refuse("it is a directory"),
            Some(Node::File(file)) => Ok(Some(file)),
            None => Ok(None),
        }
    }

    fn version(&self, key: &Key, expected: &Metadata) -> Result<Content> {
        let content = self.file(key)?.ok_or(Code::NotFound)?.content().clone();
        expected.is_same_version(&content.metadata()).then_some(content).ok_or(Code::Aborted.into())
    }

    fn put(&mut self, key: Key, file: File) -> Metadata {
        let metadata = file.content().metadata();
        self.0.insert(key, Node::File(file));
        metadata
    }

    fn create(&mut self, key: Key, node: Node) -> Result<()> {
        if self.find(&key)?.is_some() {
            return Err(Code::AlreadyExists.into());
        }
        self.0.insert(key, node);
        Ok(())
    }

    fn children<'a>(&'a self, key: &'a Key) -> Result<impl Iterator<Item = (&'a Key, &'a Node)>> {
        let Node::Directory = self.find(key)?.ok_or(Code::NotFound)? else {
            return refuse("it is not a directory");
        };
        let below = self.0.range(key.clone()..).take_while(|(other, _)| other.starts_with(key));
        Ok(below.filter(|(other, _)| other.len() == key.len() + 1))
    }
}

#[derive(Clone)]
pub(crate) struct Memory(Arc<Mutex<Tree>>);

impl Memory {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Tree([(Key::new(), Node::Directory)].into()))))
    }

    fn tree(&self) -> MutexGuard<'_, Tree> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Filesystem for Memory {
    fn capabilities(&self) -> Capabilities {
        use Capabilities as C;
        let writing = C::WRITE | C::APPEND | C::CREATE_NEW | C::REPLACE;
        C::LIST | writing | C::DIRECTORIES | C::RENAME | C::IN_MEMORY
    }

    fn stat(&self, _: &Call, path: Path) -> Result<Metadata> {
        Ok(self.tree().find(&key(path))?.ok_or(Code::NotFound)?.metadata())
    }

    fn open(&self, _: &Call, path: Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.tree().file(&key(path))?.ok_or(Code::NotFound)?.content().clone()))
    }

    fn list(&self, _: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        let key = key(path);
        let named = |(child, node): (&Key, &Node)| (child[key.len()].clone(), node.metadata());
        let children: Vec<_> = self.tree().children(&key)?.map(named).collect();
        children.iter().try_for_each(|(name, metadata)| entries.emit(name, metadata))
    }

    fn open_writer(&self, _: &Call, path: Path, options: WriteOptions) -> Result<Box<dyn Writer>> {
        let (memory, (bytes, properties)) = (self.clone(), Default::default());
        let draft =
            Draft { memory, key: key(path), mode: options.mode, expected: None, bytes, properties };
        draft.kept(&self.tree())?;
        Ok(Box::new(draft))
    }

    fn delete_file(&self, _: &Call, path: Path) -> Result<()> {
        let (mut tree, key) = (self.tree(), key(path));
        tree.file(&key)?.ok_or(Code::NotFound)?;
        tree.0.remove(&key);
        Ok(())
    }

    fn create_dir(&self, _: &Call, path: Path, _permissions: Option<u32>) -> Result<()> {
        self.tree().create(key(path), Node::Directory)
    }

    fn delete_dir(&self, _: &Call, path: Path) -> Result<()> {
        let (mut tree, key) = (self.tree(), key(path));
        if key.is_empty() || tree.children(&key)?.next().is_some() {
            return refuse("it is not empty, or it is the root");
        }
        tree.0.remove(&key);
        Ok(())
    }

    fn rename(&self, _: &Call, from: Path, to: Path, existing: OnExisting) -> Result<()> {
        let (mut tree, from, to) = (self.tree(), key(from), key(to));
        let file = tree.file(&from)?.ok_or(Code::NotFound)?.clone();
        if tree.file(&to)?.is_some() && existing == OnExisting::Fail {
            return Err(Code::AlreadyExists.into());
        }
        tree.0.remove(&from);
        tree.0.insert(to, Node::File(file));
        Ok(())
    }

    fn open_editor(&self, _: &Call, path: Path) -> Result<Box<dyn Editor>> {
        Ok(Box::new(self.tree().file(&key(path))?.ok_or(Code::NotFound)?.clone()))
    }

    fn create_editor(&self, _: &Call, path: Path, _: Option<u32>) -> Result<Box<dyn Editor>> {
        let file = File::new(Vec::new(), BTreeMap::new());
        self.tree().create(key(path), Node::File(file.clone()))?;
        Ok(Box::new(file))
    }

    fn stat_properties(&self, call: &Call, path: Path, emit: &mut Properties) -> Result<Metadata> {
        match self.open(call, path) {
            Ok(file) => file.properties(call, emit).and_then(|()| file.stat(call)),
            Err(_) => self.stat(call, path),
        }
    }

    fn space(&self, _: &Call, _: Path) -> Result<Space> {
        let used = self.tree().0.values().filter_map(|node| node.metadata().size()).sum();
        Ok(Space::new(used).with_limit(1 << 40, (1 << 40) - used))
    }

    fn delete_version(&self, _: &Call, path: Path, expected: &Metadata) -> Result<()> {
        let (mut tree, key) = (self.tree(), key(path));
        tree.version(&key, expected)?;
        tree.0.remove(&key);
        Ok(())
    }

    fn copy_version(
        &self,
        _: &Call,
        from: Path,
        to: Path,
        source: &Metadata,
        existing: OnExisting,
    ) -> Result<Metadata> {
        let (mut tree, from, to) = (self.tree(), key(from), key(to));
        let content = tree.version(&from, source)?;
        if from == to {
            return refuse("it is the same file");
        } else if tree.file(&to)?.is_some() && existing == OnExisting::Fail {
            return Err(Code::AlreadyExists.into());
        }
        Ok(tree.put(to, File::new(content.bytes.to_vec(), content.properties)))
    }
}

struct Draft {
    memory: Memory,
    key: Key,
    mode: WriteMode,
    expected: Option<Metadata>,
    bytes: Vec<u8>,
    properties: BTreeMap<String, String>,
}

impl Draft {
    fn kept(&self, tree: &Tree) -> Result<Arc<Vec<u8>>> {
        let old = tree.file(&self.key)?.map(|file| file.content().clone());
        let version = old.as_ref().map(Content::metadata);
        let is_outdated =
            |expected: Metadata| version.is_none_or(|now| !expected.is_same_version(&now));
        match (old, self.mode) {
            _ if self.expected.is_some_and(is_outdated) => Err(Code::Aborted.into()),
            (Some(_), WriteMode::CreateNew) => Err(Code::AlreadyExists.into()),
            (Some(old), WriteMode::Append) => Ok(old.bytes),
            _ => Ok(Arc::default()),
        }
    }
}

impl Writer for Draft {
    fn write(&mut self, _: &Call, bytes: &[u8]) -> Result<()> {
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn tell(&mut self, _: &Call) -> Result<u64> {
        Ok((self.kept(&self.memory.tree())?.len() + self.bytes.len()) as u64)
    }

    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        self.commit_described(call, durability).map(drop)
    }

    fn inherit(&mut self, _: &Call, _: &Metadata, existing: OnExisting) -> Result<()> {
        if existing == OnExisting::Fail {
            self.mode = WriteMode::CreateNew;
        }
        Ok(())
    }

    fn commit_described(self: Box<Self>, _: &Call, _: Durability) -> Result<Option<Metadata>> {
        let mut tree = self.memory.tree();
        let bytes = [&self.kept(&tree)?[..], &self.bytes].concat();
        Ok(Some(tree.put(self.key, File::new(bytes, self.properties))))
    }

    fn set_properties(&mut self, _: &Call, properties: &[(&str, &str)]) -> Result<()> {
        self.properties.extend(properties.iter().map(|&(name, value)| (name.into(), value.into())));
        Ok(())
    }

    fn expect_version(&mut self, _: &Call, expected: Option<&Metadata>) -> Result<()> {
        self.expected = expected.copied();
        self.mode = if expected.is_some() { WriteMode::Replace } else { WriteMode::CreateNew };
        Ok(())
    }
}
