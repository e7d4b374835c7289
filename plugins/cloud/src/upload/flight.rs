//! The parts of one upload that are on their way.

use crate::net::{Payload, joined};
use crate::session::Session;
use crate::store::{Part, Parts};
use plugdock_sdk::{Call, Result};
use std::sync::Arc;
use tokio::task::JoinSet;

pub(super) struct Flight {
    pub(super) upload: Arc<dyn Parts>,
    /// Dropping it stops them.
    running: JoinSet<Result<(usize, String)>>,
    /// One for each part, filled in when it has arrived.
    pub(super) receipts: Vec<String>,
    sent: u64,
    /// Each running part holds a clone.
    token: Arc<()>,
}

impl Flight {
    pub(super) fn new(upload: Arc<dyn Parts>) -> Self {
        Self {
            upload,
            running: JoinSet::new(),
            receipts: Vec::new(),
            sent: 0,
            token: Arc::default(),
        }
    }

    pub(super) fn is_sending(&self) -> bool {
        Arc::strong_count(&self.token) > 1
    }

    pub(super) fn send(
        &mut self,
        session: &Session,
        call: &Call,
        body: Payload,
        is_last: bool,
    ) -> Result<()> {
        self.land(session, call, self.upload.parallel() - 1)?;
        let part = Part { index: self.receipts.len(), offset: self.sent, body, is_last };
        self.sent += part.body.len();
        self.receipts.push(String::new());
        let (upload, token) = (self.upload.clone(), self.token.clone());
        let send = async move {
            let (index, _token) = (part.index, token);
            Ok((index, upload.send(part).await?))
        };
        self.running.spawn_on(send, &session.tasks);
        Ok(())
    }

    /// Takes the receipts of the parts that have arrived, and waits until at most `left` are on their way.
    pub(super) fn land(&mut self, session: &Session, call: &Call, left: usize) -> Result<()> {
        loop {
            let (index, receipt) = match self.running.try_join_next() {
                None if self.running.len() <= left => return Ok(()),
                None => session.wait(call, async { joined(self.running.join_next().await) }),
                arrived => joined(arrived),
            }?;
            self.receipts[index] = receipt;
        }
    }
}
