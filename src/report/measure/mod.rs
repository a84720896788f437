//! A measurement as text, CSV, plots, a trace and a page.

pub(crate) mod comparison;
pub(crate) mod csv;
pub(crate) mod figures;
pub(crate) mod html;
mod labels;
mod plot;
mod prose;
mod tables;
pub(crate) mod text;
pub(crate) mod trace;
