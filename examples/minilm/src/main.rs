//! Ranks sentences by how close their meaning is to a query's.

use clap::Parser;
use minilm::{Encoder, Tokenizer};
use plugdock::eager::{Executor, Tensor};
use plugdock::{Code, Host, Result, Uri};
use serde_json::json;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// So that memory does not grow with the number of sentences.
const BATCH: usize = 32;

/// Ranks sentences by how close their meaning is to a query's. Plugins are found as plugdock finds them.
#[derive(Parser)]
struct Arguments {
    /// Load this plugin too
    #[arg(long = "plugin", value_name = "LIB")]
    plugins: Vec<PathBuf>,
    /// Set a plugin's option
    #[arg(short, value_name = "NAME.KEY=VALUE")]
    options: Vec<String>,
    /// The device that does the arithmetic
    #[arg(long, default_value = "cpu")]
    device: String,
    /// Queue the ops on an asynchronous executor
    #[arg(long)]
    asynchronous: bool,
    /// Show what the host and the plugins log
    #[arg(short)]
    verbose: bool,
    /// Print JSON, with the tokens and the embeddings
    #[arg(long)]
    json: bool,
    /// The URI of a directory with all-MiniLM-L6-v2's model.safetensors and vocab.txt
    model: String,
    /// What to compare the sentences with
    query: String,
    /// What to rank
    #[arg(required = true)]
    sentences: Vec<String>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let level = if arguments.verbose { tracing::Level::INFO } else { tracing::Level::WARN };
    tracing_subscriber::fmt()
        .with_max_level(level)
        .without_time()
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("minilm: {error}");
            ExitCode::FAILURE
        }
    }
}

#[allow(unsafe_code)]
fn host(arguments: &Arguments) -> Result<Host> {
    let mut builder = plugdock_wire::Wire::new().attach(Host::builder()).environment();
    for option in &arguments.options {
        let (name, value) = option
            .split_once('=')
            .ok_or_else(|| Code::InvalidArgument.because("-o takes NAME.KEY=VALUE"))?;
        builder = builder.option(name, value);
    }
    let host = builder.build()?;
    // SAFETY: the user vouches for a library by naming it, or by installing it on the search path.
    unsafe {
        arguments.plugins.iter().try_for_each(|library| host.load(library).map(drop))?;
        host.discover(plugdock::search_path());
    }
    host.check_options().map(|()| host)
}

fn run(arguments: &Arguments) -> Result<()> {
    let (host, model) = (host(arguments)?, Uri::new(&arguments.model));
    let (files, device) = (host.files(), host.device(&arguments.device)?);
    let executor =
        if arguments.asynchronous { Executor::asynchronous()? } else { Executor::current() };
    let _scopes = (executor.scope(), device.scope());
    let tokenizer = Tokenizer::load(&files, &model.join("vocab.txt"))?;
    let encoder = Encoder::load(&files, &model.join("model.safetensors"), &device)?;

    let texts: Vec<_> = [&arguments.query].into_iter().chain(&arguments.sentences).collect();
    let tokens: Vec<_> = texts.iter().map(|text| tokenizer.encode(text)).collect();
    let batches =
        tokens.chunks(BATCH).map(|batch| encoder.embed(batch)).collect::<Result<Vec<_>>>()?;
    let embeddings = Tensor::concat(&batches.iter().collect::<Vec<_>>(), 0)?;
    let similarities = embeddings.matmul(&embeddings.slice(0, 0, 1)?.reshape(&[-1])?)?.to_vec()?;
    let mut order: Vec<_> = (1..texts.len()).collect();
    order.sort_by(|a, b| similarities[*b].total_cmp(&similarities[*a]));

    let mut out = std::io::stdout().lock();
    if arguments.json {
        let (values, width) = (embeddings.to_vec()?, embeddings.shape()[1]);
        let entry = |index: usize| json!({"text": texts[index], "similarity": similarities[index], "tokens": tokens[index], "embedding": values[index * width..][..width]});
        return Ok(writeln!(
            out,
            "{}",
            json!({"query": entry(0), "ranking": order.into_iter().map(entry).collect::<Vec<_>>()})
        )?);
    }
    // As a path displays, with control characters escaped.
    order.into_iter().try_for_each(|index| {
        Ok(writeln!(
            out,
            "{:7.4}  {}",
            similarities[index],
            plugdock::sdk::Path::new(texts[index])
        )?)
    })
}
