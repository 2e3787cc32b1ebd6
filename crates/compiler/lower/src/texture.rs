//! Texture and surface instructions, on objects. Each becomes a call of a helper in [`anywarp_ir::texture`].

use anywarp_ir::texture::{LOAD, QUERY, SAMPLE, STORE, outside, request};
use anywarp_ir::{Op, Ty};
use anywarp_ptx::syntax::{Operand, Type};

use crate::step::{Step, width};
use crate::value::Value;
use crate::{Lowered, refuse, unknown_form};

/// Each geometry's number of coordinates, whether a layer comes before them, and what it asks of the sampler.
const GEOMETRIES: [(&str, (usize, bool, u64)); 7] = [
    ("1d", (1, false, 0)),
    ("2d", (2, false, 0)),
    ("3d", (3, false, request::SOLID)),
    ("a1d", (1, true, request::ROW)),
    ("a2d", (2, true, 0)),
    ("cube", (3, false, request::CUBE)),
    ("acube", (3, true, request::CUBE)),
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
        let parts = crate::step::elements(coordinates);
        let Some(point) = parts.get(usize::from(layered)..) else { return unknown_form() };
        Ok(Self {
            handle: step.read(object, Type::B64)?,
            layer: if layered { step.read(&parts[0], Type::U32)? } else { step.code.word(0) },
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

/// `tex` and `tld4`.
pub(crate) fn sample(step: &Step<'_>) -> Lowered {
    let &[result @ (Type::U32 | Type::S32 | Type::F32), coordinate @ (Type::S32 | Type::F32)] = step.types()
    else {
        return refuse("only results and coordinates of 32 bits are supported");
    };
    step.require(&["v4"])?;
    let Place { handle, layer, point, dimensions, request: mut asked } = Place::read(step, 1, coordinate)?;
    let mut after = 2;
    if step.opcode() == "tld4" {
        let Some(channel) = step.choose(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)]) else {
            return unknown_form();
        };
        asked |= request::GATHER | channel << request::CHANNEL_SHIFT;
    } else {
        // Every texture has one level, so a level or a gradient has nothing to choose.
        after += step.choose(&[("base", 0), ("level", 1), ("grad", 2)]).unwrap_or(0);
    }
    if coordinate == Type::S32 {
        asked |= request::WHOLE;
    }
    let offset = match step.operands().get(after..) {
        Some([]) => [step.code.word(0); 3],
        Some([Operand::Vector(parts)]) => padded(step, parts, dimensions, Type::S32)?,
        Some(_) => return refuse("depth comparison is not supported"),
        None => return unknown_form(),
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
    step.ty(&[Type::B32])?;
    let Some(index) = step.choose(&[("width", 0), ("height", 1), ("depth", 2)]) else {
        return refuse("only `.width`, `.height` and `.depth` can be asked");
    };
    let Operand::Address(inside) = step.operand(1)? else { return unknown_form() };
    let [object] = &inside[..] else { return unknown_form() };
    step.result(step.code.values(Op::Call(&QUERY), Ty::B32, 3, &[step.read(object, Type::B64)?])[index])
}

/// `suld` and `sust`.
pub(crate) fn surface(step: &Step<'_>) -> Lowered {
    if !step.take("b") {
        return refuse("only the unformatted `.b` form is supported");
    }
    let (code, stores) = (step.code, step.opcode() == "sust");
    let ty = step.ty(&[Type::B8, Type::B16, Type::B32, Type::B64])?;
    let count = step.choose(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let rule = step.choose(&[("trap", 0), ("clamp", outside::CLAMP), ("zero", outside::ZERO)]).unwrap_or(0);
    step.one_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
    let Place { handle, layer, point: [x, y, z], request: asked, .. } =
        Place::read(step, usize::from(!stores), Type::S32)?;
    if asked == request::CUBE {
        return unknown_form();
    }
    let mut args = vec![handle, code.constant(Ty::B32, rule), code.word(width(ty).bytes()), x, y, z + layer];
    if !stores {
        return step.write_all(step.operand(0)?, &code.values(Op::Call(&LOAD), width(ty), count, &args), ty);
    }
    let values = step.read_all(step.operand(1)?, ty)?;
    if values.len() != count {
        return unknown_form();
    }
    args.extend(values);
    code.effect(Op::Call(&STORE), &args);
    Ok(())
}
