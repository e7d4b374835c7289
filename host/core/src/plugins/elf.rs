//! Finding manifests in a shared library without loading it.
//!
//! The file is read, not mapped: a mapped file that is being overwritten raises `SIGBUS`.

use super::refusal;
use crate::{Error, Result};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::read::{ReadCache, ReadRef, StringTable};
use object::{NativeEndian, elf};
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub(super) const MANIFEST_PREFIX: &str = "plugdock_manifest_";
pub(super) const ENTRY_PREFIX: &str = "plugdock_entry_";

pub(super) const MAX_MANIFEST: u64 = 1 << 20;
const MAX_SYMBOL_TABLE: u64 = 256 << 20;
const MAX_PLUGINS: usize = 256;

type Header = elf::FileHeader64<NativeEndian>;
type Segment = elf::ProgramHeader64<NativeEndian>;
type Symbol = elf::Sym64<NativeEndian>;
const ENDIAN: NativeEndian = NativeEndian {};

/// The bytes of one `plugdock_manifest_<name>` symbol.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct RawManifest {
    pub(super) name: String,
    pub(super) bytes: Vec<u8>,
}

/// The parts of a library that say what is in it.
struct Tables<'a> {
    data: &'a ReadCache<File>,
    segments: &'a [Segment],
    symbols: &'a [Symbol],
    names: &'a [u8],
}

/// Refuses a library that this machine could not load.
fn with_tables<T>(path: &Path, work: impl FnOnce(Tables) -> Result<T>) -> Result<T> {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(refusal("it is not a regular file"));
    }
    let (data, file_len) = (&ReadCache::new(file), metadata.len());
    let header = native_header(data, file_len)?;
    let cut_off = |_| truncated(file_len);
    let segments = header.program_headers(ENDIAN, data).map_err(cut_off)?;
    let inside =
        |(offset, len): (u64, u64)| offset.checked_add(len).is_some_and(|end| end <= file_len);
    if !segments.iter().all(|segment| inside(segment.file_range(ENDIAN))) {
        return Err(truncated(file_len));
    }

    let sections = header.section_headers(ENDIAN, data).map_err(cut_off)?;
    let symbols = sections.iter().find(|section| section.sh_type(ENDIAN) == elf::SHT_DYNSYM);
    let symbols = symbols.ok_or_else(|| {
        refusal(
            "it has no section of dynamic symbols; if its section headers were stripped, keep them",
        )
    })?;
    let names =
        sections.get(symbols.sh_link(ENDIAN) as usize).ok_or_else(|| truncated(file_len))?;
    if symbols.sh_size(ENDIAN).max(names.sh_size(ENDIAN)) > MAX_SYMBOL_TABLE {
        return Err(refusal("its symbol table is larger than the limit of 256 MiB"));
    }
    let names = names.data(ENDIAN, data).map_err(cut_off)?;
    let symbols: &[Symbol] = symbols.data_as_array(ENDIAN, data).map_err(cut_off)?;
    work(Tables { data, segments, symbols, names })
}

/// Gives `each` the name of every symbol that a library has or must get, and whether it is the latter.
pub fn symbols(path: &Path, each: &mut dyn FnMut(&str, bool)) -> Result<()> {
    with_tables(path, |Tables { symbols, names, .. }| {
        for symbol in
            symbols.iter().filter(|symbol| !(symbol.is_undefined(ENDIAN) && symbol.is_weak()))
        {
            let name = symbol.name(ENDIAN, StringTable::<&[u8]>::new(names)).unwrap_or_default();
            each(&String::from_utf8_lossy(name), symbol.is_undefined(ENDIAN));
        }
        Ok(())
    })
}

/// All the manifests in a library, sorted by name.
pub(super) fn read_manifests(path: &Path) -> Result<Vec<RawManifest>> {
    with_tables(path, manifests_in)
}

