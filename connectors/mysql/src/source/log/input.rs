//! Takes fields off the front of an event's bytes. `None` means that they have run out.

#[derive(Clone, Copy)]
pub(super) struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// A number of up to eight bytes, the lowest first.
    pub fn little(&mut self, bytes: usize) -> Option<u64> {
        Some(little(self.take(bytes)?))
    }

    /// A number whose first byte says how long it is.
    pub fn packed(&mut self) -> Option<usize> {
        let number = match self.byte()? {
            252 => self.little(2)?,
            253 => self.little(3)?,
            254 => self.little(8)?,
            small => small.into(),
        };
        number.try_into().ok()
    }

    /// Bytes that follow their count, which takes this many itself.
    pub fn counted(&mut self, bytes: usize) -> Option<&'a [u8]> {
        let count = self.little(bytes)?.try_into().ok()?;
        self.take(count)
    }

    /// This many bits, the lowest first.
    pub fn bits(&mut self, count: usize) -> Option<Bits<'a>> {
        self.take(count.div_ceil(8)).map(Bits)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Bits<'a>(&'a [u8]);

impl Bits<'_> {
    pub fn get(self, at: usize) -> bool {
        self.0.get(at / 8).is_some_and(|byte| byte >> (at % 8) & 1 == 1)
    }
}

pub(super) fn little(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

pub(super) fn big(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// One to eight bytes in two's complement, the lowest first.
pub(super) fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len().clamp(1, 8);
    little(bytes).cast_signed() << unused >> unused
}
