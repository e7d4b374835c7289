//! It gives the right results.

use super::{check_with, host_with, stand_in};
use crate::devices::{minilm, onnx, windows};
use crate::support::*;
use plugdock::eager::Op;
use serde_json::{Map, Value, json};

#[track_caller]
fn assert_passes(settings: &str, line: &str) -> Value {
    let report = check_with(stand_in::directory(), settings, line);
    assert!(report["ok"] == true, "{:#?}", cases(&report, "failed"));
    report
}

/// The cases that did not apply, apart from those for subgraphs, which the plugin does not compile.
fn skipped(report: &Value) -> Vec<&str> {
    skipped_cases(report).into_iter().filter(|name| !name.starts_with("subgraph/")).collect()
}

/// A BERT of two layers and two heads, with random weights.
fn write_small_model(scratch: &Scratch) {
    const WIDTH: usize = 64;
    let mut shapes = Vec::new();
    let mut affine = |name: String, weight: &[usize]| {
        shapes.extend([
            (format!("{name}.weight"), weight.to_vec()),
            (format!("{name}.bias"), weight[..1].to_vec()),
        ]);
    };
    affine("embeddings.LayerNorm".into(), &[WIDTH]);
    for table in ["word", "position", "token_type"] {
        affine(format!("embeddings.{table}_embeddings"), &[16, WIDTH]);
    }
    for layer in ["encoder.layer.0", "encoder.layer.1"] {
        for part in ["self.query", "self.key", "self.value", "output.dense"] {
            affine(format!("{layer}.attention.{part}"), &[WIDTH, WIDTH]);
        }
        affine(format!("{layer}.intermediate.dense"), &[100, WIDTH]);
        affine(format!("{layer}.output.dense"), &[WIDTH, 100]);
        ["attention.output", "output"]
            .into_iter()
            .for_each(|part| affine(format!("{layer}.{part}.LayerNorm"), &[WIDTH]));
    }
    let (mut header, mut end) = (Map::new(), 0);
    for (name, shape) in shapes {
        let start = end;
        end += 4 * shape.iter().product::<usize>();
        header.insert(name, json!({"dtype": "F32", "shape": shape, "data_offsets": [start, end]}));
    }
    let header = Value::Object(header).to_string();
    let values =
        noise(end / 4).into_iter().flat_map(|byte| (f32::from(byte) / 255.0 - 0.5).to_le_bytes());
    scratch.write(
        "model.safetensors",
        [&header.len().to_le_bytes()[..], header.as_bytes(), &values.collect::<Vec<_>>()].concat(),
    );
    scratch.write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\none\ntwo\nthree\n");
}

