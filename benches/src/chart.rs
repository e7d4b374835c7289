//! The page's chart: a bar for each ratio that has a target.

use crate::row::Row;

const LABELS: f64 = 470.0;
const PER_UNIT: f64 = 180.0;
const LONGEST: f64 = 2.0;
const LINE: usize = 20;
const TOP: usize = 48;

pub(crate) fn draw(rows: &[Row]) -> String {
    let rows: Vec<_> = rows.iter().filter_map(|row| Some((row, row.bar?))).collect();
    let (x, bottom) =
        (|ratio: f64| LABELS + ratio.min(LONGEST) * PER_UNIT, TOP + rows.len() * LINE);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="{0}" height="{1}" fill="white"/>
<text x="{2}" y="18" text-anchor="end" font-weight="bold">Our time over the peer's. Shorter is better, and the black mark is the target.</text>
"##,
        x(LONGEST) + 50.0,
        bottom + 10,
        x(LONGEST),
    );
    for ratio in [0.0, 0.5, 1.0, 1.5, 2.0] {
        let (x, colour) = (x(ratio), if ratio == 1.0 { "#888" } else { "#ddd" });
        svg += &format!(
            "<text x=\"{x}\" y=\"40\" text-anchor=\"middle\">{ratio}</text><path d=\"M{x} 44V{bottom}\" stroke=\"{colour}\"/>\n"
        );
    }
    for (index, (row, [ratio, target])) in rows.into_iter().enumerate() {
        let (y, peer) = (TOP + index * LINE, row.cells[2].rsplit_once(':').unwrap_or_default().0);
        let label = format!("{} · {peer}", row.cells[0]).replace('`', "");
        let label = label.replace('&', "&amp;").replace('<', "&lt;");
        let (colour, text) = (if row.is_missed { "#d1603d" } else { "#3b7dbf" }, y + 12);
        svg += &format!(
            "<text x=\"{}\" y=\"{text}\" text-anchor=\"end\">{label}</text>",
            LABELS - 8.0
        );
        svg += &format!(
            "<rect x=\"{LABELS}\" y=\"{}\" width=\"{:.0}\" height=\"13\" fill=\"{colour}\"/>",
            y + 1,
            x(ratio) - LABELS
        );
        svg += &format!(
            "<path d=\"M{:.0} {}v17\" stroke=\"black\" stroke-width=\"2\"/>",
            x(target),
            y - 1
        );
        svg += &format!("<text x=\"{}\" y=\"{text}\">{ratio:.2}</text>\n", x(LONGEST) + 12.0);
    }
    svg + "</svg>\n"
}
