//! The JSON of a safetensors header, or of an index. Every tensor of a checkpoint that opens can be read, whole and cut.

use crate::{accepted, texts, tree_of};
use plugdock::Files;
use plugdock_checkpoint::Checkpoint;
use tempfile::TempDir;

const HEADER: &str = r#"{"__metadata__":{"format":"pt"},"a":{"dtype":"F16","shape":[2,3],"data_offsets":[0,12]},
    "b":{"dtype":"F4","shape":[4,2],"data_offsets":[12,16]},"c":{"dtype":"BOOL","shape":[0,9],"data_offsets":[16,16]}}"#;

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let index = r#"{"metadata":{"note":"free text, which a reader passes over"},"weight_map":{"a":"./shard","c":"shard"}}"#;
    texts(&[HEADER, index])
}

fn with_data(header: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes()[..], header, &[7; 16]].concat()
}

pub(crate) fn check(json: &[u8]) -> bool {
    thread_local!(static TREE: (TempDir, Files) = tree_of(&[]));
    TREE.with(|(tree, files)| {
        let path = |name| tree.path().join(name);
        let contents = [with_data(json), json.into(), with_data(HEADER.as_bytes())];
        for (name, content) in ["one", "index.json", "shard"].into_iter().zip(contents) {
            std::fs::write(path(name), content).unwrap();
        }
        let open = |name| accepted(Checkpoint::open(files, path(name)));
        open("one").or_else(|| open("index.json")).inspect(read_all).is_some()
    })
}

fn read_all(checkpoint: &Checkpoint) {
    for tensor in checkpoint.tensors() {
        let halves = Vec::from_iter(tensor.shape.iter().map(|size| size / 2..*size));
        let parts =
            [&[][..], &halves].map(|ranges| accepted(checkpoint.part(&tensor.name, ranges)));
        for part in parts.iter().flatten() {
            let mut bytes = vec![0; part.byte_len()];
            checkpoint.read(vec![(part, &mut bytes)]).unwrap();
            assert!(bytes.len() <= 16 && bytes.iter().all(|byte| *byte == 7));
        }
    }
}
