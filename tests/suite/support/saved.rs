//! A text as people on any system save it.

/// Each has a name, and means the same as `text`.
pub fn forms(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let (marked, windows) =
        (format!("\u{feff}{text}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect();
    vec![
        ("clean", text.into()),
        ("a byte order mark", marked.into()),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("both", windows.clone().into()),
        ("UTF-16", utf16(u16::to_le_bytes)),
        ("big-endian UTF-16", utf16(u16::to_be_bytes)),
        ("no final newline", text.trim_end().into()),
        ("blank lines", format!("\n{}", text.replace('\n', "\n \n\n")).into()),
        ("trailing spaces", text.replace('\n', " \t\n").into()),
        ("indented", text.lines().map(|line| format!("    {line}\n")).collect::<String>().into()),
    ]
}
