//! Reading a script from a file, for `--script` and `check --cases`.

use std::io::{self, Read};

use waveprobe_core::script::{LONGEST_SCRIPT, Script};

use crate::{Error, Result};

/// Reads and checks all of `from`, which is called `name`.
pub(crate) fn read(name: &str, from: io::Result<impl Read>) -> Result<Script> {
    let mut bytes = Vec::new();
    from.and_then(|from| from.take(LONGEST_SCRIPT as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::input(format!("cannot read the script {name}: {error}")))?;
    if bytes.len() > LONGEST_SCRIPT {
        let most = LONGEST_SCRIPT >> 20;
        return Err(Error::input(format!(
            "{name}: a script may have at most {most} MiB"
        )));
    }
    Script::parse(name, &encoding_rs::UTF_8.decode(&bytes).0)
}
