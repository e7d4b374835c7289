//! The status table: what each operation gives on each kind of path.

use super::Op;
use plugdock::Code::{AlreadyExists, FailedPrecondition, NotFound, Unimplemented};
use plugdock::{Capabilities, Code, WriteMode};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Missing,
    ParentMissing,
    File,
    EmptyDirectory,
    FullDirectory,
    ThroughFile,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// The only path, or the source.
    Subject,
    Target,
}

pub(super) enum Allowed {
    Success,
    Failure(Vec<Code>),
    /// It changes nothing, and may fail with one of these.
    NothingOr(Vec<Code>),
    /// The rules do not say.
    Anything,
}

pub(super) fn allowed(op: Op, role: Role, state: State, capabilities: Capabilities) -> Allowed {
    let code = with_real_directories(op, role, state);
    let is_directory = matches!(state, State::EmptyDirectory | State::FullDirectory);
    if (op, role) == (Op::Rename, Role::Subject)
        && is_directory
        && !capabilities.contains(Capabilities::RENAME_DIRECTORIES)
    {
        let missing = (!capabilities.contains(Capabilities::DIRECTORIES)).then_some(NotFound);
        return Allowed::Failure(
            [FailedPrecondition, Unimplemented].into_iter().chain(missing).collect(),
        );
    }
    if capabilities.contains(Capabilities::DIRECTORIES) {
        return code.map_or(Allowed::Success, |code| Allowed::Failure(vec![code]));
    }

    // A directory is only a prefix of files' names.
    let creates = role == Role::Target || matches!(op, Op::Write(_) | Op::Abandon(_));
    match (state, code) {
        _ if matches!(op, Op::CreateDir | Op::CreateDirs | Op::DeleteDir) => Allowed::Anything,
        (State::EmptyDirectory, _) => Allowed::Anything,
        (State::FullDirectory, _) if !capabilities.contains(Capabilities::LIST) => {
            Allowed::Anything
        }
        (State::ParentMissing, _) if creates => Allowed::Success,
        (State::ThroughFile | State::FullDirectory, _) if creates => Allowed::Anything,
        (_, Some(FailedPrecondition)) => Allowed::Failure(vec![FailedPrecondition, NotFound]),
        (_, Some(code)) => Allowed::Failure(vec![code]),
        (_, None) => Allowed::Success,
    }
}

fn with_real_directories(op: Op, role: Role, state: State) -> Option<Code> {
    const OK: Option<Code> = None;
    const ABSENT: Option<Code> = Some(NotFound);
    const EXISTS: Option<Code> = Some(AlreadyExists);
    const WRONG: Option<Code> = Some(FailedPrecondition);
    // Missing, parent missing, a file, an empty directory, a directory with something in it.
    let row = match op {
        _ if role == Role::Target => [OK, ABSENT, OK, WRONG, WRONG],
        Op::Write(WriteMode::CreateNew) | Op::Abandon(WriteMode::CreateNew) => {
            [OK, ABSENT, EXISTS, WRONG, WRONG]
        }
        Op::Write(_) | Op::Abandon(_) => [OK, ABSENT, OK, WRONG, WRONG],
        Op::Read | Op::Map | Op::DeleteFile | Op::Copy => [ABSENT, ABSENT, OK, WRONG, WRONG],
        Op::CreateDir => [OK, ABSENT, EXISTS, EXISTS, EXISTS],
        Op::CreateDirs => [OK, OK, WRONG, OK, OK],
        Op::DeleteDir => [ABSENT, ABSENT, WRONG, OK, WRONG],
        Op::Stat | Op::StatLink | Op::DeleteTree | Op::Rename | Op::Move => {
            [ABSENT, ABSENT, OK, OK, OK]
        }
        Op::List | Op::Walk => [ABSENT, ABSENT, WRONG, OK, OK],
    };
    if state == State::ThroughFile { WRONG } else { row[state as usize] }
}
