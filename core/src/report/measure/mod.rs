//! A measurement as text, CSV, plots, a trace and a page.

mod answer;
pub mod comparison;
pub mod csv;
pub mod figures;
pub mod html;
mod labels;
mod plot;
mod prose;
mod tables;
pub mod text;
pub mod trace;
