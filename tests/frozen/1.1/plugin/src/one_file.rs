use plugdock_sdk::*;

pub(crate) struct OneFile(pub(crate) Context);

impl OneFile {
    fn file(&self) -> Result<&std::path::Path> {
        self.0.path("file").ok_or(Code::InvalidArgument.into())
    }
}

impl Filesystem for OneFile {
    fn capabilities(&self) -> Capabilities {
        Capabilities::VARY
    }

    fn capabilities_at(&self, _: &Call, _: Path) -> Result<Capabilities> {
        Ok(Capabilities::IGNORE_CASE | Capabilities::PERSIST)
    }

    fn stat(&self, _: &Call, _: Path) -> Result<Metadata> {
        Ok(Metadata::from(&std::fs::metadata(self.file()?)?))
    }

    fn open(&self, _: &Call, _: Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(FileReader::open(self.file()?)?))
    }

    /// What the host offers, for an embedder to see that it arrived.
    fn counters(&self, _: &Call, counters: &mut Counters) -> Result<()> {
        counters("offered", self.0.extension(&crate::NUMBER).map_or(0, |number| (number.get)()))
    }
}
