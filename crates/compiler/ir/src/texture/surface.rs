//! `suld.b` and `sust.b`, which move bytes whatever the format.

use super::{Descriptor, outside};
use crate::{Helper, HelperBody, Space, Stop, Thread, Ty};

/// The operands before a store's values.
const FIXED: usize = 6;

/// `(B64 handle, B32 outside, B32 bytes in a value, B32 byte, B32 row, B32 slice) -> values`.
pub static LOAD: Helper = Helper {
    name: "suld",
    body: HelperBody::Thread(|thread, args, outs| {
        outs.fill(0);
        let Some(start) = locate(thread, args, outs.len(), false)? else { return Ok(()) };
        for (out, index) in outs.iter_mut().zip(0..) {
            *out = thread.load(
                Space::Global,
                start.wrapping_add(index * args[2]),
                Ty::holding(args[2] as u32),
            )?;
        }
        Ok(())
    }),
};

/// The operands of [`LOAD`], and then the values.
pub static STORE: Helper = Helper {
    name: "sust",
    body: HelperBody::Thread(|thread, args, _| {
        let Some(start) = locate(thread, args, args.len() - FIXED, true)? else { return Ok(()) };
        args[FIXED..].iter().zip(0..).try_for_each(|(&value, index)| {
            thread.store(
                Space::Global,
                start.wrapping_add(index * args[2]),
                Ty::holding(args[2] as u32),
                value,
            )
        })
    }),
};

/// The address of an access to `count` values, or `None` if it is to be skipped.
fn locate(thread: &mut dyn Thread, args: &[u64], count: usize, write: bool) -> Result<Option<u64>, Stop> {
    let surface = Descriptor::read(thread, args[0])?;
    let (space, size) = (Space::Global, args[2] as u32 * count as u32);
    let (step, [width, height, slices]) = (i64::from(size), surface.extent());
    let at = [args[3], args[4], args[5]].map(|at| i64::from(at as i32));
    let last = [(width * surface.format.size() as i64 / step - 1) * step, height - 1, slices - 1];
    let (address, nearest) = (surface.locate(at), [0, 1, 2].map(|axis| at[axis].max(0).min(last[axis])));
    match args[1] {
        _ if at[0] % step != 0 && (nearest == at || args[1] == 0) => {
            Err(Stop::Misaligned { space, address, size, write })
        }
        _ if nearest == at && last[0] >= 0 => Ok(Some(address)),
        outside::CLAMP if last[0] >= 0 => {
            Ok(Some(surface.locate([nearest[0] / step * step, nearest[1], nearest[2]])))
        }
        outside::CLAMP | outside::ZERO => Ok(None),
        _ => Err(Stop::IllegalAddress { space, address, size, write }),
    }
}
