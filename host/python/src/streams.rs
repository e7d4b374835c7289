//! Open files, on which `python/plugdock/_streams.py` builds `io` objects.

use crate::buffers::{Blank, Borrowed};
use crate::calls::{Held, on_files};
use plugdock::{File, FileWriter, ReadRange, Result};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::io::Write;

#[pyclass(frozen, module = "plugdock._native")]
pub(crate) struct Reader(pub(crate) Held<File>);

#[pymethods]
impl Reader {
    fn size(&self, py: Python) -> PyResult<Option<u64>> {
        on_files(py, || Ok(self.0.stat()?.size()))
    }

    fn read_into(&self, offset: u64, buffer: &Bound<PyAny>) -> PyResult<usize> {
        let mut borrowed = Borrowed::new(buffer)?;
        let bytes = borrowed.bytes_mut()?;
        on_files(buffer.py(), || self.0.read_at(offset, bytes))
    }

    fn read_at<'py>(
        &self,
        py: Python<'py>,
        offset: u64,
        len: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let mut blank = Blank::new(py, len)?;
        on_files(py, || self.0.read_at(offset, blank.cleared()))
            .map(|filled| blank.finish(py, filled))
    }

    fn read_ranges<'py>(
        &self,
        py: Python<'py>,
        spans: Vec<(u64, usize)>,
    ) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let mut blanks =
            spans.iter().map(|(_, len)| Blank::new(py, *len)).collect::<PyResult<Vec<_>>>()?;
        let counts: Vec<_> = on_files(py, || {
            let ranges = spans
                .iter()
                .zip(&mut blanks)
                .map(|((offset, _), blank)| ReadRange::new(*offset, blank.cleared()));
            let mut ranges: Vec<_> = ranges.collect();
            self.0
                .read_ranges(&mut ranges)
                .map(|()| ranges.iter().map(|range| range.filled).collect())
        })?;
        Ok(blanks.into_iter().zip(counts).map(|(blank, filled)| blank.finish(py, filled)).collect())
    }
}

/// A second thread that uses it meanwhile gets an error, and so does a forked child, where a lock would hang.
#[pyclass(module = "plugdock._native")]
pub(crate) struct Writer(std::sync::Mutex<Held<FileWriter>>);

fn closed() -> PyErr {
    PyValueError::new_err("I/O operation on closed file")
}

impl Writer {
    pub(crate) fn new(writer: FileWriter) -> Self {
        Self(Held::new(writer).into())
    }

    /// The mutex is never locked. It is there because Python's objects must be `Sync`.
    fn held(&mut self) -> &mut Held<FileWriter> {
        self.0.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn step<T: Send>(
        &mut self,
        py: Python,
        step: impl FnOnce(&mut FileWriter) -> Result<T> + Send,
    ) -> PyResult<T> {
        let writer = self.held().get_mut().ok_or_else(closed)?;
        on_files(py, || step(writer))
    }
}

#[pymethods]
impl Writer {
    fn write(&mut self, data: &Bound<PyAny>) -> PyResult<usize> {
        let borrowed = Borrowed::new(data)?;
        let bytes = borrowed.bytes();
        self.step(data.py(), |writer| writer.append(bytes)).map(|()| bytes.len())
    }

    fn tell(&mut self, py: Python) -> PyResult<u64> {
        self.step(py, FileWriter::tell)
    }

    fn flush(&mut self, py: Python) -> PyResult<()> {
        self.step(py, |writer| Ok(writer.flush()?))
    }

    fn commit(&mut self, py: Python) -> PyResult<()> {
        let writer = self.held().take().ok_or_else(closed)?;
        on_files(py, || writer.commit())
    }

    /// It raises nothing of its own, since it is called on the way out of another failure.
    fn abort(&mut self, py: Python) -> PyResult<()> {
        let writer = self.held().take();
        on_files(py, || {
            drop(writer);
            Ok(())
        })
    }
}
