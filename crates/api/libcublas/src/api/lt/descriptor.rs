//! Descriptors. A program may keep one in a structure of its own and copy it, so each is plain bytes: its attributes,
//! end to end. As with NVIDIA's, an attribute's value is checked only when it is used.

use super::super::prelude::*;
use super::super::routines::Word;

/// An attribute's number, its name, its size in bytes, and its default.
pub(super) struct Attribute(u32, &'static str, usize, i64);

macro_rules! attributes {
    ($($table:ident $prefix:ident { $($name:ident: $size:literal $(= $default:expr)?,)* })*) => {pastey::paste! {$(
        pub(super) const $table: &[Attribute] = &[$(
            Attribute([<$prefix $name>], stringify!([<$prefix $name>]), $size, 0 $(+ $default as i64)?)
        ),*];
    )*}};
}

attributes! {
    LAYOUT CUBLASLT_MATRIX_LAYOUT_ {
        TYPE: 4, ROWS: 8, COLS: 8, LD: 8, ORDER: 4, BATCH_COUNT: 4 = 1, STRIDED_BATCH_OFFSET: 8, PLANE_OFFSET: 8,
        BATCH_MODE: 4,
    }
    MATMUL CUBLASLT_MATMUL_DESC_ {
        COMPUTE_TYPE: 4, SCALE_TYPE: 4, POINTER_MODE: 4, TRANSA: 4, TRANSB: 4, TRANSC: 4,
        FILL_MODE: 4 = CUBLAS_FILL_MODE_FULL, EPILOGUE: 4 = CUBLASLT_EPILOGUE_DEFAULT,
        BIAS_POINTER: 8, BIAS_BATCH_STRIDE: 8, BIAS_DATA_TYPE: 4 = -1,
        EPILOGUE_AUX_POINTER: 8, EPILOGUE_AUX_LD: 8, EPILOGUE_AUX_BATCH_STRIDE: 8, EPILOGUE_AUX_DATA_TYPE: 4 = -1,
        ALPHA_VECTOR_BATCH_STRIDE: 8, SM_COUNT_TARGET: 4, FAST_ACCUM: 1, EMULATION_DESCRIPTOR: 8,
        A_SCALE_POINTER: 8, B_SCALE_POINTER: 8, C_SCALE_POINTER: 8, D_SCALE_POINTER: 8, AMAX_D_POINTER: 8,
        EPILOGUE_AUX_SCALE_POINTER: 8, EPILOGUE_AUX_AMAX_POINTER: 8, D_OUT_SCALE_POINTER: 8,
        A_SCALE_MODE: 4, B_SCALE_MODE: 4, C_SCALE_MODE: 4, D_SCALE_MODE: 4, EPILOGUE_AUX_SCALE_MODE: 4,
        D_OUT_SCALE_MODE: 4,
    }
    PREFERENCE CUBLASLT_MATMUL_PREF_ {
        SEARCH_MODE: 4, MAX_WORKSPACE_BYTES: 8, REDUCTION_SCHEME_MASK: 4 = CUBLASLT_REDUCTION_SCHEME_MASK,
        MIN_ALIGNMENT_A_BYTES: 4 = 256, MIN_ALIGNMENT_B_BYTES: 4 = 256, MIN_ALIGNMENT_C_BYTES: 4 = 256,
        MIN_ALIGNMENT_D_BYTES: 4 = 256, MAX_WAVES_COUNT: 4, IMPL_MASK: 8 = -1,
    }
    TRANSFORM CUBLASLT_MATRIX_TRANSFORM_DESC_ { SCALE_TYPE: 4, POINTER_MODE: 4, TRANSA: 4, TRANSB: 4, }
    ALGORITHM CUBLASLT_ALGO_CONFIG_ {
        ID: 4, TILE_ID: 4, SPLITK_NUM: 4 = 1, REDUCTION_SCHEME: 4, CTA_SWIZZLING: 4, CUSTOM_OPTION: 4, STAGES_ID: 4,
        INNER_SHAPE_ID: 2, CLUSTER_SHAPE_ID: 2,
    }
}

/// The attribute with this number, and how many bytes come before it.
fn find(table: &'static [Attribute], number: u32) -> Result<(&'static Attribute, usize)> {
    let index = table.iter().position(|it| it.0 == number);
    let index = index.ok_or_else(|| {
        Error::new(INVALID, format_args!("attr is {number}, which is no attribute of this descriptor"))
    })?;
    Ok((&table[index], size(&table[..index])))
}

fn size(table: &[Attribute]) -> usize {
    table.iter().map(|it| it.2).sum()
}

/// A descriptor whose first attributes are given, and whose others have their defaults.
pub(super) fn fresh(table: &[Attribute], given: &[i64]) -> Vec<u8> {
    let values = given.iter().copied().chain(table[given.len()..].iter().map(|it| it.3));
    table.iter().zip(values).flat_map(|(it, value)| value.to_le_bytes().into_iter().take(it.2)).collect()
}

/// A copy of a descriptor.
pub(super) struct Descriptor(&'static [Attribute], Vec<u8>);

impl Descriptor {
    pub(super) fn read<T>(table: &'static [Attribute], pointer: In<T>, name: &str) -> Result<Self> {
        Ok(Self(table, pointer.required(name)?.cast().read_array(size(table))?))
    }

    pub(super) fn get(&self, number: u32) -> Arg {
        let (&Attribute(_, name, size, _), start) =
            find(self.0, number).expect("the attribute is this descriptor's");
        // It is put at the top of a word, so that a shift extends its sign.
        let mut word = [0; 8];
        word[8 - size..].copy_from_slice(&self.1[start..start + size]);
        Arg { name, value: i64::from_le_bytes(word) >> (64 - 8 * size) }
    }
}

fn sized(table: &'static [Attribute], number: u32, given: usize) -> Result<std::ops::Range<usize>> {
    let (&Attribute(_, name, size, _), start) = find(table, number)?;
    require!(given == size, INVALID, "sizeInBytes is {given}, and must be {size} for {name}");
    Ok(start..start + size)
}

fn set(table: &'static [Attribute], descriptor: Out<u8>, number: u32, value: In<u8>, size: usize) -> Result {
    let (place, descriptor) = (sized(table, number, size)?, descriptor.required("the descriptor")?);
    let mut bytes = descriptor.read_array(place.start)?;
    bytes.extend(value.required("buf")?.read_array(size)?);
    descriptor.write_array(&bytes)
}

fn get(
    table: &'static [Attribute],
    descriptor: In<u8>,
    number: u32,
    value: Out<u8>,
    size: usize,
    written: Out<usize>,
) -> Result {
    let descriptor = descriptor.required("the descriptor")?;
    if size > 0 {
        let place = sized(table, number, size)?;
        value.required("buf")?.write_array(&descriptor.read_array(place.end)?[place])?;
    }
    if size == 0 || !written.is_null() {
        written.required("sizeWritten")?.write(find(table, number)?.0.2)
    } else {
        Ok(())
    }
}

macro_rules! descriptors {
    (@attributes $name:ident $table:ident $ty:ty) => {pastey::paste! {
        impl Api {
            pub(crate) fn [<cublasLt $name SetAttribute>](&self, it: Out<$ty>, number: u32, value: In<c_void>, size: usize) -> Result {
                set($table, it.cast(), number, value.cast(), size)
            }

            pub(crate) fn [<cublasLt $name GetAttribute>](
                &self, it: In<$ty>, number: u32, value: Out<c_void>, size: usize, written: Out<usize>,
            ) -> Result {
                get($table, it.cast(), number, value.cast(), size, written)
            }
        }
    }};
    ($($name:ident $table:ident ($($given:ident)*);)*) => {pastey::paste! {$(
        descriptors!(@attributes $name $table [<cublasLt $name Opaque_t>]);

        impl Api {
            pub(crate) fn [<cublasLt $name Init_internal>](&self, it: Out<[<cublasLt $name Opaque_t>]>, room: usize, $($given: Word),*) -> Result {
                let bytes = fresh($table, &[$($given.0),*]);
                let needed = bytes.len();
                require!(room >= needed, CUBLAS_STATUS_ALLOC_FAILED, "the descriptor has {room} bytes, and needs {needed}");
                it.required("the descriptor")?.cast().write_array(&bytes)
            }

            pub(crate) fn [<cublasLt $name Create>](&self, it: Out<[<cublasLt $name _t>]>, $($given: Word),*) -> Result {
                let (it, bytes) = (it.required("the descriptor")?, fresh($table, &[$($given.0),*]));
                let mut made = Box::<[<cublasLt $name Opaque_t>]>::default();
                bytemuck::bytes_of_mut(&mut made.data)[..bytes.len()].copy_from_slice(&bytes);
                it.write(Box::into_raw(made))
            }

            pub(crate) fn [<cublasLt $name Destroy>](&self, it: [<cublasLt $name _t>]) -> Result {
                if !it.is_null() {
                    // SAFETY: by the C function's contract it was created above, and this is its last use.
                    drop(unsafe { Box::from_raw(it) });
                }
                Ok(())
            }
        }
    )*}};
}

descriptors! {
    MatrixLayout LAYOUT (kind rows cols leading);
    MatmulDesc MATMUL (compute scale);
    MatmulPreference PREFERENCE ();
    MatrixTransformDesc TRANSFORM (scale);
}

descriptors!(@attributes MatmulAlgoConfig ALGORITHM cublasLtMatmulAlgo_t);
