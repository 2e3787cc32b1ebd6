//! Texture and surface instructions, on objects. Each becomes a call of a helper in [`anywarp_ir::texture`].

use anywarp_ir::texture::{LOAD, QUERY, SAMPLE, STORE, outside, request};
use anywarp_ir::{Op, Ty};
use anywarp_ptx::isa::Modifier::{self, *};
use anywarp_ptx::syntax::{Operand, Type};

use crate::dispatch::{Sampling, Surface};
use crate::memory::{take_cache_hints, take_length};
use crate::{Lowered, Step, Value, elements, refuse, unknown_form, width};

/// Each geometry's number of coordinates, whether a layer comes before them, and what it asks of the sampler.
const GEOMETRIES: [(Modifier, (usize, bool, u64)); 7] = [
    (D1, (1, false, 0)),
    (D2, (2, false, 0)),
    (D3, (3, false, request::SOLID)),
    (A1d, (1, true, request::ROW)),
    (A2d, (2, true, 0)),
    (Cube, (3, false, request::CUBE)),
    (Acube, (3, true, request::CUBE)),
];

/// An operand of the form `[object, {coordinates}]`.
struct Place<'a> {
    handle: Value<'a>,
    layer: Value<'a>,
    point: [Value<'a>; 3],
    dimensions: usize,
    request: u64,
}

impl<'a> Place<'a> {
    fn read(step: &Step<'a>, index: usize, ty: Type) -> Lowered<Self> {
        let Some((dimensions, layered, request)) = step.choose(&GEOMETRIES) else {
            return refuse("its geometry is not supported: multisample textures do not exist here");
        };
        let Operand::Address(inside) = step.operand(index)? else { return unknown_form() };
        let [object, coordinates] = &inside[..] else { return refuse("separate samplers are not supported") };
        let (layer, point) = elements(coordinates).split_at(layered.into());
        Ok(Self {
            handle: step.read(object, Type::B64)?,
            layer: layer.first().map_or(Ok(step.code.word(0)), |layer| step.read(layer, Type::U32))?,
            point: padded(step, point, dimensions, ty)?,
            dimensions,
            request,
        })
    }
}

/// The first `count` of `parts`, and then zeros.
fn padded<'a>(step: &Step<'a>, parts: &[Operand], count: usize, ty: Type) -> Lowered<[Value<'a>; 3]> {
    let Some(parts) = parts.get(..count) else { return refuse("it has too few coordinates") };
    let mut values = [step.code.word(0); 3];
    for (value, part) in values.iter_mut().zip(parts) {
        *value = step.read(part, ty)?;
    }
    Ok(values)
}

pub(crate) fn sample(step: &Step<'_>, opcode: Sampling) -> Lowered {
    let &[result @ (Type::U32 | Type::S32 | Type::F32), coordinate @ (Type::S32 | Type::F32)] = step.types()
    else {
        return refuse("only results and coordinates of 32 bits are supported");
    };
    step.take(V4);
    let Place { handle, layer, point, dimensions, request: mut asked } = Place::read(step, 1, coordinate)?;
    // Every texture has one level, so a level or a gradient has nothing to choose.
    let after = match opcode {
        Sampling::Tex | Sampling::TexBase | Sampling::Tld4 => 2,
        Sampling::TexLevel => 3,
        Sampling::TexGrad => 4,
    };
    if let Some(channel) = step.choose(&[(Red, 0), (Green, 1), (Blue, 2), (Alpha, 3)]) {
        asked |= request::GATHER | channel << request::CHANNEL_SHIFT;
    }
    if coordinate == Type::S32 {
        asked |= request::WHOLE;
    }
    let offset = match step.operands().get(after..) {
        None | Some([]) => [step.code.word(0); 3],
        Some([Operand::Vector(parts)]) => padded(step, parts, dimensions, Type::S32)?,
        Some(_) => return refuse("depth comparison is not supported"),
    };
    let offset = offset.map(|part| part.field(0, 4, true));
    let args = [[handle, step.code.constant(Ty::B32, asked), layer], point, offset].concat();
    let values = step.code.values(Op::Call(&SAMPLE), Ty::B32, 4, &args);
    let Operand::Pair(pair) = step.operand(0)? else {
        return step.write_all(step.operand(0)?, &values, result);
    };
    // No texture is sparse, so every texel is resident.
    step.write(&pair[1], step.code.truth(true), false)?;
    step.write_all(&pair[0], &values, result)
}

/// `txq` and `suq`.
pub(crate) fn query(step: &Step<'_>) -> Lowered {
    let Some(index) = step.choose(&[(Width, 0), (Height, 1), (Depth, 2)]) else {
        return refuse("only `.width`, `.height` and `.depth` can be asked");
    };
    let Operand::Address(inside) = step.operand(1)? else { return unknown_form() };
    let [object] = &inside[..] else { return unknown_form() };
    step.result(step.code.values(Op::Call(&QUERY), Ty::B32, 3, &[step.read(object, Type::B64)?])[index])
}

pub(crate) fn surface(step: &Step<'_>, opcode: Surface) -> Lowered {
    let (code, ty, count) = (step.code, step.ty(), take_length(step));
    let rule = step.choose(&[(Trap, 0), (Clamp, outside::CLAMP), (Zero, outside::ZERO)]).unwrap_or(0);
    take_cache_hints(step);
    let Place { handle, layer, point: [x, y, z], .. } =
        Place::read(step, usize::from(opcode == Surface::SuldB), Type::S32)?;
    let mut args = vec![handle, code.constant(Ty::B32, rule), code.word(width(ty).bytes()), x, y, z + layer];
    match opcode {
        Surface::SuldB => {
            step.write_all(step.operand(0)?, &code.values(Op::Call(&LOAD), width(ty), count, &args), ty)
        }
        Surface::SustB => {
            args.extend(step.read_all(step.operand(1)?, ty)?);
            code.effect(Op::Call(&STORE), &args);
            Ok(())
        }
    }
}
