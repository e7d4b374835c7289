//! The faults of open files.

use plugdock_sdk::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

const BLOCK: usize = 4096;

fn read_all(call: &Call, reader: &dyn Reader) -> Result<Vec<u8>> {
    let mut bytes = vec![0; reader.stat(call)?.size().unwrap_or(0) as usize];
    reader.read_at(call, 0, &mut bytes).map(|_| bytes)
}

pub(crate) struct MutantReader {
    inner: Box<dyn Reader>,
    files: Arc<dyn Filesystem>,
    path: Vec<u8>,
    fault: Fault,
    position: AtomicU64,
    has_hit_the_end: AtomicBool,
    _whole: Vec<u8>,
}

impl MutantReader {
    pub(crate) fn open(
        call: &Call,
        files: &Arc<dyn Filesystem>,
        path: Vec<u8>,
        fault: &Fault,
    ) -> Result<Self> {
        let inner = files.open(call, Path::new(&path))?;
        if fault.is("descriptor-leak") {
            std::mem::forget(files.open(call, Path::new(&path)));
        }
        let _whole =
            if fault.is("holds-whole-files") { read_all(call, &*inner)? } else { Vec::new() };
        Ok(Self {
            inner,
            files: files.clone(),
            path,
            fault: fault.clone(),
            position: 0.into(),
            has_hit_the_end: false.into(),
            _whole,
        })
    }
}

impl Reader for MutantReader {
    fn read_at(&self, call: &Call, mut offset: u64, mut buffer: &mut [u8]) -> Result<usize> {
        let len = buffer.len();
        match &*self.fault.0 {
            "short-read" => {
                buffer = &mut buffer[..len.min((4 << 20) - offset as usize % (4 << 20))]
            }
            "offset-in-32-bits" => offset &= 0xffff_ffff,
            "poisoned-by-the-end" if self.has_hit_the_end.load(Relaxed) => return Ok(0),
            "shared-position" => {
                self.position.store(offset, Relaxed);
                std::thread::yield_now();
                offset = self.position.load(Relaxed);
            }
            "mixes-versions" if len > BLOCK => {
                let (first, rest) = buffer.split_at_mut(BLOCK);
                let latest = self.files.open(call, Path::new(&self.path))?;
                return Ok(self.inner.read_at(call, offset, first)?
                    + latest.read_at(call, offset.saturating_add(BLOCK as u64), rest)?);
            }
            _ => {}
        }
        let filled = self.inner.read_at(call, offset, buffer)?;
        let is_past_the_end = filled == 0 && len > 0 && offset > 0;
        self.has_hit_the_end.fetch_or(is_past_the_end, Relaxed);
        match &*self.fault.0 {
            "end-is-an-error" if is_past_the_end => return Err(Code::OutOfRange.into()),
            "hang" if is_past_the_end => loop {
                std::thread::park();
            },
            "crash" if is_past_the_end => {
                eprintln!("my last words");
                std::process::abort();
            }
            "exits" if is_past_the_end => std::process::exit(0),
            "panic" if len == 0 => panic!("nothing to read"),
            // SAFETY: there is none. It runs only in the suite's children, in a forked child.
            "writes-past-the-buffer" if len == 7 => unsafe {
                buffer.as_mut_ptr().add(len).write(0)
            },
            _ => {}
        }
        Ok(filled)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.inner.stat(call)
    }
}

pub(crate) struct MutantWriter {
    inner: Box<dyn Writer>,
    fault: Fault,
    /// What the fault holds back, or adds at the commit.
    pending: Vec<u8>,
    written: usize,
    flushes: usize,
}

impl MutantWriter {
    pub(crate) fn open(
        call: &Call,
        files: &dyn Filesystem,
        path: Path,
        options: WriteOptions,
        fault: &Fault,
    ) -> Result<Self> {
        let pending = match &*fault.0 {
            "leaves-a-tail" if options.mode == WriteMode::Truncate => {
                files.open(call, path).and_then(|old| read_all(call, &*old)).unwrap_or_default()
            }
            "trusts-the-size-hint" => vec![0; options.size_hint.unwrap_or(0) as usize],
            _ => Vec::new(),
        };
        Ok(Self {
            inner: files.open_writer(call, path, options)?,
            fault: fault.clone(),
            pending,
            written: 0,
            flushes: 0,
        })
    }
}

impl Writer for MutantWriter {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        self.written += bytes.len();
        let loses_block = self.fault.is("loses-the-last-block")
            && bytes.len() > BLOCK
            && bytes.len().is_multiple_of(BLOCK);
        self.inner.write(call, if loses_block { &bytes[..bytes.len() - BLOCK] } else { bytes })
    }

    fn tell(&mut self, call: &Call) -> Result<u64> {
        if self.fault.is("append-tells-from-zero") {
            Ok(self.written as u64)
        } else {
            self.inner.tell(call)
        }
    }

    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        self.commit_described(call, durability).map(drop)
    }

    fn commit_described(
        mut self: Box<Self>,
        call: &Call,
        durability: Durability,
    ) -> Result<Option<Metadata>> {
        self.inner.write(call, self.pending.get(self.written..).unwrap_or_default())?;
        let made = self.inner.commit_described(call, durability)?;
        Ok(made.map(|made| {
            if self.fault.is("describes-another-version") {
                made.with_version("other")
            } else {
                made
            }
        }))
    }

    fn inherit(&mut self, call: &Call, source: &Metadata, existing: OnExisting) -> Result<()> {
        match &*self.fault.0 {
            "inherits-nothing" => self.inner.inherit(call, &Metadata::new(Kind::File), existing),
            "inherit-replaces" => self.inner.inherit(call, source, OnExisting::Replace),
            _ => self.inner.inherit(call, source, existing),
        }
    }

    fn expect_version(&mut self, call: &Call, expected: Option<&Metadata>) -> Result<()> {
        match (&*self.fault.0, expected) {
            ("expects-any-version", Some(_)) | ("expects-anything", None) => Ok(()),
            _ => self.inner.expect_version(call, expected),
        }
    }

    fn set_properties(&mut self, call: &Call, properties: &[(&str, &str)]) -> Result<()> {
        if self.fault.is("drops-properties") {
            Ok(())
        } else {
            self.inner.set_properties(call, properties)
        }
    }

    fn abort(self: Box<Self>, call: &Call) -> Result<()> {
        if self.fault.is("abort-commits") {
            self.inner.commit(call, Durability::Eventual)
        } else {
            self.inner.abort(call)
        }
    }

    fn flush(&mut self, call: &Call) -> Result<()> {
        self.flushes += 1;
        match &*self.fault.0 {
            "flush-does-nothing" => Ok(()),
            "one-part-for-each-flush" if self.flushes > 10_000 => {
                Err(Code::ResourceExhausted.because("too many parts"))
            }
            _ => self.inner.flush(call),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Fault(pub(crate) Arc<str>);

impl Fault {
    pub(crate) fn is(&self, name: &str) -> bool {
        &*self.0 == name
    }
}
