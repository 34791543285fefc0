//! Bare heights of 8 or 16 bits, as terrain tools write them.
//!
//! Such a file does not state its depth, byte order or shape. Ground is smooth and a misreading of it is not, so
//! the smoothest reading is taken. A file that is cut off has a smoothest reading too, which shears its ground. So
//! only the terrain's own shape, a square or a usual one is taken unasked.

use setdress_model::schema::world::MAX_SAMPLES;

use super::Heightmap;

/// A reading is ruled out if it is this many times rougher than another.
const CLEARLY_ROUGHER: f64 = 1.2;
/// The most that one side is taken to be longer than the other by, unless the size is given.
const MAX_ASPECT: usize = 32;
/// About how many heights a reading is judged by.
const JUDGED_HEIGHTS: usize = 1 << 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RawError {
    #[error("its {bytes} bytes are not {}x{} heights", size[0], size[1])]
    WrongSize { bytes: usize, size: [usize; 2] },
    #[error("its {0} bytes fit no likely grid of heights")]
    NoShape(usize),
    #[error("its heights could be {}x{} or {}x{}", .0[0], .0[1], .1[0], .1[1])]
    UnclearShape([usize; 2], [usize; 2]),
    #[error("it may be cut off: its heights fit {}x{} best, which is an unusual size", .0[0], .0[1])]
    UnusualShape([usize; 2]),
    #[error("it seems to be cut off: its rows seem to have {0} heights, and the last is not whole")]
    CutOff(usize),
    #[error("it could be little-endian and almost flat, or big-endian")]
    UnclearByteOrder,
    #[error("its heights seem to have 32 bits, and only 8 or 16 can be read")]
    ThirtyTwoBits,
}

impl Heightmap {
    /// Finds the depth, and the size and the byte order that are not given. Where the heights leave several open, it
    /// takes little-endian, and the `likely` size or else a square.
    pub fn from_raw(
        file: &[u8],
        size: Option<[usize; 2]>,
        likely: Option<[usize; 2]>,
        order: Option<ByteOrder>,
    ) -> Result<(Self, ByteOrder), RawError> {
        let is_size_given = size.is_some();
        let depth = match size {
            Some([columns, rows]) if columns * rows * 2 == file.len() => 2,
            _ => bytes_per_height(file, size.or(likely))?,
        };
        let widened: Vec<[u8; 2]>;
        let pairs: &[[u8; 2]] = if depth == 1 {
            widened = file.iter().map(|byte| [*byte, 0]).collect();
            &widened
        } else {
            file.as_chunks().0
        };
        let shapes = match size {
            Some(size) if fits(file, depth, size) => vec![size],
            Some(size) => return Err(RawError::WrongSize { bytes: file.len(), size }),
            None => shapes(file, depth, likely),
        };
        let order = match order {
            _ if shapes.is_empty() => return Err(RawError::NoShape(file.len())),
            _ if depth == 1 => ByteOrder::Little,
            Some(order) => order,
            None => byte_order(pairs)?,
        };
        let judged: Vec<_> = shapes.into_iter().map(|it| (it, roughness(pairs, order, it[0]))).collect();
        let least = judged.iter().map(|(_, roughness)| *roughness).fold(f64::INFINITY, f64::min);
        let mut open: Vec<_> =
            judged.iter().filter(|it| it.1 <= least * CLEARLY_ROUGHER).map(|it| it.0).collect();
        if depth == 1 {
            // Such coarse steps hide the ground's bends. But rows that are read as twice their length skip a row.
            let step = |size: &[usize; 2]| mean_step(file.len(), size[0], |index| file[index].into());
            let steps: Vec<_> = open.iter().map(|size| (size[0], step(size))).collect();
            open.retain(|size| {
                let own = step(size);
                !steps.iter().any(|(width, step)| size[0] % width == 0 && step * CLEARLY_ROUGHER < own)
            });
        }
        open.sort_by_key(|&size| (Some(size) != likely, size[0].abs_diff(size[1])));
        let size @ [columns, rows] = open[0];
        if open.len() > 1 && Some(size) != likely && columns != rows {
            return Err(RawError::UnclearShape(size, open[1]));
        }
        if !is_size_given && Some(size) != likely {
            // The length of a file that is cut off can happen to be that of a usual shape.
            let usual = (columns + 1..2 * columns).filter(|it| is_usual(*it));
            let widths = likely.map(|it| it[0]).filter(|it| *it > columns / 2).into_iter().chain(usual);
            let is_smoother = |width: &usize| {
                pairs.len() > 4 * width && roughness(pairs, order, *width) * CLEARLY_ROUGHER < least
            };
            if let Some(width) = widths.chain([columns + 1]).find(is_smoother) {
                return Err(RawError::CutOff(width));
            } else if columns != rows && !size.into_iter().all(is_usual) {
                return Err(RawError::UnusualShape(size));
            }
        }
        let scale = if depth == 1 { u16::MAX / u16::from(u8::MAX) } else { 1 };
        let values = pairs.iter().map(|pair| value(*pair, order) * scale).collect();
        Ok((Self { columns, rows, values }, order))
    }

