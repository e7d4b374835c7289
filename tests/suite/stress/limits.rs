//! Input far past each stated limit, in a process with little memory and little processor time.

use crate::devices::vector;
use crate::support::*;
use plugdock::eager::{AnyTensor, Op, Tensor};
use plugdock::sdk::{Call, Capabilities, Entries, Filesystem, Metadata, Path, Plugin, Reader};
use plugdock::{Code, DType, Host, Result, TensorSpec};
use plugdock_graph::{Graph, Value};
use plugdock_test_servers::{Response, Server, TOKEN, Task};
use std::os::unix::fs::FileExt;

const MIB: usize = 1 << 20;

/// True in the capped process. Its children inherit the caps.
pub(super) fn is_capped() -> bool {
    is_alone_under(&["prlimit", "--data=400000000", "--cpu=20"], |_| ())
}

#[test]
fn the_cap_is_in_force() {
    assert!(!is_capped() || Vec::<u8>::new().try_reserve(500 * MIB).is_err());
}

#[test]
fn of_a_library() {
    if !is_capped() {
        return;
    }
    let refused = |library: &std::path::Path, words| {
        assert_fails(load(&Host::new(), library), Code::FailedPrecondition, &[words])
    };
    let entry = "PLUGDOCK_ENTRY(big, call, out) { return enter(call, out); }";
    refused(
        &Fixture::new(&[(
            "ALSO",
            &format!("PLUGDOCK_EXPORT char plugdock_manifest_big[1 << 30]; {entry}"),
        )])
        .path,
        "limit of 1 MiB",
    );
    let many: String = (0..5000)
        .map(|index| format!("PLUGDOCK_EXPORT const char plugdock_manifest_p{index} = 0; "))
        .collect();
    refused(&Fixture::new(&[("ALSO", &many)]).path, "limit of 256 plugins");
    refused(&Fixture::named("fixture", &"s".repeat(400), "1").path, "at most 64 characters");

    // The file is large enough for the symbols that it claims.
    let fixture = Fixture::new(&[]);
    let (bytes, file) = (
        std::fs::read(&fixture.path).unwrap(),
        std::fs::File::options().write(true).open(&fixture.path).unwrap(),
    );
    let sections = usize::from_ne_bytes(bytes[40..48].try_into().unwrap());
    let symbols = (sections..).step_by(64).find(|at| bytes[at + 4] == 11).unwrap();
    file.write_all_at(&(24u64 << 30).to_ne_bytes(), symbols as u64 + 32)
        .and(file.set_len(32 << 30))
        .unwrap();
    refused(&fixture.path, "limit of 256 MiB");
}

#[test]
fn of_options_and_the_commands_files() {
    if !is_capped() {
        return;
    }
    assert_fails(
        Host::builder().config_file("/dev/zero").build(),
        Code::InvalidArgument,
        &["limit of 1 MiB"],
    );
    assert_fails(
        host_loading(&[], &[("file.root", &"a".repeat(32 * MIB))]).check_options(),
        Code::InvalidArgument,
        &["limit of 1 MiB"],
    );
    let scratch = Scratch::new();
    scratch.write("nested.toml", format!("a = {}", "[".repeat(500_000)));
    scratch.plugdock("--config nested.toml plugins").fails(&["not valid TOML"]);
    scratch.plugdock("serve --listen 127.0.0.1:0 --token-file /dev/zero").fails(&["4096"]);
    let model = std::fs::File::create(scratch.path("model")).unwrap();
    model.write_all_at(&(1u64 << 33).to_le_bytes(), 0).and(model.set_len(1 << 34)).unwrap();
    scratch.plugdock("tensors model").fails(&["limit"]);
}

/// Each directory holds another.
struct Bottomless;

impl Filesystem for Bottomless {
    fn capabilities(&self) -> Capabilities {
        Capabilities::LIST | Capabilities::DIRECTORIES
    }

    fn stat(&self, _: &Call, _: Path) -> Result<Metadata> {
        Ok(Metadata::directory())
    }

