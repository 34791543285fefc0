//! Accessors, read into tightly packed arrays: interleaved, sparse, padded or absent.

use setdress_geometry::{Array, Component, Shape};
use setdress_import::{AtPlace, Result, invalid};

use super::buffers::Buffers;
use super::document::{Accessor, Document, Sparse, Uint};

/// How an element lies in a buffer view. Each column of a matrix starts on a multiple of four bytes.
#[derive(Clone, Copy)]
pub struct ElementLayout {
    pub component: Component,
    pub shape: Shape,
}

impl ElementLayout {
    pub fn of(accessor: &Accessor) -> Result<Self> {
        let shape =
            Shape::from_name(&accessor.r#type).ok_or_else(|| invalid!("{:?} is not known", accessor.r#type));
        Ok(Self { component: component(accessor.component_type)?, shape: shape.at("type")? })
    }

    pub fn packed_size(self) -> usize {
        self.component.size() * self.shape.width()
    }

    /// The bytes of a column, and the distance from one column to the next.
    pub fn column(self) -> (usize, usize) {
        let rows = match self.shape {
            Shape::Mat2 => 2,
            Shape::Mat3 => 3,
            _ => return (self.packed_size(), self.packed_size()),
        };
        let size = rows * self.component.size();
        (size, size.next_multiple_of(4))
    }

    fn stored_size(self) -> usize {
        let (size, stride) = self.column();
        self.packed_size() / size * stride
    }

    /// Copies `count` elements out of `view`.
    fn gather(
        self,
        view: &[u8],
        offset: Option<Uint>,
        stride: Option<Uint>,
        count: usize,
    ) -> Result<Vec<u8>> {
        let (offset, size) = (offset.unwrap_or_default().0, self.stored_size());
        // Exporters of early drafts write a stride of 0 for "tightly packed".
        let stride = stride.map(|stride| stride.0).filter(|stride| *stride != 0).unwrap_or(size);
        if stride < size {
            return Err(invalid!("elements of {size} bytes do not fit the view's stride of {stride}"));
        }
        let end = count
            .checked_sub(1)
            .map_or(offset, |last| last.saturating_mul(stride).saturating_add(offset + size));
        let stored = view.get(offset..end).ok_or_else(|| {
            invalid!("{count} elements end at byte {end}, but their buffer view has {}", view.len())
        })?;
        if stride == self.packed_size() {
            return Ok(stored.to_vec());
        }
        let (column_size, column_stride) = self.column();
        let mut packed = Vec::with_capacity(count * self.packed_size());
        for column in stored.chunks(stride).flat_map(|element| element[..size].chunks(column_stride)) {
            packed.extend_from_slice(&column[..column_size]);
        }
        Ok(packed)
    }
}

fn component(code: Uint) -> Result<Component> {
    Component::from_code(code.code()).ok_or_else(|| invalid!("{} is not known", code.0)).at("componentType")
}

/// A document with its binary data.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub document: &'a Document,
    pub buffers: &'a Buffers<'a>,
}

impl<'a> Data<'a> {
    pub fn accessor(self, index: Uint) -> Result<&'a Accessor> {
        index.within(&self.document.accessors, "accessors")
    }

    pub fn is_empty(self, index: Uint) -> bool {
        self.document.accessors.get(index.0).is_some_and(|accessor| accessor.count.0 == 0)
    }

    pub fn array(self, index: Uint) -> Result<Array> {
        self.read(self.accessor(index)?).through("accessors", index.0)
    }

    /// Reads an accessor that must have the given shape.
    pub fn array_of(self, index: Uint, shape: Shape) -> Result<Array> {
        let array = self.array(index)?;
        if array.shape() != shape {
            return Err(invalid!("accessors[{}] is {}, not {}", index.0, array.shape().name(), shape.name()));
        }
        Ok(array)
    }

    fn read(self, accessor: &Accessor) -> Result<Array> {
        let (layout, count) = (ElementLayout::of(accessor)?, accessor.count.0);
        let stored = accessor.buffer_view.map(|index| {
            let view = self.buffers.view(index)?;
            layout.gather(view, accessor.byte_offset, self.document.buffer_views[index.0].byte_stride, count)
        });
        let stored = stored.transpose()?;
        self.buffers.budget.spend(count, layout.packed_size())?;
        let mut bytes = stored.unwrap_or_else(|| vec![0; count * layout.packed_size()]);
        if let Some(sparse) = &accessor.sparse {
            self.substitute(sparse, layout, &mut bytes).at("sparse")?;
        }
        Ok(Array::new(layout.component, layout.shape, accessor.normalized.unwrap_or(false), bytes)?)
    }

    fn substitute(self, sparse: &Sparse, layout: ElementLayout, bytes: &mut [u8]) -> Result<()> {
        let size = layout.packed_size();
        let elements = bytes.len() / size;
        if sparse.count.0 > elements {
            return Err(invalid!("it replaces {} elements of {elements}", sparse.count.0));
        }
        let gather = |layout: ElementLayout, view, offset| {
            layout.gather(self.buffers.view(view)?, offset, None, sparse.count.0)
        };
        let component = component(sparse.indices.component_type).at("indices")?;
        let index_layout = ElementLayout { component, shape: Shape::Scalar };
        let indices =
            gather(index_layout, sparse.indices.buffer_view, sparse.indices.byte_offset).at("indices")?;
        let indices = unsigned(&Array::new(component, Shape::Scalar, false, indices)?).at("indices")?;
        let values = gather(layout, sparse.values.buffer_view, sparse.values.byte_offset).at("values")?;
        for (index, value) in indices.into_iter().zip(values.chunks_exact(size)) {
            let element = bytes.chunks_exact_mut(size).nth(index as usize);
            element
                .ok_or_else(|| invalid!("index {index} is past the accessor's {elements} elements"))?
                .copy_from_slice(value);
        }
        Ok(())
    }
}

pub fn unsigned(indices: &Array) -> Result<Vec<u32>> {
    indices.integers().ok_or_else(|| invalid!("indices must be unsigned integers"))
}