fn manifests_in(Tables { data, segments, symbols, names }: Tables) -> Result<Vec<RawManifest>> {
    let entries = exported(symbols, names, ENTRY_PREFIX)?;
    let mut manifests = Vec::new();
    for (name, symbol) in exported(symbols, names, MANIFEST_PREFIX)? {
        if !entries.iter().any(|(entry, _)| *entry == name) {
            return Err(refusal(format!(
                "it exports {MANIFEST_PREFIX}{name} but not {ENTRY_PREFIX}{name}"
            )));
        }
        let len = symbol.st_size(ENDIAN);
        if len > MAX_MANIFEST {
            return Err(refusal(format!(
                "{MANIFEST_PREFIX}{name} is larger than the limit of 1 MiB"
            )));
        }
        let offset =
            segments.iter().find_map(|segment| file_offset(segment, symbol.st_value(ENDIAN), len));
        let bytes = offset.and_then(|offset| data.read_bytes_at(offset, len).ok());
        let bytes = bytes.ok_or_else(|| {
            refusal(format!("{MANIFEST_PREFIX}{name} is not constant data in the file"))
        })?;
        manifests.push(RawManifest { name, bytes: bytes.to_vec() });
    }
    if manifests.is_empty() {
        let is_tensorflows = !exported(symbols, names, "TF_InitPlugin")?.is_empty();
        let remedy = if is_tensorflows {
            "; it is one of TensorFlow's, which --tensorflow-plugin loads"
        } else {
            ""
        };
        return Err(refusal(format!(
            "it is not a plugdock plugin: it exports no {MANIFEST_PREFIX}<name> symbol{remedy}"
        )));
    }
    manifests.sort_by(|a, b| a.name.cmp(&b.name));
    manifests.dedup_by(|a, b| a.name == b.name);
    Ok(manifests)
}

fn truncated(file_len: u64) -> Error {
    refusal(format!("it is truncated or damaged: its headers point past its {file_len} bytes"))
}

fn native_header<'a>(data: impl ReadRef<'a>, file_len: u64) -> Result<&'a Header> {
    if data.read_bytes_at(0, 4) != Ok(b"\x7fELF") {
        return Err(refusal("it is not a shared library: it does not start as an ELF file does"));
    }
    // These fields are in the same place in every kind of ELF file.
    let Ok(&[_, _, _, _, class, order, .., first, second]) = data.read_bytes_at(0, 20) else {
        return Err(truncated(file_len));
    };
    let (is_64_bit, is_little_endian) = (class == 2, order == 1);
    let machine = if is_little_endian {
        u16::from_le_bytes([first, second])
    } else {
        u16::from_be_bytes([first, second])
    };
    let (theirs, ours) = (architecture(machine), std::env::consts::ARCH);
    if theirs != ours || !is_64_bit || is_little_endian != cfg!(target_endian = "little") {
        let bits = if is_64_bit { 64 } else { 32 };
        let order = if is_little_endian { "little" } else { "big" };
        return Err(refusal(format!(
            "it was built for another architecture: {theirs} ({bits}-bit, {order}-endian), but this host is {ours}"
        )));
    }
    let header = Header::parse(data).map_err(|_| truncated(file_len))?;
    if header.e_type(ENDIAN) != elf::ET_DYN {
        return Err(refusal("it is an ELF file, but not a shared library"));
    }
    Ok(header)
}

/// Rust's name for an ELF machine number.
fn architecture(machine: u16) -> String {
    match elf::Machine(machine) {
        elf::EM_X86_64 => "x86_64".into(),
        elf::EM_AARCH64 => "aarch64".into(),
        elf::EM_RISCV => "riscv64".into(),
        elf::EM_PPC64 => "powerpc64".into(),
        elf::EM_S390 => "s390x".into(),
        elf::EM_LOONGARCH => "loongarch64".into(),
        elf::EM_386 => "x86".into(),
        elf::EM_ARM => "arm".into(),
        _ => format!("ELF machine {machine}"),
    }
}

/// The defined symbols whose names start with `prefix`, by the rest of their names.
fn exported<'a>(
    symbols: &'a [Symbol],
    names: &[u8],
    prefix: &str,
) -> Result<Vec<(String, &'a Symbol)>> {
    let table: StringTable = StringTable::new(names);
    let has_prefix = |symbol: &&Symbol| {
        names
            .get(symbol.st_name(ENDIAN) as usize..)
            .is_some_and(|name| name.starts_with(prefix.as_bytes()))
    };
    let found = symbols.iter().filter(|symbol| !symbol.is_undefined(ENDIAN)).filter(has_prefix);
    let named = found.take(MAX_PLUGINS + 1).filter_map(|symbol| {
        let name = &symbol.name(ENDIAN, table).ok()?[prefix.len()..];
        // Cut short, a name that is too long is still invalid.
        Some((plugdock_sdk::Path::new(&name[..name.len().min(256)]).to_string(), symbol))
    });
    let named: Vec<_> = named.collect();
    if named.len() > MAX_PLUGINS {
        return Err(refusal(format!("it holds more than the limit of {MAX_PLUGINS} plugins")));
    }
    Ok(named)
}

fn file_offset(segment: &Segment, address: u64, len: u64) -> Option<u64> {
    let start = address.checked_sub(segment.p_vaddr(ENDIAN))?;
    let holds = segment.p_type(ENDIAN) == elf::PT_LOAD
        && start.checked_add(len)? <= segment.p_filesz(ENDIAN);
    holds.then(|| segment.p_offset(ENDIAN) + start)
}
