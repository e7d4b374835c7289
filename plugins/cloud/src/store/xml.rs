//! Reading the XML in which S3 and Azure answer.

use super::malformed;
use crate::net::Answer;
use plugdock_sdk::{Code, Result};
use roxmltree::{Document, Node};

/// Gives `read` the document's root, which must be called `name`. S3 can send an error under a status of 200.
pub(super) fn read<T>(
    answer: &Answer,
    name: &str,
    read: impl FnOnce(Node) -> Result<T>,
) -> Result<T> {
    let text = str::from_utf8(&answer.body).map_err(malformed)?;
    // A server that is at work sends spaces to keep the connection open, even before the declaration.
    let document = Document::parse(text.trim_start()).map_err(malformed)?;
    match document.root_element() {
        root if root.has_tag_name(name) => read(root),
        root if root.has_tag_name("Error") => Err(answer.describe(Code::FailedPrecondition)),
        _ => Err(malformed(format_args!("it is no {name}"))),
    }
}

pub(super) fn children<'a, 'i>(
    node: Node<'a, 'i>,
    name: &'a str,
) -> impl Iterator<Item = Node<'a, 'i>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

/// The text of the first child of that name, unless it is empty.
pub(super) fn text<'a>(node: Node<'a, '_>, name: &'a str) -> Option<&'a str> {
    children(node, name).next()?.text()
}

pub(super) fn required<'a>(node: Node<'a, '_>, name: &'a str) -> Result<&'a str> {
    text(node, name).ok_or_else(|| malformed(format_args!("it has no {name}")))
}

pub(super) fn decoded(text: &str) -> Result<String> {
    Ok(percent_encoding::percent_decode_str(text).decode_utf8().map_err(malformed)?.into())
}