    fn open(&self, _: &Call, _: Path) -> Result<Box<dyn Reader>> {
        Err(Code::FailedPrecondition.into())
    }

    fn list(&self, _: &Call, _: Path, entries: &mut Entries) -> Result<()> {
        entries.emit("d", &Metadata::directory())
    }
}

#[test]
fn of_uris_patterns_and_trees() {
    static PLUGIN: Plugin =
        Plugin::new("deep", "1").filesystem(&["deep"], |_, _| Ok(Box::new(Bottomless)));
    if !is_capped() {
        return;
    }
    let host = host_loading(&["zip"], &[]);
    host.register(&PLUGIN).unwrap();
    let (files, nested) =
        (host.files(), format!("{}a.zip{}", "zip://{".repeat(10_000), "}/a".repeat(10_000)));
    assert_fails(files.stat(nested), Code::ResourceExhausted, &["more than 32 deep"]);
    assert_fails(
        files.glob(format!("deep://{}", "*a".repeat(4 * MIB))),
        Code::InvalidArgument,
        &["4096"],
    );
    assert_fails(
        files.walk("deep://", |_| Ok(())),
        Code::ResourceExhausted,
        &["more than 4096 deep"],
    );
    assert_fails(files.glob("deep://**/x?"), Code::ResourceExhausted, &["more than 4096 deep"]);
}

#[test]
fn of_object_stores_and_the_web() {
    if !is_capped() {
        return;
    }
    let server = Server::answering(|head, _| match head.path()[1..].parse::<u64>() {
        Ok(0) => Response::new(200, "arrived").with("etag", "\"1\""),
        Ok(left) => Response::new(302, "").with("location", format!("/{}", left - 1)),
        Err(_) => Response::new(200, vec![b' '; 80 * MIB]),
    });
    let url = server.url();
    let files = |option| {
        host_loading(
            &["cloud"],
            &[("gs.endpoint", &url), ("gs.anonymous", "true"), ("gs.metadata", "false"), option],
        )
        .files()
    };
    let usual = files(("gs.retries", "0"));
    assert_eq!(usual.read(format!("{url}/10")).unwrap(), b"arrived");
    assert_fails(
        usual.read(format!("{url}/1000000")),
        Code::FailedPrecondition,
        &["more than 10 times"],
    );
    assert_fails(
        usual.stat(format!("gs://bucket/{}", "k".repeat(8 * MIB))),
        Code::InvalidArgument,
        &["1024 bytes"],
    );
    assert_fails(usual.list("gs://bucket"), Code::ResourceExhausted, &["limit of 64 MiB"]);
    assert_fails(
        files(("gs.part_size", "1TiB")).stat("gs://bucket"),
        Code::InvalidArgument,
        &["part_size"],
    );
    assert_fails(files(("gs.memory", "1")).stat("gs://bucket"), Code::InvalidArgument, &["memory"]);
    let scratch = Scratch::new();
    let mut cat =
        scratch.plugdock(&format!("cat s3://bucket/a -o s3.metadata=false -o s3.endpoint={url}"));
    cat.env("AWS_SHARED_CREDENTIALS_FILE", "/dev/zero").fails(&["/dev/zero", "limit of 16 MiB"]);
}

fn nest(graph: &Graph, flag: &Value) -> Result<Vec<Value>> {
    graph.while_loop(&[flag], |_, now| Ok(now[0].clone()), |body, now| nest(body, &now[0]), None)
}

