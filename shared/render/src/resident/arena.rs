//! GPU buffers that are handed out in ranges and that grow when they are full.

use std::ops::Range;

use rangemap::RangeSet;
use wgpu::BufferUsages;

use crate::gpu::Gpu;
use crate::{Error, Result};

/// Also a whole number of uniform windows, when the elements are rows of material blocks.
const FIRST_CAPACITY: u32 = 4096;

/// `STREAMS` parallel arrays that share one numbering of elements.
pub(crate) struct Arena<const STREAMS: usize> {
    pub buffers: [wgpu::Buffer; STREAMS],
    label: &'static str,
    strides: [u64; STREAMS],
    capacity: u32,
    free: RangeSet<u32>,
}

impl<const STREAMS: usize> Arena<STREAMS> {
    pub fn new(gpu: &Gpu, label: &'static str, usage: BufferUsages, strides: [usize; STREAMS]) -> Self {
        let strides = strides.map(|stride| stride as u64);
        let usage = usage | BufferUsages::COPY_SRC;
        let buffers = strides.map(|stride| gpu.buffer(label, stride * u64::from(FIRST_CAPACITY), usage));
        let mut free = RangeSet::new();
        free.insert(0..FIRST_CAPACITY);
        Self { buffers, label, strides, capacity: FIRST_CAPACITY, free }
    }

    /// At least one element, starting at a multiple of `alignment`.
    pub fn allocate(&mut self, gpu: &Gpu, length: usize, alignment: u32) -> Result<Range<u32>> {
        let length = length.max(1) as u64;
        loop {
            let starts = self.free.iter().map(|gap| (gap.start.next_multiple_of(alignment), gap.end));
            let mut fitting = starts.filter(|&(start, end)| u64::from(start) + length <= u64::from(end));
            if let Some((start, _)) = fitting.next() {
                let range = start..start + length as u32;
                self.free.remove(range.clone());
                return Ok(range);
            }
            self.grow(gpu, length + u64::from(alignment))?;
        }
    }

    pub fn release(&mut self, range: Range<u32>) {
        self.free.insert(range);
    }

    /// Returns how many bytes that was.
    pub fn write(&self, gpu: &Gpu, stream: usize, start: u32, bytes: &[u8]) -> u64 {
        gpu.queue.write_buffer(&self.buffers[stream], u64::from(start) * self.strides[stream], bytes);
        bytes.len() as u64
    }

    fn grow(&mut self, gpu: &Gpu, extra: u64) -> Result<()> {
        let limits = gpu.device.limits();
        let mut bytes_max = limits.max_buffer_size;
        if self.buffers[0].usage().contains(BufferUsages::STORAGE) {
            bytes_max = bytes_max.min(limits.max_storage_buffer_binding_size);
        }
        let stride = self.strides.into_iter().max().unwrap_or(1);
        let needed = (u64::from(self.capacity) + extra).next_multiple_of(FIRST_CAPACITY.into());
        let capacity_max = (bytes_max / stride).min(1 << 31) & !u64::from(FIRST_CAPACITY - 1);
        if needed > capacity_max {
            return Err(Error::TooLarge { what: self.label, bytes: needed * stride, bytes_max });
        }
        let capacity = needed.max(u64::from(self.capacity) * 2).min(capacity_max);
        let mut encoder = gpu.encoder();
        for (buffer, stride) in self.buffers.iter_mut().zip(self.strides) {
            let larger = gpu.buffer(self.label, stride * capacity, buffer.usage());
            encoder.copy_buffer_to_buffer(buffer, 0, &larger, 0, buffer.size());
            *buffer = larger;
        }
        gpu.queue.submit([encoder.finish()]);
        self.free.insert(self.capacity..capacity as u32);
        self.capacity = capacity as u32;
        Ok(())
    }
}
