//! The few fields of the note `NT_AMDGPU_CORE_STATE` that say which memory dbgapi will need.

/// After a header come `kfd_runtime_info`, the GPUs' snapshots and the queues'.
#[derive(Debug)]
pub struct State {
    /// The address of the runtime's list of code objects.
    pub r_debug: u64,
    /// For each queue, the addresses of its ring, its two indices and its save area.
    pub queues: Vec<[u64; 4]>,
}

impl State {
    pub fn parse(note: &[u8]) -> Result<Self, String> {
        let word = |at: usize| Some(u32::from_le_bytes(*note.get(at..)?.first_chunk()?) as usize);
        let long = |at: usize| Some(u64::from_le_bytes(*note.get(at..)?.first_chunk()?));
        match long(0) {
            Some(1) | None => {}
            Some(other) => return Err(format!("its GPU state has the unknown version {other}")),
        }
        let parse = || {
            let padded = |size: usize| size.checked_next_multiple_of(8);
            let (runtime, gpus) = (padded(word(16)?)?, padded(word(24)? * word(28)?)?);
            let (count, size) = (word(32)?, word(36)?);
            let first = gpus.checked_add(40 + runtime)?;
            (size >= 40 && first.checked_add(count * size)? <= note.len()).then_some(())?;
            let queue = |index: usize| {
                let [ring, write, read, area] =
                    [8, 16, 24, 32].map(|at| long(first + index * size + at));
                Some([ring?, write?, read?, area?])
            };
            Some(Self {
                r_debug: long(40)?,
                queues: (0..count).map(queue).collect::<Option<_>>()?,
            })
        };
        parse().ok_or_else(|| "it is damaged: its GPU state is cut short".into())
    }
}
