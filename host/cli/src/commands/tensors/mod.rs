//! `plugdock tensors`

mod header;
mod input;
mod reducer;
mod summary;

use crate::args::Format;
use crate::operands::is_dash;
use crate::output::{self, cells};
use crate::{progress, report};
use header::Stored;
use input::Input;
use plugdock::{Code, Host, Result, Uri};
use reducer::Reducer;
use serde_json::{Value, json};
use std::ffi::OsStr;
use summary::{Figure, Summary};

/// How many elements are in memory at a time, however large their tensor is.
const CHUNK: u64 = 1 << 17;

pub(super) fn run(host: &Host, uri: &OsStr, device: &str, format: Format) -> Result<()> {
    let (uri, reducer) = (Uri::new(uri), Reducer::new(host.device(device)?));
    let name = if is_dash(&uri) { "standard input".into() } else { format!("{uri:#}") };
    let mut results = summarise_all(&mut Input::open(&host.files(), &uri)?, &reducer)
        .map_err(|error| error.context(format_args!("cannot summarise {name}")))?;
    results.sort_unstable_by(|(a, _), (b, _)| a.name.cmp(&b.name));
    if format.json {
        output::print_json(&results.iter().map(to_json).collect::<Value>())?;
    } else {
        let titles = cells(["NAME", "DTYPE", "SHAPE", "MIN", "MAX", "MEAN", "NAN", "INF"]);
        let rows: Vec<_> = std::iter::once(titles).chain(results.iter().map(to_row)).collect();
        output::print(|out| output::table(out, "<<<>>>>>", &rows))?;
    }
    for (Stored { name, dtype_name, .. }, _) in
        results.iter().filter(|(_, summary)| summary.is_none())
    {
        report::failure(&Code::Unimplemented.because(format!(
            "cannot summarise the tensor {name:?}: its type, {dtype_name}, is not supported"
        )));
    }
    Ok(())
}

/// Reads the file once, from start to end, so that a pipe or an object store streams it.
fn summarise_all(file: &mut Input, reducer: &Reducer) -> Result<Vec<(Stored, Option<Summary>)>> {
    let (tensors, end) = header::read(file)?;
    let _bar = progress::show(|| Some(end));
    let (mut results, mut buffer) = (Vec::new(), Vec::new());
    for tensor in tensors {
        let summary = summarise(file, &tensor, reducer, &mut buffer)?;
        results.push((tensor, summary));
    }
    match file.read_at(end, &mut [0])? {
        0 => Ok(results),
        _ => Err(header::surplus()),
    }
}

fn summarise(
    file: &mut Input,
    tensor: &Stored,
    reducer: &Reducer,
    buffer: &mut Vec<u8>,
) -> Result<Option<Summary>> {
    let Some(dtype) = tensor.dtype else { return Ok(None) };
    let (mut summary, step) = (Summary::default(), CHUNK * dtype.size() as u64);
    for offset in tensor.bytes.clone().step_by(step as usize) {
        buffer.resize(step.min(tensor.bytes.end - offset) as usize, 0);
        let filled = file.read_at(offset, buffer)?;
        if filled < buffer.len() {
            return Err(header::cut_off(tensor, offset + filled as u64));
        }
        reducer
            .add(&mut summary, dtype, buffer)
            .map_err(|error| error.context(format_args!("the tensor {:?}", tensor.name)))?;
        progress::advance(filled as u64);
    }
    Ok(Some(summary))
}

fn figures(summary: &Option<Summary>) -> [Option<Figure>; 5] {
    let count = |count: u64| Some(Figure::Integer(count.into()));
    summary.as_ref().map_or([None; 5], |summary| {
        [summary.min, summary.max, summary.mean(), count(summary.nan), count(summary.inf)]
    })
}

fn to_json((tensor, summary): &(Stored, Option<Summary>)) -> Value {
    let [min, max, mean, nan, inf] =
        figures(summary).map(|figure| figure.map_or(Value::Null, Figure::to_json));
    json!({
        "name": tensor.name, "dtype": tensor.dtype_name, "shape": tensor.shape,
        "min": min, "max": max, "mean": mean, "nan": nan, "inf": inf,
    })
}

fn to_row((tensor, summary): &(Stored, Option<Summary>)) -> Vec<String> {
    let mut row = cells([&tensor.name, &tensor.dtype_name, &format!("{:?}", tensor.shape)]);
    row.extend(
        figures(summary).map(|figure| figure.map_or("-".into(), |figure| figure.to_string())),
    );
    row
}