#[test]
fn of_tensors_ops_and_graphs() -> Result<()> {
    if !is_capped() {
        return Ok(());
    }
    let host = host_loading(&[], &[("cpu.memory", "64MiB")]);
    let (cpu, graph) = (host.device("cpu")?, Graph::new(&host));
    let one = vector(&cpu, &[1f32]);
    assert_fails(
        Tensor::new(&cpu, &vec![1; MIB], &[1u8]),
        Code::InvalidArgument,
        &["at most 64 dimensions"],
    );
    assert_fails(one.reshape(&vec![1; MIB]), Code::InvalidArgument, &["at most 64 dimensions"]);
    assert_fails(Tensor::concat(&vec![&one; MIB], 0), Code::InvalidArgument, &["65536"]);
    assert_fails(one.expand(&[1 << 62, 1 << 62]), Code::InvalidArgument, &["overflows"]);
    assert_fails(one.expand(&[1 << 40]), Code::ResourceExhausted, &[]);
    let flag = TensorSpec::new(DType::BOOL, &[]);
    assert_fails(
        graph.named(&"n".repeat(8 * MIB)).placeholder(flag),
        Code::InvalidArgument,
        &["at most 4096 bytes"],
    );
    assert_fails(
        nest(&graph, &graph.placeholder(flag)?),
        Code::ResourceExhausted,
        &["more than 32 deep"],
    );
    Ok(())
}

/// These loops are within the limits. Work that grew faster than they do would use up the processor time.
#[test]
fn wide_and_deep_loops_are_differentiated_under_the_cap() -> Result<()> {
    /// Each variable starts at a constant, so only a second iteration brings `x` to it.
    fn deep(graph: &Graph, start: &Value, x: &Value, depth: usize) -> Result<Vec<Value>> {
        let step = |body: &Graph, now: &[Value]| {
            let inner =
                if depth == 1 { x.clone() } else { deep(body, start, x, depth - 1)?.remove(0) };
            body.add_all(&Op::new("Add"), &[&now[0], &inner])
        };
        graph.while_loop(&[start], is_negative, step, None)
    }
    fn is_negative(graph: &Graph, now: &[Value]) -> Result<Value> {
        graph.add(&Op::new("Less"), &[&now[0], &graph.add(&Op::new("Neg"), &[&now[0]])?])
    }
    if !is_capped() {
        return Ok(());
    }
    let (graph, scalar) = (Graph::new(&host_loading(&[], &[])), TensorSpec::new(DType::F32, &[]));
    let (x, start) = (graph.placeholder(scalar)?, graph.placeholder(scalar)?);
    let mut initial = vec![&start; 20_000];
    initial[19_999] = &x;
    let shift = |body: &Graph, now: &[Value]| {
        now[1..].iter().chain(&now[..1]).map(|next| body.add(&Op::new("Neg"), &[next])).collect()
    };
    for last in
        [graph.while_loop(&initial, is_negative, shift, None)?, deep(&graph, &start, &x, 32)?]
    {
        assert!(graph.add_gradients(&[&last[0]], &[&x], None, None)?[0].is_some());
    }
    Ok(())
}

#[test]
fn of_workers_and_servers() -> Result<()> {
    if !is_capped() {
        return Ok(());
    }
    assert_fails(
        isolating_all(&[]).files().stat("a".repeat(20 * MIB)),
        Code::InvalidArgument,
        &["limit of 16 MiB"],
    );
    let scratch = Scratch::new();
    let task = Task::start(
        scratch.plugdock("serve --memory-per-client 8MiB --plugin").arg(build::library("pair")),
    );
    let host = host_adding(wired().job("far", [task.address]), &[], &[("job.far.token", TOKEN)]);
    let (far, names) = (
        host.device("/job:far/pair")?,
        (0..5000).map(|index| format!("a{index}")).collect::<Vec<_>>(),
    );
    let one: AnyTensor = vector(&far, &[1f32]).into();
    assert_fails(
        Op::new("pair.Swap").with("text", &*"t".repeat(20 * MIB)).run(&[&one]),
        Code::InvalidArgument,
        &["limit of 2 MiB"],
    );
    let many = names.iter().fold(Op::new("pair.Swap"), |op, name| op.with(name, 1));
    assert_fails(many.run(&[&one]), Code::InvalidArgument, &["at most 256 attributes"]);
    assert_fails(
        Tensor::<u8>::zeros(&far, &[1 << 40]).and_then(|zeros| zeros.wait()),
        Code::ResourceExhausted,
        &["for each client"],
    );
    one.wait()
}
