//! Source variables, from DWARF.

mod generate;
mod generated;
mod options;
mod reading;
