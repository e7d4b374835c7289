//! The example program, on the real model.

use crate::support::*;
use serde_json::Value;
use std::path::Path;
use std::process::Command;

const QUERY: &str = "How do I bake bread?";
const CLOSEST: &str = "Knead the dough, let it rise, and put the loaf in a hot oven.";
pub const SENTENCES: [&str; 3] =
    ["The train to Lyon leaves at nine.", CLOSEST, "Cats sleep most of the day."];

pub fn model() -> &'static Path {
    Path::new(option_env!("PLUGDOCK_TEST_MODEL").unwrap_or_default()).parent().unwrap()
}

pub fn minilm(scratch: &Scratch, plugins: &[&str], line: &str) -> Command {
    let mut command = scratch.command(build::example("minilm"));
    for name in ["posix", "cpu"].iter().chain(plugins) {
        command.arg("--plugin").arg(build::library(name));
    }
    command.args(line.split_whitespace());
    command
}

/// Compares the program's tokens with those of `tokenizers`, and its embeddings with onnxruntime's.
pub fn assert_matches(command: &mut Command, sentences: &[&str]) -> Outcome {
    let outcome = command.args(["--json", QUERY]).args(sentences).succeeds();
    let (ours, theirs) = (
        outcome.json(),
        python("embeddings.py").arg(model()).arg(QUERY).args(sentences).succeeds().json(),
    );
    let ranking = ours["ranking"].as_array().unwrap();
    assert_eq!((ranking.len(), &ranking[0]["text"]), (sentences.len(), &CLOSEST.into()));
    for entry in ranking.iter().chain([&ours["query"]]) {
        let expected = &theirs[entry["text"].as_str().unwrap()];
        assert_eq!(entry["tokens"], expected["tokens"], "{}", entry["text"]);
        let [ours, theirs] = [entry, expected].map(|entry: &Value| {
            serde_json::from_value::<Vec<f64>>(entry["embedding"].clone()).unwrap()
        });
        assert!(
            ours.len() == 384 && ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= 1e-4),
            "{}",
            entry["text"]
        );
    }
    outcome
}

#[test]
#[cfg_attr(not(has_model), ignore = "needs the model that cargo xtask test downloads")]
fn embeddings_match_onnxruntime() {
    let long = "An unending story goes on and on. ".repeat(50);
    let odd = [
        "",
        "Ünïcödé Straße, naïve CAFÉ: 東京タワー!",
        "tab\tand\u{7}bell\u{200b} 🦀 x²—y… don't $5.00",
        &"z".repeat(101),
        &long,
    ];
    assert_matches(minilm(&Scratch::new(), &[], "").arg(model()), &[&SENTENCES[..], &odd].concat());
}

#[test]
#[cfg_attr(not(has_model), ignore = "needs the model that cargo xtask test downloads")]
fn it_runs_from_an_archive_on_the_logging_device_asynchronously() {
    let scratch = Scratch::new();
    let pack = "import sys, zipfile; z = zipfile.ZipFile('m.zip', 'w'); [z.write(f'{sys.argv[1]}/{n}', n) for n in sys.argv[2:]]; z.close()";
    scratch
        .command("python3")
        .args(["-c", pack])
        .arg(model())
        .args(["vocab.txt", "model.safetensors"])
        .succeeds();
    let line = "--device logging --asynchronous -v -o logging.trace=trace.json zip://{m.zip}";
    let outcome = assert_matches(&mut minilm(&scratch, &["logging", "zip"], line), &SENTENCES);
    assert_mentions(
        &outcome.stderr,
        &["f32[30522, 384] arrives from the host", "Softmax(f32[4, 12, "],
    );
    assert!(!outcome.stderr.contains("soft placement"));
    assert_mentions(
        &std::fs::read_to_string(scratch.path("trace.json")).unwrap(),
        &["\"LayerNormalization\""],
    );
}

#[test]
#[cfg_attr(not(has_model), ignore = "needs the model that cargo xtask test downloads")]
fn a_device_with_only_matmul_runs_it_through_soft_placement() {
    let outcome = assert_matches(
        minilm(&Scratch::new(), &["matmul"], "--device matmul -v").arg(model()),
        &SENTENCES,
    );
    assert_mentions(&outcome.stderr, &["matmul:0 lacks Gelu(f32)", "to matmul:0 for MatMul"]);
    assert!(!outcome.stderr.contains("lacks MatMul"));
}

#[test]
#[cfg_attr(not(has_model), ignore = "needs the model that cargo xtask test downloads")]
fn it_prints_a_ranking_and_names_what_is_wrong_with_a_model() {
    let scratch = Scratch::new();
    let text = minilm(&scratch, &[], "").arg(model()).arg(QUERY).args(SENTENCES).succeeds().text();
    assert!(text.lines().count() == 3 && text.lines().next().unwrap().ends_with(CLOSEST), "{text}");

    let vocabulary = std::fs::read_to_string(model().join("vocab.txt")).unwrap();
    scratch.write("vocab.txt", format!("\u{feff}{}", vocabulary.replace('\n', "\r\n")));
    let weights = std::fs::read(model().join("model.safetensors")).unwrap();
    for (len, words) in [
        (3, "not a safetensors file"),
        (100, "not a safetensors file"),
        (1 << 20, "the file has only"),
    ] {
        scratch.write("model.safetensors", &weights[..len]);
        minilm(&scratch, &[], ". a b").fails(&["model.safetensors", words]);
    }
    scratch.write("model.safetensors", &weights);
    assert_eq!(minilm(&scratch, &[], ".").arg(QUERY).args(SENTENCES).succeeds().text(), text);
}
