//! Arguments in device memory. Opening one tells the device exactly which bytes are used, and how.

use anywarp_library::{Access, Faulted, Region, Running};

use super::{Kind, Number, Shape, Storage, Value, View};

/// How the members of a batch are found.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Batch {
    /// Each is this many elements after the last.
    Strided(i64),
    /// The address is that of an array of their addresses.
    Pointers,
}

/// A matrix or a vector, or a batch of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    pub(crate) name: &'static str,
    pub(crate) address: u64,
    pub(crate) kind: Kind,
    pub(crate) shape: Shape,
    pub(crate) storage: Storage,
    /// How many elements after the address element `(0, 0)` is.
    pub(crate) first: i64,
    pub(crate) conjugate: bool,
    pub(crate) batch: Batch,
    pub(crate) count: usize,
}

impl Operand {
    /// One vector with no gaps.
    pub(crate) fn new(name: &'static str, address: u64, kind: Kind, length: usize) -> Self {
        let (shape, storage) = (Shape::new(length, 1), Storage::columns(length as i64));
        Self {
            name,
            address,
            kind,
            shape,
            storage,
            first: 0,
            conjugate: false,
            batch: Batch::Strided(0),
            count: 1,
        }
    }

    pub(crate) fn transposed(self) -> Self {
        Self { shape: self.shape.transposed(), storage: self.storage.transposed(), ..self }
    }

    pub(crate) fn conjugated(self, conjugate: bool) -> Self {
        Self { conjugate: self.conjugate ^ conjugate, ..self }
    }

    pub(crate) fn counted(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// A batch of these, each right after the last.
    pub(crate) fn repeated(self, count: usize) -> Self {
        Self { batch: Batch::Strided(self.shape.rows as i64), count, ..self }
    }

    /// Its first member, for a routine that has no batches.
    pub(crate) fn one<'a>(self, device: &'a Running<'_>, access: Access) -> Result<View<'a>, Faulted> {
        Ok(self.open(device, access)?.get(0))
    }

    pub(crate) fn open<'a>(self, device: &'a Running<'_>, access: Access) -> Result<Views<'a>, Faulted> {
        let mut views =
            Views { operand: self, access, origins: Vec::new(), device: std::marker::PhantomData };
        if let Batch::Strided(stride) = self.batch {
            views.origins.push(self.reach(device, access, self.address, self.count, stride)?);
        } else if self.shape.is_empty() {
            views.origins.resize(self.count, std::ptr::null_mut());
        } else {
            let table =
                Region::new(self.name, Access::Read, self.address, (self.count as u64).saturating_mul(8));
            let table = device.reach::<u64>(table.aligned(8))?;
            for member in 0..self.count {
                // SAFETY: the table has been reached.
                views.origins.push(self.reach(device, access, unsafe { table.add(member).read() }, 1, 0)?);
            }
        }
        Ok(views)
    }

    fn bytes(self, elements: i64) -> u64 {
        (elements as u64).wrapping_mul(self.kind.size() as u64)
    }

    /// The host's address for element `(0, 0)` of the first of `count` members.
    fn reach(
        self,
        device: &Running<'_>,
        access: Access,
        address: u64,
        count: usize,
        stride: i64,
    ) -> Result<*mut u8, Faulted> {
        let (size, mut origin) = (self.kind.size(), None);
        // Listing the columns of a wild triangle would take gigabytes, so a late one is tried first.
        let late = self.shape.cols.checked_sub(2).filter(|&j| j > 1 << 16 && !self.shape.is_whole());
        let trial = late.and_then(|j| Some(self.storage.offset(self.shape.column(j).next()?, j)));
        let trial = trial.map(|start| Strip { start, length: 1, count: 1, pitch: 0, growth: 0 });
        let all = std::iter::once_with(|| strips(self.shape, self.storage)).flatten();
        for strip in trial.into_iter().chain(all).filter(|_| count > 0) {
            let offset = self.bytes(strip.start);
            let start = address.wrapping_add(self.bytes(self.first)).wrapping_add(offset);
            let region = Region::new(self.name, access, start, strip.length.saturating_mul(size as u64))
                .rows(strip.count, self.bytes(strip.pitch))
                .tapered(strip.growth * size as i64)
                .layers(count as u64, self.bytes(stride))
                .aligned(size as u32);
            let found = device.reach::<u8>(region)?.wrapping_sub(offset as usize);
            assert!(*origin.get_or_insert(found) == found, "`{}` lies in two kinds of memory", self.name);
        }
        Ok(origin.unwrap_or(std::ptr::null_mut()))
    }
}

/// An open batch.
pub(crate) struct Views<'a> {
    operand: Operand,
    access: Access,
    origins: Vec<*mut u8>,
    device: std::marker::PhantomData<&'a ()>,
}

// SAFETY: it only hands out views, which may be shared.
unsafe impl Sync for Views<'_> {}

impl<'a> Views<'a> {
    pub(crate) fn get(&self, member: usize) -> View<'a> {
        let it = self.operand;
        assert!(member < it.count);
        let origin = match it.batch {
            Batch::Strided(stride) => {
                self.origins[0].wrapping_add(it.bytes(stride.wrapping_mul(member as i64)) as usize)
            }
            Batch::Pointers => self.origins[member],
        };
        // SAFETY: every strip of each member has been reached with this access, which lasts for the run.
        let view =
            unsafe { View::new(origin, it.kind, it.shape, it.storage, !matches!(self.access, Access::Read)) };
        view.conjugated(it.conjugate)
    }
}

