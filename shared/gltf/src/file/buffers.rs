//! A file's buffers and the views into them, loaded and decompressed.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use setdress_import::{AtPlace, Budget, Resolver, Result, invalid};

use super::document::{Buffer, BufferView, Document, MESHOPT, Meshopt, Uint, extension};
use super::meshopt;
use super::uri::{self, UriScope};

enum View {
    Slice { buffer: usize, range: Range<usize> },
    Decompressed(Vec<u8>),
}

pub struct Buffers<'a> {
    buffers: Vec<Cow<'a, [u8]>>,
    views: Vec<View>,
    pub budget: Budget,
}

impl<'a> Buffers<'a> {
    /// `binary` is the GLB's chunk, and `file_size` the size of the .gltf or .glb.
    pub fn load(
        document: &Document,
        binary: Option<&'a [u8]>,
        file_size: usize,
        resolver: Resolver,
    ) -> Result<Self> {
        let mut buffers = Vec::new();
        let mut input_size = file_size;
        for (index, buffer) in document.buffers.iter().enumerate() {
            let bytes =
                load_buffer(buffer, binary.filter(|_| index == 0), resolver).at_entry("buffers", index)?;
            input_size += if buffer.uri.is_some() { bytes.len() } else { 0 };
            buffers.push(bytes);
        }
        let mut loaded = Self { buffers, views: Vec::new(), budget: Budget::for_input(input_size) };
        let views = document.buffer_views.par_iter().enumerate();
        let views: Vec<_> =
            views.map(|(index, view)| loaded.load_view(view).at_entry("bufferViews", index)).collect();
        // Of several errors, the first in the list is told.
        loaded.views = views.into_iter().collect::<Result<_>>()?;
        Ok(loaded)
    }

    fn load_view(&self, view: &BufferView) -> Result<View> {
        for name in MESHOPT {
            if let Some(compressed) = extension::<Meshopt>(&view.extensions, name)? {
                return self.decompress(&compressed).at(name).at("extensions").map(View::Decompressed);
            }
        }
        let range = self.range(view.buffer, view.byte_offset, view.byte_length)?;
        Ok(View::Slice { buffer: view.buffer.0, range })
    }

    fn decompress(&self, compressed: &Meshopt) -> Result<Vec<u8>> {
        let range = self.range(compressed.buffer, compressed.byte_offset, compressed.byte_length)?;
        self.budget.spend(compressed.count.0, compressed.byte_stride.0)?;
        meshopt::decode(compressed, &self.buffers[compressed.buffer.0][range])
    }

    fn range(&self, buffer: Uint, offset: Option<Uint>, length: Uint) -> Result<Range<usize>> {
        let available = buffer.within(&self.buffers, "buffers").at("buffer")?.len();
        let start = offset.unwrap_or_default().0;
        let end = start + length.0;
        if end > available {
            return Err(invalid!("it ends at byte {end}, but buffers[{}] has {available}", buffer.0));
        }
        Ok(start..end)
    }

    pub fn view(&self, index: Uint) -> Result<&[u8]> {
        Ok(match index.within(&self.views, "bufferViews").at("bufferView")? {
            View::Slice { buffer, range } => &self.buffers[*buffer][range.clone()],
            View::Decompressed(bytes) => bytes,
        })
    }
}

fn load_buffer<'a>(buffer: &Buffer, binary: Option<&'a [u8]>, resolver: Resolver) -> Result<Cow<'a, [u8]>> {
    #[derive(serde::Deserialize)]
    struct Marker {
        #[serde(default)]
        fallback: bool,
    }
    for name in MESHOPT {
        // Only readers without the extension need a fallback, and its file is often not shipped.
        if extension::<Marker>(&buffer.extensions, name)?.is_some_and(|marker| marker.fallback) {
            return Ok(Cow::default());
        }
    }
    let bytes = match (&buffer.uri, binary) {
        (Some(uri), _) => Cow::Owned(uri::load(uri, UriScope::OwnFolder, resolver).at("uri")?),
        (None, Some(binary)) => Cow::Borrowed(binary),
        // Also how an unmarked fallback looks. A view that reads from it is refused.
        (None, None) => return Ok(Cow::default()),
    };
    let (stated, found) = (buffer.byte_length.0, bytes.len());
    if found < stated {
        return Err(invalid!("it is cut short: byteLength is {stated}, but there are {found} bytes"));
    }
    Ok(bytes)
}
