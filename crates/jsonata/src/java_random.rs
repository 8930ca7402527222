//! `java.util.Random`, whose numbers AWS answers with when it is given a seed.

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const STATE_BITS: u32 = 48;

pub struct JavaRandom(u64);

impl JavaRandom {
    pub fn new(seed: i64) -> Self {
        Self(seed.cast_unsigned() ^ MULTIPLIER)
    }

    fn bits(&mut self, count: u32) -> u64 {
        self.0 = self.0.wrapping_mul(MULTIPLIER).wrapping_add(11) % (1 << STATE_BITS);
        self.0 >> (STATE_BITS - count)
    }

    /// The 53 bits of `nextDouble()`.
    pub(crate) fn fraction_bits(&mut self) -> u64 {
        (self.bits(26) << 27) + self.bits(27)
    }

    /// `nextInt(bound)`, extended to bounds that Java's `int` cannot hold. `bound` must not be 0.
    pub fn below(&mut self, bound: u64) -> u64 {
        const RANGE: u64 = 1 << 31;
        if bound >= RANGE {
            return (self.bits(32) << 32 | self.bits(32)) % bound;
        }
        if bound.is_power_of_two() {
            return self.bits(31) * bound / RANGE;
        }
        loop {
            // A draw from the last, partial run of `bound` numbers would favour the small ones.
            let draw = self.bits(31);
            if draw - draw % bound + bound <= RANGE {
                return draw % bound;
            }
        }
    }
}