/// Evenly spaced runs of elements, each longer by `growth` than the last.
#[derive(Debug)]
struct Strip {
    start: i64,
    length: u64,
    count: u64,
    pitch: i64,
    growth: i64,
}

/// Exactly the elements of a shape, in few pieces.
fn strips(shape: Shape, storage: Storage) -> Vec<Strip> {
    let even = |length: usize, count: usize, pitch| {
        vec![Strip { start: 0, length: length as u64, count: count as u64, pitch, growth: 0 }]
    };
    match storage {
        _ if shape.is_empty() => return Vec::new(),
        Storage::Strided { down: 1, across } if shape.is_whole() => {
            return even(shape.rows, shape.cols, across);
        }
        Storage::Strided { down: 1, .. } | Storage::PackedUpper | Storage::PackedLower(_) => {}
        Storage::Strided { down, .. } if shape.cols == 1 && shape.is_whole() => {
            return even(1, shape.rows, down);
        }
        Storage::Strided { down, across } => {
            assert!(
                across == 1 || shape.rows == 1 && shape.is_whole(),
                "{down} and {across} are both strides"
            );
            return if across == 1 {
                strips(shape.transposed(), storage.transposed())
            } else {
                even(1, shape.cols, across)
            };
        }
    }
    let mut strips = Vec::<Strip>::new();
    for (j, used) in (0..shape.cols).map(|j| (j, shape.column(j))).filter(|it| !it.1.is_empty()) {
        let (start, length) = (storage.offset(used.start, j), used.len() as u64);
        let continues = strips.last_mut().is_some_and(|last| {
            let (distance, growth) = (start.wrapping_sub(last.start), length as i64 - last.length as i64);
            if last.count == 1 && distance == last.length as i64 {
                last.length += length;
                return true;
            } else if last.count == 1 && growth.abs() <= 1 {
                (last.pitch, last.growth) = (distance, growth);
            }
            let count = last.count as i64;
            let fits = distance == last.pitch.wrapping_mul(count) && growth == last.growth * count;
            last.count += u64::from(fits);
            fits
        });
        if !continues {
            strips.push(Strip { start, length, count: 1, pitch: 0, growth: 0 });
        }
    }
    strips
}

/// A number such as `alpha`. The pointer mode says whether it is read in the call or when the work runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Scalar {
    Known(Value),
    OnDevice(Operand),
}

impl Scalar {
    pub(crate) const ZERO: Self = Self::Known(Value::ZERO);
    pub(crate) const ONE: Self = Self::Known(Value::ONE);

    pub(crate) fn get<T: Number>(self, device: &Running<'_>) -> Result<T, Faulted> {
        let mut value = [T::zero()];
        match self {
            Self::Known(known) => value[0] = T::of(known),
            Self::OnDevice(operand) => operand.one(device, Access::Read)?.load(0, 0, &mut value),
        }
        Ok(value[0])
    }

    pub(crate) fn known(self) -> Option<Value> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }

    /// Whether it is known to be this already.
    pub(crate) fn is(self, number: f64) -> bool {
        self.known() == Some(number.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_hold_exactly_the_elements_of_every_shape() {
        let mut cases = Vec::new();
        for (rows, cols) in (0..7).flat_map(|rows| (0..7).map(move |cols| (rows, cols))) {
            let (whole, full) =
                (Shape::new(rows, cols), [0, 2].map(|gap| Storage::columns(rows as i64 + gap)));
            cases.extend(full.map(|storage| (whole, storage)));
            cases.push((Shape::new(rows, 1), Storage::Strided { down: cols as i64 - 3, across: 9 }));
            for (below, above) in (0..4).flat_map(|below| (0..4).map(move |above| (below, above))) {
                cases.push((whole.band(below, above), Storage::columns((below + above + cols % 2) as i64)));
            }
            for (upper, unit) in [(false, false), (false, true), (true, false), (true, true)] {
                let triangle = Shape::new(rows, rows).triangle(upper, unit);
                cases.extend(full.map(|storage| (triangle, storage)));
                cases.push((triangle.transposed(), full[1].transposed()));
                cases.push((triangle, if upper { Storage::PackedUpper } else { Storage::PackedLower(rows) }));
            }
        }
        for (shape, storage) in cases {
            let used = (0..shape.cols).flat_map(|j| shape.column(j).map(move |i| storage.offset(i, j)));
            let runs = |it: Strip| {
                (0..it.count as i64).flat_map(move |i| {
                    (0..it.length as i64 + i * it.growth).map(move |x| it.start + i * it.pitch + x)
                })
            };
            let (mut used, mut found) =
                (Vec::from_iter(used), Vec::from_iter(strips(shape, storage).into_iter().flat_map(runs)));
            used.sort();
            found.sort();
            assert_eq!(found, used, "{shape:?} {storage:?}");
        }
    }

    #[test]
    fn a_large_triangle_or_band_is_a_few_strips() {
        let square = Shape::new(1000, 1000);
        for shape in [square.triangle(true, false), square.triangle(false, true), square.band(3, 5)] {
            assert!(strips(shape, Storage::columns(1000)).len() <= 4, "{shape:?}");
        }
        assert_eq!(strips(square.triangle(true, false), Storage::PackedUpper).len(), 1);
    }
}
