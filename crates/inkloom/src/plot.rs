//! Plots, as SVG.

use std::path::{Path, PathBuf};

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::generate::Distribution;
use crate::model::CurvePoint;
use crate::{Error, Result, message};

const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(0x22, 0x28, 0x31);
const BLUE: RGBColor = RGBColor(0x2f, 0x6f, 0xb5);
const ORANGE: RGBColor = RGBColor(0xd9, 0x6b, 0x1f);
const GRID: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);
/// Ends every plot, so that a later one may replace it, but no other drawing.
const SIGNATURE: &str = "<!-- drawn by inkloom -->\n";

type Drawn = std::result::Result<(), Box<dyn std::error::Error>>;

fn svg(size: (u32, u32), draw: impl FnOnce(&DrawingArea<SVGBackend, plotters::coord::Shift>) -> Drawn) -> String {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    area.fill(&WHITE).map_err(Into::into).and_then(|()| draw(&area)).expect("drawing into a string cannot fail");
    drop(area);
    text + SIGNATURE
}

/// Refuses a path that a plot must not be written to.
pub fn check_path<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>, force: bool) -> Result<()> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
        return Err(Error::Usage(message!(plot, " draws an SVG, so ", (path.display()), " must end in .svg")));
    }
    let is_ours = path.is_file() && std::fs::read_to_string(path).is_ok_and(|text| text.ends_with(SIGNATURE));
    crate::files::check_output(path, inputs, force || is_ours)
}

/// Like [`check_path`], for a plot that is written along with a model's `output`.
pub fn check_path_beside<'a>(
    path: &Path,
    output: Option<&Path>,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
    force: bool,
) -> Result<()> {
    check_path(path, inputs, force)?;
    // Neither file need exist yet, but their folders do.
    let resolved =
        |path: &Path| Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    if output.is_some_and(|output| resolved(output) == resolved(path)) {
        return Err(Error::Usage(message!(plot, " and ", output, " name the same file")));
    }
    Ok(())
}

/// The training and held-out losses over a run.
pub fn loss_curves(history: &[CurvePoint]) -> String {
    let train: Vec<_> = history.iter().map(|point| (point.step as f64, point.train_loss)).collect();
    let valid: Vec<_> = history.iter().filter_map(|point| Some((point.step as f64, point.valid_loss?))).collect();
    let losses = || train.iter().chain(&valid).map(|&(_, loss)| loss);
    let (low, high) = (losses().reduce(f64::min).unwrap_or(0.0), losses().fold(0.0, f64::max));
    let (margin, steps) = (0.06 * (high - low) + 0.005, train.last().map_or(1.0, |&(step, _)| step));
    // The legend has the top of the plot to itself.
    svg((720, 420), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(20)
            .x_label_area_size(48)
            .y_label_area_size(64)
            .build_cartesian_2d(0.0..steps * 1.02, low - margin..high + 4.0 * margin)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .label_style((FONT, 16, &INK))
            .x_labels(8)
            .y_labels(8)
            .x_label_formatter(&|step| format!("{step:.0}"))
            .x_desc("step")
            .y_desc("nats per character")
            .draw()?;
        for (name, points, colour) in [("training", &train, BLUE), ("held out", &valid, ORANGE)] {
            if !points.is_empty() {
                let line = LineSeries::new(points.iter().copied(), colour.filled().stroke_width(2)).point_size(3);
                let swatch = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], colour.stroke_width(2));
                chart.draw_series(line)?.label(name).legend(swatch);
            }
        }
        let mut legend = chart.configure_series_labels();
        Ok(legend.position(SeriesLabelPosition::UpperRight).label_font((FONT, 16, &INK)).draw()?)
    })
}

/// The next tokens as bars, with a column for each temperature.
pub fn next_tokens(distributions: &[Distribution]) -> String {
    const ROW: i32 = 26;
    const TOP: i32 = 46;
    const COLUMN: i32 = 200;
    const BAR: f64 = 136.0;
    let labels: Vec<_> = distributions.iter().take(1).flat_map(|first| &first.next).map(|next| next.label()).collect();
    let left = 36 + labels.iter().map(|label| label.len().min(2 * label.chars().count()) as i32 * 9).max().unwrap_or(0);
    let size = (left + COLUMN * distributions.len() as i32, TOP + ROW * labels.len() as i32 + 12);
    svg((size.0 as u32, size.1 as u32), |area| {
        let style = |size: u32, side| (FONT, size, &INK).into_text_style(area).pos(Pos::new(side, VPos::Center));
        for (row, label) in (0..).zip(&labels) {
            area.draw_text(label, &style(19, HPos::Right), (left - 12, TOP + ROW * row + ROW / 2))?;
        }
        for (x, distribution) in (left..).step_by(COLUMN as usize).zip(distributions) {
            area.draw_text(&format!("temperature {}", distribution.temperature), &style(18, HPos::Left), (x, TOP / 2))?;
            for (y, next) in (TOP..).step_by(ROW as usize).zip(&distribution.next) {
                for (share, colour) in [(1.0, GRID), (next.probability, BLUE)] {
                    area.draw(&Rectangle::new(
                        [(x, y + 4), (x + (BAR * share).round() as i32, y + ROW - 4)],
                        colour.filled(),
                    ))?;
                }
                area.draw_text(
                    &format!("{:.1}%", 100.0 * next.probability),
                    &style(15, HPos::Left),
                    (x + BAR as i32 + 6, y + ROW / 2),
                )?;
            }
        }
        Ok(())
    })
}