with_tools! {
    fn it_has_every_op_and_passes_the_compliance_suite() {
        let report = assert_passes("", "");
        assert_eq!(skipped(&report), ["transfer/lent", "transfer/past-4-gib"]);
        assert_eq!(report["cases"][0]["device"], "cuda:0");
    }

    // Without spare blocks, every result starts as poison.
    fn its_ops_pass_on_the_second_gpu_of_a_cuda_13_driver_without_cublas() {
        assert_passes("version=13000", "--device cuda:1 --filter op/ --seed 1 -o cuda.cublas=false -o cuda.spare=0");
    }

    fn it_passes_on_an_old_gpu_that_has_no_pools_and_no_bf16_in_cublas() {
        for filter in ["order/", "transfer/", "errors/", "op/Gemm"] {
            assert_passes("pools=0 major=6", &format!("--filter {filter} --seed 2 -o cuda.spare=4KiB"));
        }
    }

    fn it_multiplies_in_tf32_if_it_may_and_says_so() {
        if is_alone(|command| _ = command.env("LD_LIBRARY_PATH", stand_in::directory())) {
            for (allowed, square) in [("false", 1.0 + 1.0 / 1024.0 + 1.0 / 4_194_304.0), ("true", 1.0)] {
                let gpu = host_with(&[("cuda.tf32", allowed)]).device("cuda").unwrap();
                let x = plugdock::eager::Tensor::new(&gpu, &[1, 1], &[1f32 + 1.0 / 2048.0]).unwrap();
                assert_eq!(x.matmul(&x).unwrap().item().unwrap(), square);
            }
            assert_passes("", "--filter op/MatMul -o cuda.tf32=true");
        }
    }

    fn it_passes_the_onnx_node_cases() {
        stand_in::run("", || {
            let host = host_with(&[("cuda.spare", "0")]);
            let (ours, all) = (host.device("cuda")?.ops()?, host.device("cpu")?.ops()?);
            assert!(all.iter().all(|op| ours.contains(op)));
            onnx::assert_node_cases_pass(&host, "cuda");
            Ok(())
        });
    }

    fn a_window_may_be_vastly_larger_than_its_input() {
        stand_in::run("", || windows::assert_vast_windows_work(&host_with(&[]).device("cuda")?));
    }

    fn random_windows_match_the_cpu() {
        stand_in::run("", || {
            let (host, mut random) = (host_with(&[]), fastrand::Rng::with_seed(1));
            let (cuda, cpu, mut fitting) = (host.device("cuda")?, host.device("cpu")?, 0);
            for _ in 0..200 {
                let (rank, [groups, channels, filters]) = (random.usize(1..=3), [2, 2, 5].map(|most| random.usize(1..=most)));
                let mut list = |len, range: std::ops::Range<i64>| Vec::from_iter((0..len).map(|_| random.i64(range.clone())));
                let (lens, taps, strides, dilations, pads) = (list(rank, 0..8), list(rank, 1..4), list(rank, 1..5), list(rank, 1..3), list(2 * rank, 0..4));
                let shape = |first: [usize; 2], rest: &[i64]| Vec::from_iter(first.into_iter().chain(rest.iter().map(|size| *size as usize)));
                let (x, w) = (shape([2, groups * channels], &lens), shape([groups * filters, channels], &taps));
                let conv = (Op::new("Conv").with("group", groups as i64), &[&x[..], &w, &w[..1]][..]);
                for (op, shapes) in [conv, (Op::new("MaxPool").with("kernel_shape", taps), &[&x])] {
                    let op = op.with("strides", strides.clone()).with("dilations", dilations.clone()).with("pads", pads.clone());
                    let [ours, theirs] = [&cuda, &cpu].map(|device| windows::on_whole_numbers(device, &op, shapes).map_err(|error| error.code()));
                    assert!(ours == theirs, "{op:?} of {shapes:?}");
                    fitting += usize::from(ours.is_ok());
                }
            }
            assert!(fitting > 250, "only {fitting} windows fit");
            Ok(())
        });
    }

    fn a_convolution_whose_windows_do_not_fit_in_memory_goes_block_by_block() {
        stand_in::run("", || {
            let host = host_with(&[("cuda.memory", "20MiB"), ("cuda.spare", "0")]);
            let conv = Op::new("Conv").with("group", 2);
            // The windows take 22 MiB: those of one image, and then those of three together.
            for x in [[1, 2, 3799], [3, 2, 1546]] {
                let on = |device| windows::on_whole_numbers(&host.device(device)?, &conv, &[&x, &[2, 1, 420], &[2]]);
                assert!(on("cuda")? == on("cpu")?, "{x:?}");
            }
            Ok(())
        });
    }

    fn a_small_encoder_matches_the_cpu() {
        let scratch = Scratch::new();
        write_small_model(&scratch);
        let embeddings = |line: &str| -> Vec<f64> {
            let mut command = minilm::minilm(&scratch, &["cuda"], &format!("{line} -v --json ."));
            let outcome = command.args(["one two", "three two one one three"]).env("LD_LIBRARY_PATH", stand_in::directory()).succeeds();
            assert!(!outcome.stderr.contains("soft placement"), "{}", outcome.stderr);
            let json = outcome.json();
            [&json["query"], &json["ranking"][0]].iter().flat_map(|entry| entry["embedding"].as_array().unwrap()).map(|value| value.as_f64().unwrap()).collect()
        };
        let expected = embeddings("--device cpu");
        assert!(expected.len() == 128 && expected[..64] != expected[64..]);
        for line in ["--device cuda", "--device cuda:1 --asynchronous -o cuda.cublas=false"] {
            let actual = embeddings(line);
            assert!(actual.len() == 128 && actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{line}: {actual:?}");
        }
    }
}

#[test]
#[cfg_attr(not(all(full, has_model)), ignore = "slow: cargo xtask test --full")]
fn the_real_model_matches_onnxruntime() {
    let scratch = Scratch::new();
    let mut command = minilm::minilm(&scratch, &["cuda"], "--device cuda");
    minilm::assert_matches(
        command.env("LD_LIBRARY_PATH", stand_in::directory()).arg(minilm::model()),
        &minilm::SENTENCES,
    );
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn it_passes_on_more_seeds_and_large_shapes() {
    for seed in 3..6 {
        assert_passes("", &format!("--filter op/ --seed {seed} -o cuda.spare=0"));
    }
    assert_eq!(skipped(&assert_passes("", "--large")), ["transfer/lent"]);
}

#[test]
#[cfg_attr(not(full), ignore = "needs a release build: cargo xtask test --full")]
fn the_gpu_bundle_runs_anywhere_and_reports_a_failure() {
    let (scratch, dist) = (
        Scratch::new(),
        std::path::Path::new(option_env!("PLUGDOCK_TEST_DIST").unwrap_or_default()),
    );
    scratch.command("cp").arg("-a").arg(dist.with_file_name("gpu-bundle")).arg("bundle").succeeds();
    let run = |settings: &str| {
        let mut command = scratch.command(scratch.path("bundle/run"));
        command
            .args(["--rehearsal", "report.md"])
            .env("LD_LIBRARY_PATH", stand_in::directory())
            .env("STAND_IN", settings);
        (
            command.finish().status.code(),
            std::fs::read_to_string(scratch.path("report.md")).unwrap(),
        )
    };
    let (status, report) = run("");
    assert_eq!(status, Some(0), "{report}");
    assert_mentions(
        &report,
        &["Stand-in 0", "| passed |", "| MatMul", "| Copy to the second GPU | passed"],
    );
    let (status, report) = run("skip=cuMemcpyPeerAsync");
    assert_eq!(status, Some(1), "{report}");
    assert_mentions(&report, &["| FAILED |", "transfer/between-devices"]);
}
