//! Checks the sizes that an Arrow file states.
//!
//! Arrow's readers allocate whatever they are told to. Where a damaged file asks for more than there
//! is, the process would abort.

use std::io::{Read, Seek, SeekFrom};

use arrow::ipc::{reader::read_footer_length, root_as_footer, root_as_message};
use tablecast_core::Result;

use crate::format::stated::damaged;

/// It leads the length of a message, since Arrow 0.15.
const CONTINUATION: [u8; 4] = [0xFF; 4];

/// The footer's length and the closing `ARROW1`.
const TRAILER: u64 = 10;

pub(super) struct Sizes<R> {
    file: R,
    length: u64,
}

impl<R: Read + Seek> Sizes<R> {
    pub fn of(mut file: R) -> Result<Self> {
        Ok(Self { length: file.seek(SeekFrom::End(0))?, file })
    }

    /// The messages of the file form are those that its footer lists.
    pub fn check_file(mut self) -> Result<()> {
        let trailer = self.length.checked_sub(TRAILER).ok_or_else(damaged)?;
        let size = read_footer_length(self.array(trailer)?).map_err(|_| damaged())? as u64;
        let footer = self.bytes(trailer.checked_sub(size).ok_or_else(damaged)?, size)?;
        let footer = root_as_footer(&footer).map_err(|_| damaged())?;
        for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
            let start = self.advance(0, block.offset())?;
            let body = self.advance(start, block.metaDataLength().into())?;
            self.advance(body, block.bodyLength())?;
            let (message, _) = self.message(start)?.ok_or_else(damaged)?;
            self.check_body(&message, body)?;
        }
        Ok(())
    }

    /// Those of a stream follow each other, up to an empty one or the file's end.
    pub fn check_stream(mut self) -> Result<()> {
        let mut next = 0;
        while next < self.length
            && let Some((message, body)) = self.message(next)?
        {
            next = self.check_body(&message, body)?;
        }
        Ok(())
    }

    /// The message at `start` and where it ends, unless it is empty.
    fn message(&mut self, mut start: u64) -> Result<Option<(Vec<u8>, u64)>> {
        if self.array(start)? == CONTINUATION {
            start += 4;
        }
        let size = u32::from_le_bytes(self.array(start)?).into();
        let message = self.bytes(start + 4, size)?;
        Ok((size > 0).then_some((message, start + 4 + size)))
    }

    /// Checks a message's body, which begins at `body`, and gives where it ends.
    fn check_body(&mut self, message: &[u8], body: u64) -> Result<u64> {
        let message = root_as_message(message).map_err(|_| damaged())?;
        let batch = (message.header_as_record_batch())
            .or_else(|| message.header_as_dictionary_batch()?.data());
        let compressed = batch.filter(|it| it.compression().is_some()).and_then(|it| it.buffers());
        for buffer in compressed.into_iter().flatten().filter(|it| it.length() > 0) {
            // A buffer begins with its unpacked size, or with -1 if it isn't packed.
            let unpacked = i64::from_le_bytes(self.array(self.advance(body, buffer.offset())?)?);
            let room = Vec::<u8>::new().try_reserve_exact(unpacked.try_into().unwrap_or(0));
            room.map_err(|_| damaged())?;
        }
        self.advance(body, message.bodyLength())
    }

    /// The place that is `size` bytes after `start`, which must be within the file.
    fn advance(&self, start: u64, size: i64) -> Result<u64> {
        let end = u64::try_from(size).ok().and_then(|size| start.checked_add(size));
        end.filter(|&end| end <= self.length).ok_or_else(damaged)
    }

    fn bytes(&mut self, start: u64, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.seek(SeekFrom::Start(start))?;
        self.file.by_ref().take(size).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == size { Ok(bytes) } else { Err(damaged()) }
    }

    fn array<const N: usize>(&mut self, start: u64) -> Result<[u8; N]> {
        self.bytes(start, N as u64)?.try_into().map_err(|_| damaged())
    }
}
