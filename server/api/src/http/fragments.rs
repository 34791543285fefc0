//! Cutting the large websocket frames that come in into fragments.
//!
//! The library reads each frame into a buffer that never shrinks, but gathers fragments in one that it hands over.
//! So without this, a connection would hold its largest message for good.

use std::{
    io::{self, Cursor},
    pin::Pin,
    task::{Context, Poll, ready},
};

use axum::body::Bytes;
use tokio::io::{AsyncBufRead, AsyncRead, ReadBuf};
use tokio_tungstenite::tungstenite::protocol::frame::{
    FrameHeader,
    coding::{Data, OpCode},
};

/// A multiple of four, so that every fragment can keep its frame's mask.
pub(super) const FRAGMENT_BYTES: usize = 32 << 10;

pub(super) struct Fragments<R> {
    pub inner: R,
    /// A larger frame passes as it is, for the library to refuse at once.
    limit: u64,
    /// The part of a header that has come so far.
    arriving: Vec<u8>,
    /// The header and the length of what is left of a frame after this fragment.
    rest: Option<(FrameHeader, u64)>,
    /// What has yet to be passed on of this fragment: its header, and this many bytes.
    header: Bytes,
    left: u64,
}

impl<R: AsyncBufRead + Unpin> Fragments<R> {
    pub fn new(inner: R, limit: usize) -> Self {
        Self { inner, limit: limit as u64, arriving: Vec::new(), rest: None, header: Bytes::new(), left: 0 }
    }

    /// The next frame's header and length, unless the stream has ended.
    fn poll_frame(&mut self, context: &mut Context) -> Poll<io::Result<Option<(FrameHeader, u64)>>> {
        loop {
            let Some(&byte) = ready!(Pin::new(&mut self.inner).poll_fill_buf(context))?.first() else {
                return Poll::Ready(Ok(None));
            };
            Pin::new(&mut self.inner).consume(1);
            self.arriving.push(byte);
            if let Some(frame) =
                FrameHeader::parse(&mut Cursor::new(&self.arriving)).map_err(io::Error::other)?
            {
                self.arriving.clear();
                return Poll::Ready(Ok(Some(frame)));
            }
        }
    }

    fn begin_fragment(&mut self, (mut header, length): (FrameHeader, u64)) -> io::Result<()> {
        self.left = length;
        if (FRAGMENT_BYTES as u64 + 1..=self.limit).contains(&length) {
            self.left = FRAGMENT_BYTES as u64;
            let next = FrameHeader { opcode: OpCode::Data(Data::Continue), ..header.clone() };
            (self.rest, header.is_final) = (Some((next, length - self.left)), false);
        }
        let mut bytes = Vec::new();
        header.format(self.left, &mut bytes).map_err(io::Error::other)?;
        self.header = bytes.into();
        Ok(())
    }
}

impl<R: AsyncBufRead + Unpin> AsyncRead for Fragments<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        into: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let this = &mut *self;
        if this.header.is_empty() && this.left == 0 {
            let frame = match this.rest.take() {
                None => ready!(this.poll_frame(context))?,
                rest => rest,
            };
            frame.map_or(Ok(()), |frame| this.begin_fragment(frame))?;
        }
        if !this.header.is_empty() {
            into.put_slice(&this.header.split_to(this.header.len().min(into.remaining())));
        } else if this.left > 0 {
            let bytes = ready!(Pin::new(&mut this.inner).poll_fill_buf(context))?;
            let count = bytes.len().min(into.remaining()).min(this.left.try_into().unwrap_or(usize::MAX));
            into.put_slice(&bytes[..count]);
            Pin::new(&mut this.inner).consume(count);
            this.left -= count as u64;
        }
        Poll::Ready(Ok(()))
    }
}
