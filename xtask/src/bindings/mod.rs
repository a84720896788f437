//! Generates the crates under `ffi/`.

mod generate;

use std::path::Path;

pub fn run() -> crate::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let h = root.join("target/headers");
    let (sid, trixie, conda) = (
        h.join("sid/usr/include"),
        h.join("trixie/usr/include"),
        h.join("conda/include"),
    );
    for (file, builder) in [
        ("amd-dbgapi-sys/src/generated.rs", generate::dbgapi(&sid)?),
        ("amd-dbgapi-sys/src/v70.rs", generate::dbgapi_70(&trixie)?),
        ("hsa-runtime-sys/src/generated.rs", generate::hsa(&conda)?),
        ("hip-sys/src/generated.rs", generate::hip(&sid)?),
        ("hip-sys/src/rtc.rs", generate::hiprtc(&sid)?),
        ("kfd-sys/src/generated.rs", generate::kfd(&sid)?),
    ] {
        std::fs::write(root.join("ffi").join(file), builder.generate()?.to_string())?;
    }
    Ok(())
}
