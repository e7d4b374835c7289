//! Every number, size, offset and declaration in the two C headers.

use super::facts::{Facts, assert_broken, assert_kept};
use crate::support::*;
use regex_lite::Regex;

fn facts(header: &str) -> Facts {
    let all = |pattern: &str, text: &str| -> Vec<Vec<String>> {
        let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let groups = |found: regex_lite::Captures| {
            found.iter().flatten().map(|group| words(group.as_str())).collect()
        };
        Regex::new(pattern).unwrap().captures_iter(text).map(groups).collect()
    };
    let (header, mut lines) = (Regex::new("//.*").unwrap().replace_all(header, ""), Vec::new());
    for found in all(r"(?m)^#define (PLUGDOCK_\w+) [(\d]", &header) {
        let (name, relation) = (&found[1], if found[1].ends_with("_API") { ">=" } else { "=" });
        let relation = if name == "PLUGDOCK_OLDEST_HOST_API" { "=" } else { relation };
        lines.push(format!("printf(\"{name} {relation} %lld\\n\", (long long){name});"));
    }
    for found in all(r"(?m)^struct (\w+) \{([^}]*)\};", &header) {
        let (name, relation) =
            (&found[1], if found[2].contains("struct_size") { ">=" } else { "=" });
        lines.push(format!("printf(\"sizeof {name} {relation} %zu\\n\", sizeof({name}));"));
        for found in all(r"[^;(]*?(?:\(\*(\w+)\)[^;]*|(\w+)(?:\[\w+\])?);", &found[2]) {
            let (declaration, field) = (&found[0], &found[1]);
            lines.push(format!(
                "printf(\"{name} at %03zu, %zu bytes: {declaration}\\n\", offsetof({name}, {field}), sizeof((({name} *)0)->{field}));"
            ));
        }
    }
    let scratch = Scratch::new();
    let main =
        format!("{header}\n#include <stdio.h>\nint main(void) {{\n{}\n}}\n", lines.join("\n"));
    scratch.write("facts.c", main.replace("#include \"plugdock_plugin.h\"", ""));
    let printed = scratch.script("", "cc facts.c; ./a.out").succeeds().text();
    let declarations = [
        all(r"(?m)^(?:typedef [^;{]*|\w[\w ]*?[ *]plugdock_\w+\([^;{]*\));", &header),
        all(r"(?m)^static inline [^{]*\)", &header),
        all(r"(?m)^#define PLUGDOCK_\w+\([^)]*\)", &header),
    ];
    let declarations = declarations.into_iter().flatten().map(|mut found| found.remove(0));
    printed.lines().map(str::to_owned).chain(declarations).collect()
}

#[test]
fn numbers_sizes_offsets_and_declarations_are_kept() {
    let header =
        [plugdock::sdk::abi::C_HEADER, include_str!("../../../host/capi/include/plugdock.h")]
            .concat();
    assert_kept("headers", &facts(&header));
    for (old, new, noticed) in [
        ("  uint64_t in_use;", "  uint64_t spare;\n  uint64_t in_use;", "bytes: uint64_t peak"),
        ("  uint64_t size_hint;", "", "sizeof PlugdockWriteOptions >= 24"),
        ("  size_t stride;", "  size_t stride;\n  size_t more;", "sizeof PlugdockArray = 24"),
        ("uint64_t *offset);", "uint32_t *offset);", "(*tell)"),
        ("PLUGDOCK_READER_ABI 1", "PLUGDOCK_READER_ABI 2", "PLUGDOCK_READER_ABI = 1"),
        ("uint64_t milliseconds", "uint32_t milliseconds", "plugdock_files_set_timeout"),
    ] {
        assert_broken("headers", &facts(&header.replace(old, new)), &[noticed]);
    }
}