    /// In little-endian order.
    pub fn to_raw(&self) -> Vec<u8> {
        self.values.iter().flat_map(|value| value.to_le_bytes()).collect()
    }
}

/// The parts of one height are unlike each other, while each is like the same part of the next height.
fn bytes_per_height(file: &[u8], expected: Option<[usize; 2]>) -> Result<usize, RawError> {
    let alternates = |count: usize, part: &dyn Fn(usize) -> f64| {
        mean_step(count, 1, part) > mean_step(count, 2, part) * CLEARLY_ROUGHER
    };
    let pairs: &[[u8; 2]] = file.as_chunks().0;
    let has_halves = |order| alternates(pairs.len(), &|index| value(pairs[index], order).into());
    if has_halves(ByteOrder::Little) && has_halves(ByteOrder::Big) {
        return Err(RawError::ThirtyTwoBits);
    }
    // Flat ground can have equal bytes, and so have 8 bits that were stretched to 16.
    let is_one_byte = if pairs.iter().all(|[first, second]| first == second) {
        expected.is_some_and(|[columns, rows]| columns * rows == file.len())
    } else {
        !alternates(file.len(), &|index| file[index].into())
    };
    Ok(if is_one_byte { 1 } else { 2 })
}

/// How much two of `count` numbers that are `stride` apart differ, on average.
fn mean_step(count: usize, stride: usize, number: impl Fn(usize) -> f64) -> f64 {
    let indices = (stride..count).step_by((count / JUDGED_HEIGHTS) | 1);
    let judged = indices.len().max(1) as f64;
    indices.map(|index| (number(index) - number(index - stride)).abs()).sum::<f64>() / judged
}

fn fits(file: &[u8], depth: usize, size: [usize; 2]) -> bool {
    size.iter().all(|side| (2..=MAX_SAMPLES as usize).contains(side))
        && size[0] * size[1] * depth == file.len()
}

/// Terrain tools use powers of two, or one more.
fn is_usual(side: usize) -> bool {
    side.is_power_of_two() || (side - 1).is_power_of_two()
}

fn shapes(file: &[u8], depth: usize, likely: Option<[usize; 2]>) -> Vec<[usize; 2]> {
    let is_likely = |size @ [columns, rows]: [usize; 2]| {
        columns.max(rows) <= columns.min(rows) * MAX_ASPECT || Some(size) == likely
    };
    let all = (2..=MAX_SAMPLES as usize).map(|columns| [columns, file.len() / depth / columns]);
    all.filter(|size| fits(file, depth, *size) && is_likely(*size)).collect()
}

fn value(pair: [u8; 2], order: ByteOrder) -> u16 {
    match order {
        ByteOrder::Little => u16::from_le_bytes(pair),
        ByteOrder::Big => u16::from_be_bytes(pair),
    }
}

fn byte_order(pairs: &[[u8; 2]]) -> Result<ByteOrder, RawError> {
    // Where only one of the bytes varies, as in heights that had 8 bits, either order gives the same shape.
    match [0, 1].map(|byte| pairs.iter().any(|pair| pair[byte] != pairs[0][byte])) {
        [false, _] => Ok(ByteOrder::Little),
        [true, false] => Err(RawError::UnclearByteOrder),
        [true, true] => {
            let [little, big] = [ByteOrder::Little, ByteOrder::Big].map(|order| roughness(pairs, order, 1));
            Ok(if little > big * CLEARLY_ROUGHER { ByteOrder::Big } else { ByteOrder::Little })
        }
    }
}

/// How much the slope changes at a height, on average, between those that are `stride` before and after it.
fn roughness(pairs: &[[u8; 2]], order: ByteOrder, stride: usize) -> f64 {
    let height = |index: usize| f64::from(value(pairs[index], order));
    let bend = |index: usize| (height(index - stride) - 2.0 * height(index) + height(index + stride)).abs();
    let indices = (stride..pairs.len() - stride).step_by((pairs.len() / JUDGED_HEIGHTS) | 1);
    match indices.len() {
        0 => f64::INFINITY,
        // Rounding to whole numbers bends any ground by this much, which must not decide anything.
        count => indices.map(bend).sum::<f64>() / count as f64 + 0.5,
    }
}
