//! Lowers scalar, vector and LDS memory instructions.

use std::sync::atomic::{Ordering, fence};

use super::uniform::{Read, Source};
use super::{Builder, Lowered, Refusal, Registers};
use crate::LANES;
use crate::cpu::{Cpu, Site, Slot, pool};
use crate::decode::memory::{Addressing, DsFields, MemoryFields};
use crate::decode::scalar::SmemFields;
use crate::memory::{self, Descriptor, Region, Request, Stream};
use crate::operand::{Operand, Ty};
use crate::simd::HALF;
use crate::step::Step;
use crate::table::integer::{AND, MOVE, SHIFT_ADD, SHIFT_LEFT};
use crate::table::memory::{Base, Ds, Smem};
use crate::transfer::{Transfer, load, store};
use crate::wave::first_lane;
use crate::{Exit, GwsOp, sreg};

impl Builder<'_> {
    /// There are no caches, but the host's own stores must be ordered before its later loads.
    pub(super) fn fence(&mut self) {
        self.step(|_| fence(Ordering::SeqCst));
    }

    pub(super) fn smem(&mut self, row: Smem, fields: &SmemFields) -> Lowered {
        let (data, base) = (usize::from(fields.data), usize::from(fields.base));
        match row {
            Smem::Probe(_) | Smem::Prefetch(_) | Smem::Discard => {}
            Smem::Fence => self.fence(),
            _ if data == sreg::NULL || base == sreg::NULL => return Err(Refusal::Unimplemented),
            Smem::RealTime => {
                self.step(move |cpu| cpu.wave.set_sgpr_pair(data, cpu.device.realtime()))
            }
            Smem::ShaderClock => {
                self.step(move |cpu| cpu.wave.set_sgpr_pair(data, cpu.device.shader_clock()));
            }
            Smem::Access {
                transfer,
                base: kind,
            } => {
                let scalar = Source::new(fields.scalar_offset, Ty::U32)?;
                let (immediate, returns) = (i64::from(fields.offset.unwrap_or(0)), fields.returns);
                let (site, buffer) = (self.site, kind == Base::Descriptor);
                let unit = if kind == Base::Scratch { 64 } else { 1 };
                let aligned = !(transfer.bytes().min(4) as u64 - 1);
                let action = move |cpu: &mut Cpu<'_>| {
                    cpu.attempt(site.pc, transfer.access());
                    let offset = (scalar.read(cpu) * unit).wrapping_add_signed(immediate) & aligned;
                    let (start, size) = match buffer {
                        true => Descriptor::read(cpu, base).extent(),
                        false => (cpu.wave.sgpr_pair(base), u64::MAX),
                    };
                    let address = start.wrapping_add(offset) & aligned;
                    let room = if buffer {
                        size.saturating_sub(offset)
                    } else {
                        size
                    };
                    let result = memory::scalar(cpu, transfer, address, room, data, returns);
                    memory::conclude(cpu, result, site)
                };
                let writes = Registers::range(fields.data, transfer.registers());
                self.push(Step::other::<false, _>(action), writes);
            }
        }
        Ok(())
    }

    /// Adds an access, whose region `locate` works out when it runs.
    fn access(
        &mut self,
        request: Request,
        locate: impl Fn(&Cpu<'_>) -> Region + Copy + Send + 'static,
    ) {
        let (site, access, stream) = (self.site, request.transfer.access(), Stream::default());
        let action = move |cpu: &mut Cpu<'_>| {
            cpu.attempt(site.pc, access);
            let result = memory::vector(cpu, &request, &locate(cpu), &stream);
            memory::conclude(cpu, result, site)
        };
        let is_word = matches!(
            request.transfer,
            Transfer::Load { bytes: 4, .. } | Transfer::Store { bytes: 4, .. }
        );
        let step = match self.target.lanes {
            _ if !is_word => Step::other::<false, _>(action),
            LANES => Step::with_shortcut(self.simd, row::<LANES>(site, request, locate), action),
            _ => Step::with_shortcut(self.simd, row::<HALF>(site, request, locate), action),
        };
        self.push(step, Registers::NONE);
    }

    fn optional_vgpr(&mut self, index: Option<u8>) -> Slot {
        match index {
            Some(index) => self.vgpr(index, 1),
            None => self.constant(0u32),
        }
    }

    pub(super) fn memory(&mut self, transfer: Transfer, fields: &MemoryFields) -> Lowered {
        let (count, offset) = (transfer.registers(), fields.offset);
        let (widest, m0_bits) = self.target.facts().lds_loads;
        let data = self.register(fields.data, count * transfer.operands())?;
        let dst = match transfer {
            Transfer::Load { .. } if fields.to_lds && count != 2 && 4 * count <= widest => {
                Some(self.temporary(count))
            }
            _ if fields.to_lds => return Err(Refusal::Illegal),
            Transfer::Store { .. } => None,
            Transfer::Atomic(_) if !fields.returns => None,
            _ => Some(self.register(fields.dst, count)?),
        };
        let request = |address| Request {
            transfer,
            address,
            data: [data, data.plus(count)],
            dst,
        };
        let displacement = i64::from(offset) as u64;
        match fields.addressing {
            Addressing::Flat { pair }
            | Addressing::Global {
                vector: pair,
                base: None,
            } => {
                let address = self.vgpr(pair, 2);
                let (base, high) = (displacement, address.plus(1));
                let apertures = matches!(fields.addressing, Addressing::Flat { .. });
                self.access(request(address), move |_| Region::Wide {
                    base,
                    high,
                    apertures,
                });
            }
            Addressing::Global {
                vector,
                base: Some(base),
            } => {
                let address = self.vgpr(vector, 1);
                self.access(request(address), move |cpu| Region::Global {
                    base: cpu.wave.sgpr_pair(base.into()).wrapping_add(displacement),
                });
            }
            Addressing::ByLane { base } => {
                let base = Source::new(base.map_or(Operand::Absent, Operand::Scalar), Ty::U64)?;
                let lanes = [self.constant(2u32), Slot::pool(pool::LANE_NUMBERS)];
                let address = self.compute(SHIFT_LEFT, &lanes);
                self.access(request(address), move |cpu| Region::Global {
                    base: base.read(cpu).wrapping_add(displacement),
                });
            }
            Addressing::Scratch { vector, scalar } => {
                let address = self.optional_vgpr(vector);
                let scalar = Source::new(scalar.map_or(Operand::Absent, Operand::Scalar), Ty::U32)?;
                self.access(request(address), move |cpu| Region::Private {
                    base: cpu.scratch_base(),
                    offset: (scalar.read(cpu) as u32).wrapping_add_signed(offset),
                });
            }
            Addressing::Buffer {
                descriptor,
                index,
                vector,
                scalar,
            } => {
                let address = self.optional_vgpr(vector);
                let index = index.map(|index| self.vgpr(index, 1));
                let scalar = Source::new(scalar, Ty::U32)?;
                self.access(request(address), move |cpu| {
                    let descriptor = Descriptor::read(cpu, descriptor.into());
                    descriptor.region(scalar.read(cpu), index, offset as u32)
                });
            }
        }
        match dst {
            Some(loaded) if fields.to_lds => {
                self.by_lane(store(4 * count as u8), loaded, m0_bits, offset as u32)
            }
            _ => Ok(()),
        }
    }

    fn lds_access(&mut self, request: Request, offset: u32) {
        self.access(request, move |_| Region::Lds { offset });
    }

    /// Loads or stores `register` at the `m0_bits` of M0, plus `offset`, plus a step for each lane.
    /// Three words take the room of four.
    fn by_lane(
        &mut self,
        transfer: Transfer,
        register: Slot,
        m0_bits: u32,
        offset: u32,
    ) -> Lowered {
        let m0 = [
            self.source(Operand::Scalar(sreg::M0 as u8), Ty::U32)?,
            self.constant(m0_bits),
        ];
        let start = self.compute(AND, &m0);
        let step = transfer.bytes().next_power_of_two().ilog2();
        let lanes = [Slot::pool(pool::LANE_NUMBERS), self.constant(step), start];
        let address = self.compute(SHIFT_ADD, &lanes);
        let dst = (transfer.operands() == 0).then_some(register);
        self.lds_access(
            Request {
                transfer,
                address,
                data: [register; 2],
                dst,
            },
            offset,
        );
        Ok(())
    }

    pub(super) fn ds(&mut self, row: Ds, fields: &DsFields) -> Lowered {
        let offset = u32::from(fields.offset);
        match row {
            Ds::Gws { op, has_data } => return self.gws(op, has_data, fields),
            // The driver gives a process no global data share.
            _ if fields.gds => return Err(Refusal::Unimplemented),
            Ds::Nothing => {}
            Ds::Swizzle | Ds::Permute | Ds::BackwardPermute { .. } => {
                return self.permute(row, fields);
            }
            Ds::Access {
                mut transfer,
                returns,
            } => {
                if let Transfer::Atomic(atomic) = &mut transfer
                    && self.float_mode().flushes_output(Ty::F32)
                {
                    atomic.apply = atomic.flushing;
                }
                let (count, operands) = (transfer.registers(), transfer.operands());
                let used = |is_used: bool| if is_used { count } else { 0 };
                let address = self.vgpr(fields.address, 1);
                let first = self.register(fields.data[0], used(operands > 0))?;
                let second = self.register(fields.data[1], used(operands > 1))?;
                let has_result = returns || operands == 0;
                let dst = has_result.then_some(self.register(fields.dst, used(has_result))?);
                self.lds_access(
                    Request {
                        transfer,
                        address,
                        data: [first, second],
                        dst,
                    },
                    offset,
                );
            }
            Ds::Pair { transfer, stride } => return self.lds_pair(transfer, stride, fields),
            Ds::ByLane(transfer) => {
                let register = if transfer.operands() == 0 {
                    fields.dst
                } else {
                    fields.data[0]
                };
                let register = self.register(register, 1)?;
                return self.by_lane(transfer, register, 0xffff, offset);
            }
            Ds::TransposeHalves => {
                let (dst, read) = (self.register(fields.dst, 2)?, self.temporary(2));
                let request = Request {
                    transfer: load(8),
                    address: self.vgpr(fields.address, 1),
                    data: [read; 2],
                    dst: Some(read),
                };
                self.lds_access(request, offset);
                self.transpose_halves(dst, read);
            }
            Ds::Count { step } => {
                let (dst, old) = (self.register(fields.dst, 1)?, self.temporary(1));
                self.step(move |cpu| {
                    let address = (cpu.wave.sgpr[sreg::M0] & 0xffff) + offset;
                    let change = i32::from(step) * cpu.wave.exec().count_ones() as i32;
                    let value = memory::add_in_lds(cpu, address, change);
                    cpu.lanes_mut(old).0.fill(value);
                });
                self.apply(MOVE, dst, &[old]);
            }
        }
        Ok(())
    }

    fn lds_pair(&mut self, transfer: Transfer, stride: u8, fields: &DsFields) -> Lowered {
        let count = transfer.registers();
        let mut address = self.vgpr(fields.address, 1);
        let dst = match transfer {
            Transfer::Store { .. } => None,
            _ => Some(self.register(fields.dst, 2 * count)?),
        };
        // The first result must not replace what the second access reads.
        if dst.is_some_and(|dst| (0..count).any(|word| dst.plus(word) == address)) {
            address = self.compute(MOVE, &[address]);
        }
        let mut data = [Slot::pool(0); 2];
        for (slot, operand) in data.iter_mut().zip(fields.data) {
            *slot = self.register(operand, count * transfer.operands())?;
        }
        if let Transfer::Atomic(_) = transfer {
            let copy = self.temporary(count);
            (0..count).for_each(|word| self.apply(MOVE, copy.plus(word), &[data[1].plus(word)]));
            data[1] = copy;
        }
        for (half, offset) in fields.offset.to_le_bytes().into_iter().enumerate() {
            let dst = dst.map(|dst| dst.plus(half * count));
            let offset = u32::from(offset) * u32::from(stride) * transfer.bytes() as u32;
            self.lds_access(
                Request {
                    transfer,
                    address,
                    data: [data[half]; 2],
                    dst,
                },
                offset,
            );
        }
        Ok(())
    }

    fn gws(&mut self, op: GwsOp, has_data: bool, fields: &DsFields) -> Lowered {
        let data = if has_data {
            self.register(fields.gws_data(), 1)?
        } else {
            self.constant(0u32)
        };
        let (pc, offset) = (self.site.pc, u32::from(fields.offset));
        self.ends_block = true;
        self.fallible(move |cpu| {
            let resource = (((cpu.wave.sgpr[sreg::M0] >> 16) + offset) % 64) as u8;
            let value = cpu.lanes(data).0[first_lane(cpu.wave.exec())];
            cpu.stop(
                Exit::Gws {
                    op,
                    resource,
                    value,
                    len: 8,
                },
                pc,
            )
        });
        Ok(())
    }
}

/// The shortcut for a word's load or store in a wave of `W`.
fn row<const W: usize>(
    site: Site,
    request: Request,
    locate: impl Fn(&Cpu<'_>) -> Region + Send + 'static,
) -> impl Fn(&mut Cpu<'_>, u64) -> bool + Send + 'static {
    let (access, stream) = (request.transfer.access(), Stream::default());
    std::convert::identity(
        #[inline(always)]
        move |cpu: &mut Cpu<'_>, exec: u64| {
            cpu.attempt(site.pc, access);
            cpu.watches.is_none()
                && memory::attempt_row::<W>(cpu, &request, &locate(cpu), &stream, exec).is_some()
        },
    )
}
