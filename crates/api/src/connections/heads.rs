//! A deadline for the head of a request, from its first byte. hyper has only one that also counts the time
//! for which a connection was idle, and none until it knows the protocol.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{HEAD_BYTES_MAX, Link};
use crate::transfers::{PATIENCE, Transfer};

/// After this, pings find a peer that stops in the middle of a frame.
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

#[derive(Default)]
pub struct Heads(Mutex<Stage>);

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    /// It becomes a transfer once the node has to wait for more.
    Begun(Option<Transfer>),
    Answering,
}

impl Heads {
    pub fn request_arrived(&self) {
        *self.0.lock() = Stage::Answering;
    }

    pub fn request_answered(&self) {
        *self.0.lock() = Stage::Idle;
    }
}

pub struct Watched<Stream> {
    stream: Stream,
    link: Arc<Link>,
    /// What is still to come if this is HTTP/2. `None` if it is not.
    preface: Option<&'static [u8]>,
}

impl<Stream> Watched<Stream> {
    pub(super) fn new(stream: Stream, link: Arc<Link>) -> Self {
        Self { stream, link, preface: Some(HTTP2_PREFACE) }
    }

    fn note_read(&mut self, data: &[u8]) {
        self.preface = self.preface.and_then(|rest| rest.strip_prefix(&data[..data.len().min(rest.len())]));
        let mut stage = self.link.heads.0.lock();
        match *stage {
            _ if self.is_http2() => *stage = Stage::Idle,
            Stage::Idle => *stage = Stage::Begun(None),
            _ => {}
        }
    }

    fn note_wait(&self) {
        if let Stage::Begun(transfer @ None) = &mut *self.link.heads.0.lock() {
            *transfer = Some(self.link.transfer(HEAD_BYTES_MAX, Some(PATIENCE)));
        }
    }

    fn is_http2(&self) -> bool {
        self.preface.is_some_and(<[u8]>::is_empty)
    }
}

impl<Stream: AsyncRead + Unpin> AsyncRead for Watched<Stream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        match outcome {
            _ if self.is_http2() => {}
            Poll::Ready(_) => self.note_read(&buffer.filled()[before..]),
            Poll::Pending => self.note_wait(),
        }
        outcome
    }
}

impl<Stream: AsyncWrite + Unpin> AsyncWrite for Watched<Stream> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, data)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
