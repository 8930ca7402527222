//! The parts of Parquet's encodings that the library would expand all at once.

use bytes::{Buf, Bytes};

/// Levels in the hybrid of runs and bit-packing, one at a time.
#[derive(Default)]
pub struct Levels {
    data: Bytes,
    bit_width: usize,
    /// The current run: one value to repeat, or packed values and the next one's first bit.
    run: Bytes,
    next_bit: Option<usize>,
    left_in_run: u64,
}

impl Levels {
    pub fn new(data: Bytes, level_max: i16) -> Self {
        Self { data, bit_width: (i16::BITS - level_max.leading_zeros()) as usize, ..Self::default() }
    }
}

impl Iterator for Levels {
    type Item = i16;

    fn next(&mut self) -> Option<i16> {
        while self.left_in_run == 0 {
            let header = u64::from(u32::try_from(varint(&mut self.data)?).ok()?);
            let (count, is_packed) = (header >> 1, header & 1 == 1);
            let bytes = if is_packed { count as usize * self.bit_width } else { self.bit_width.div_ceil(8) };
            self.run = self.data.split_to(bytes.min(self.data.len()));
            (self.left_in_run, self.next_bit) = if is_packed { (count * 8, Some(0)) } else { (count, None) };
        }
        self.left_in_run -= 1;
        let first = self.next_bit.unwrap_or(0);
        self.next_bit = self.next_bit.map(|bit| bit + self.bit_width);
        (first..first + self.bit_width)
            .try_rfold(0, |level, bit| Some(level << 1 | i16::from(self.run.get(bit / 8)? >> (bit % 8) & 1)))
    }
}

/// Passes over a `DELTA_BINARY_PACKED` list of integers, and returns how many it holds.
pub fn skip_deltas(data: &mut Bytes) -> Option<u64> {
    let (block_values, miniblocks, count, _first) =
        (varint(data)?, varint(data)?, varint(data)?, varint(data)?);
    let miniblock_values = block_values.checked_div(miniblocks).filter(|values| *values > 0)?;
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let _least_delta = varint(data)?;
        for bit_width in split(data, miniblocks)? {
            if left > 0 {
                split(data, miniblock_values.checked_mul(bit_width.into())? / 8)?;
                left = left.saturating_sub(miniblock_values);
            }
        }
    }
    Some(count)
}

/// Takes the levels of a version 1 page, which follow their length.
pub fn split_levels(data: &mut Bytes) -> Option<Bytes> {
    let bytes = data.try_get_u32_le().ok()?;
    split(data, bytes.into())
}

pub fn split(data: &mut Bytes, bytes: u64) -> Option<Bytes> {
    (bytes <= data.len() as u64).then(|| data.split_to(bytes as usize))
}

fn varint(data: &mut Bytes) -> Option<u64> {
    let last = data.iter().take(10).position(|byte| *byte < 0x80)?;
    let number = data[..=last].iter().rfold(0, |number, byte| number << 7 | u64::from(byte & 0x7f));
    data.advance(last + 1);
    Some(number)
}
