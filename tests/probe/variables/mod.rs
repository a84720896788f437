//! Source variables, from DWARF.

mod options;
mod reading;
