//! How `ls` and `stat` show what is known of a file.

use crate::output::insert_bytes;
use plugdock::{Kind, Metadata, Uri};
use serde_json::{Map, Value};

pub(super) fn kind(metadata: &Metadata) -> &'static str {
    match metadata.kind() {
        Kind::File => "file",
        Kind::Directory => "directory",
        Kind::Link => "link",
        _ => "other",
    }
}

pub(super) fn mode(metadata: &Metadata) -> Option<String> {
    metadata.mode().map(|mode| format!("{mode:04o}"))
}

pub(super) fn modified(metadata: &Metadata) -> Option<jiff::Timestamp> {
    metadata.modified()?.try_into().ok()
}

pub(super) fn json(uri: &Uri, name: &[u8], metadata: &Metadata) -> Map<String, Value> {
    let mut object = Map::new();
    insert_bytes(&mut object, "name", name);
    insert_bytes(&mut object, "uri", &uri.to_bytes());
    object.insert("kind".into(), kind(metadata).into());
    object.insert("size".into(), metadata.size().into());
    object.insert("modified".into(), modified(metadata).map(|time| time.to_string()).into());
    object.insert("mode".into(), mode(metadata).into());
    match metadata.version() {
        Some(version) => insert_bytes(&mut object, "version", version),
        None => drop(object.insert("version".into(), Value::Null)),
    }
    object
}
