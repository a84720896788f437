//! Draws SVG. A picture has no script, style sheet or font of its own, so it looks the same in a
//! page, a README and a paper.

mod axis;
pub(super) mod bars;
pub(super) mod lines;
pub(super) mod strips;
pub(super) mod timeline;

use std::fmt;

use crate::report::escape::Markup;

const INK: &str = "#1c2128";
const MUTED: &str = "#5a6470";
const GRID: &str = "#e3e7eb";
/// Mostly Okabe and Ito's colours, which stay distinct for colour-blind readers.
const PALETTE: [&str; 8] = [
    "#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#333333", "#a89f00",
];
/// Enough for a character of the 12-unit font, on average.
const CHARACTER: f64 = 6.2;
const MARGIN: f64 = 16.0;
/// The width of a picture that has a row of the page to itself.
pub(super) const WIDE: f64 = 1144.0;

/// A title, and a line under it that says where the figures come from.
#[derive(Clone, Copy)]
pub(super) struct Heading<'a>(pub(super) &'a str, pub(super) &'a str);

/// It displays as a whole SVG file.
pub struct Picture {
    pub(super) width: f64,
    height: f64,
    title: String,
    body: String,
}

#[derive(Clone, Copy)]
enum Anchor {
    Start,
    Middle,
    End,
}

impl Picture {
    /// The first free row under the heading.
    const TOP: f64 = 58.0;

    fn new(Heading(title, subtitle): Heading<'_>, width: f64) -> Self {
        let mut picture = Self {
            width,
            height: Self::TOP,
            title: title.into(),
            body: String::new(),
        };
        picture.add(format_args!(
            r#"<text x="{MARGIN}" y="26" font-size="15" font-weight="600" fill="{INK}">{}</text>"#,
            Markup(title)
        ));
        picture.text((MARGIN, 40.0), Anchor::Start, MUTED, subtitle);
        picture
    }

    /// One below the other.
    pub(super) fn stack<'a>(title: &str, pictures: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self {
            width: 1.0,
            height: 0.0,
            title: title.into(),
            body: String::new(),
        };
        for picture in pictures {
            let top = all.height;
            all.add(format_args!(
                r#"<g transform="translate(0 {top:.0})">{}</g>"#,
                picture.body
            ));
            (all.width, all.height) = (all.width.max(picture.width), top + picture.height);
        }
        all
    }

    fn add(&mut self, element: fmt::Arguments<'_>) {
        self.body += &format!("{element}\n");
    }

    /// `y` is the middle of the text's height.
    fn text(&mut self, (x, y): (f64, f64), anchor: Anchor, colour: &str, text: &str) {
        let anchor = match anchor {
            Anchor::Start => "",
            Anchor::Middle => r#" text-anchor="middle""#,
            Anchor::End => r#" text-anchor="end""#,
        };
        let (y, text) = (y + 4.0, Markup(text));
        self.add(format_args!(
            r#"<text x="{x:.1}" y="{y:.1}" fill="{colour}"{anchor}>{text}</text>"#
        ));
    }

    fn line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str, width: f64) {
        self.add(format_args!(
            r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{colour}" stroke-width="{width}"/>"#
        ));
    }

    /// A browser shows `tip` under the pointer.
    fn rectangle(&mut self, [x, y, width, height]: [f64; 4], colour: &str, tip: &str) {
        self.add(format_args!(
            r#"<rect x="{x:.2}" y="{y:.1}" width="{width:.2}" height="{height:.1}" fill="{colour}"><title>{}</title></rect>"#,
            Markup(tip)
        ));
    }

    /// Lays a legend out in rows from `top`, and returns its bottom. `mark` draws entry `n`'s key
    /// in the 22 units from a point.
    fn legend<'a>(
        &mut self,
        top: f64,
        labels: impl Iterator<Item = &'a str>,
        mark: impl Fn(&mut Self, usize, (f64, f64)),
    ) -> f64 {
        let (mut x, mut y) = (MARGIN, top + 8.0);
        for (index, label) in labels.enumerate() {
            let width = 28.0 + text_width(label) + 4.0;
            if x > MARGIN && x + width > self.width {
                (x, y) = (MARGIN, y + 18.0);
            }
            mark(self, index, (x, y));
            self.text((x + 28.0, y), Anchor::Start, INK, label);
            x += width;
        }
        y + 10.0
    }

    /// A legend of filled boxes, by label and colour.
    fn swatches(&mut self, top: f64, entries: &[(&str, &str)]) -> f64 {
        self.legend(
            top,
            entries.iter().map(|it| it.0),
            |picture, index, (x, y)| {
                let (label, colour) = entries[index];
                picture.rectangle([x + 6.0, y - 5.5, 16.0, 11.0], colour, label);
            },
        )
    }

    /// The picture as an element with these extra attributes. In a page it needs none.
    pub(super) fn element(&self, attributes: &str) -> String {
        let (width, height, title) = (self.width, self.height, Markup(&self.title));
        format!(
            r##"<svg{attributes} width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}" role="img" aria-label="{title}" font-family="Helvetica, Arial, sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
{}</svg>
"##,
            self.body
        )
    }
}

impl fmt::Display for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.element(r#" xmlns="http://www.w3.org/2000/svg""#))
    }
}

fn text_width(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER
}

/// Where a plot starts, to the right of its rows' labels.
fn left_of<'a>(labels: impl Iterator<Item = &'a str>) -> f64 {
    labels.map(text_width).fold(0.0, f64::max).min(WIDE / 2.0) + MARGIN + 10.0
}

/// Black or white, whichever reads better on `#rrggbb`.
fn ink_on(colour: &str) -> &'static str {
    let bits = u32::from_str_radix(&colour[1..], 16).unwrap_or(0);
    let [_, red, green, blue] = bits.to_be_bytes().map(u32::from);
    if 3 * red + 6 * green + blue > 1400 {
        INK
    } else {
        "#fff"
    }
}
