//! The project's chores.

mod bindings;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    bindings::run()
}
