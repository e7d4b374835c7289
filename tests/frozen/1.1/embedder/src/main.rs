//! Goes through what 1.1 has added to the Rust API, in the current directory. Its argument is the frozen plugin.
#![allow(deprecated)]

mod files;

use plugdock::eager::Tensor;
use plugdock::sdk::{Extension, OpRequest, Outputs, Precision, Subgraph};
use plugdock::{Call, Code, DType, Host, Manifest, Result};
use plugdock_check::Check;
use plugdock_checkpoint::Checkpoint;

#[repr(C)]
struct Number {
    get: extern "C" fn() -> u64,
}

// SAFETY: the plugin declares the same.
const NUMBER: Extension<Number> = unsafe { Extension::new("frozen.number/1") };

extern "C" fn seven() -> u64 {
    7
}

fn plugins(library: &str) -> Result<Host> {
    let manifest = Manifest::read(library)?.remove(0);
    let (grant, option) = (&manifest.grants[2], &manifest.options[0]);
    assert_eq!((grant.key, &*grant.value, &*grant.reason), ("connect", "443", "To connect"));
    assert!(option.required && option.path);

    let builder = Host::builder().extension(NUMBER.offer(&Number { get: seven }));
    let host = builder.option("one.file", "s/a").build()?;
    host.register(&plugdock_posix::PLUGIN)?;
    host.register(&plugdock_cpu::PLUGIN)?;
    // SAFETY: the tests built it.
    unsafe { host.load(library) }?;
    assert!(host.plugins().iter().all(|plugin| !plugin.sandboxed));
    assert_eq!(host.extension("frozen11", &NUMBER)?.map(|number| (number.get)()), Some(11));
    assert_eq!(host.files().counters("one://")?, [("offered".into(), 7)]);

    let locked = Host::builder().sandbox("frozen11").lock_file("missing.lock").build();
    assert!(locked.is_err_and(|error| error.code() == Code::NotFound));
    Ok(host)
}

fn subgraph(host: &Host) -> Result<()> {
    let (chip, call) = (host.device("kept_chip")?, Call::new());
    assert_eq!(chip.interface().precision(&call)?, Precision::Tf32);
    let tensor = Tensor::new(&chip, &[2], &[1f32, 2.0])?;
    let (handle, mut graph) = (tensor.handle()?, Subgraph::default());
    graph.ops.push(OpRequest::new("Add", [DType::F32; 2]));
    let inputs = [graph.add_input(handle.spec()), graph.add_constant(handle)];
    let sums = graph.add_node("sum".into(), 0, &inputs, [handle.spec()]);
    graph.outputs.extend(sums);
    let (op, mut results) = (chip.interface().prepare_subgraph(&call, graph)?, [None]);
    op.execute(&call, std::slice::from_ref(handle), &mut Outputs::new(&[], &mut results))?;
    let (sum, mut bytes) = (results[0].take().expect("it has an output"), [0; 4]);
    chip.interface().copy_to_host(&call, &sum, 4, &mut bytes)?;
    assert_eq!(f32::from_ne_bytes(bytes), 4.0);
    Ok(())
}

fn checkpoint(host: &Host) -> Result<()> {
    let header = br#"{"w":{"dtype":"U8","shape":[2,3],"data_offsets":[0,6]}}"#;
    let len = (header.len() as u64).to_le_bytes();
    host.files().write("kept://m.safetensors", [&len[..], header, b"abcdef"].concat())?;
    let checkpoint = Checkpoint::open(&host.files(), "kept://m.safetensors")?;
    let stored = checkpoint.tensors().next().expect("it has one");
    assert_eq!((&*stored.name, stored.dtype, &*stored.dtype_name), ("w", Some(DType::U8), "u8"));
    assert!(stored.shape == [2, 3] && stored.bytes.end - stored.bytes.start == 6);
    let (part, mut bytes) = (checkpoint.part("w", &[0..2, 1..3])?, [0; 4]);
    checkpoint.read(vec![(&part, &mut bytes)])?;
    assert!(part.shape() == [2, 2] && part.byte_len() == 4 && bytes == *b"bcef");
    assert_eq!(checkpoint.load(&host.device("cpu")?, &[part])?[0].shape(), [2, 2]);
    Ok(())
}

fn main() -> Result<()> {
    let host = plugins(&std::env::args().nth(1).unwrap_or_default())?;
    files::run(&host.files())?;
    subgraph(&host)?;
    checkpoint(&host)?;
    let report = Check::new(&plugdock_posix::PLUGIN).filter("status/stat").jobs(2).run(|_| ())?;
    assert!(report.passed() && report.notes.iter().all(|note| !note.is_empty()));
    assert!(!report.cases.iter().any(|case| case.has_hung()));
    Ok(())
}
