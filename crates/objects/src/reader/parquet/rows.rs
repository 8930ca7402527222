//! Puts a row together from its columns' entries, and stops as soon as it is too large.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{ConvertedType, Repetition};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::Type;
use stepwell_json::Value;

use super::column::Column;
use super::damaged;
use crate::reader::{Halt, ITEM_BYTES_MAX, Outcome, VALUE_BYTES, too_large};

/// What each value adds to the size of its row, besides its text.
const ROW_VALUE_BYTES: usize = 8;

/// A field of the schema, and the columns beneath it.
pub struct Shape {
    columns: Range<usize>,
    kind: Kind,
}

enum Kind {
    Leaf,
    Optional(Depth, Box<Shape>),
    Group(Vec<(Arc<str>, Shape)>),
    List(Depth, Box<Shape>),
    Map(Depth, Box<[Shape; 2]>),
}

/// The levels that an entry has if it is inside a field.
#[derive(Clone, Copy, Default)]
struct Depth {
    definition: i16,
    repetition: i16,
}

impl Depth {
    fn in_list(self) -> Self {
        Self { definition: self.definition + 1, repetition: self.repetition + 1 }
    }
}

impl Shape {
    pub fn of_rows(schema: &Type) -> Result<Self> {
        Self::of_group(schema, Depth::default(), 0)
    }

    /// With a rough count of the memory that it takes.
    pub(in crate::reader) fn read_row(&self, columns: &mut [Column], number: u64) -> Outcome<(Value, usize)> {
        let mut row = RowReader { columns, values: 0, text_bytes: 0 };
        match row.read(self) {
            Ok(value) => Ok((value, row.text_bytes + row.values * VALUE_BYTES)),
            Err(_) if row.is_too_large() => Err(too_large(format_args!("row {number}"))),
            Err(error) => Err(Halt::Problem(format!("row {number}: {error}"))),
        }
    }

    /// `first` is the index of the field's first column.
    fn of_field(field: &Type, depth: Depth, first: usize) -> Result<Self> {
        match field.get_basic_info().repetition() {
            Repetition::REQUIRED => Self::of_content(field, depth, first),
            Repetition::OPTIONAL => {
                let depth = Depth { definition: depth.definition + 1, ..depth };
                Ok(Self::of_content(field, depth, first)?.inside(Kind::Optional, depth))
            }
            Repetition::REPEATED => {
                Ok(Self::of_content(field, depth.in_list(), first)?.inside(Kind::List, depth.in_list()))
            }
        }
    }

    /// What the field holds where it is present.
    fn of_content(field: &Type, depth: Depth, first: usize) -> Result<Self> {
        if field.is_primitive() {
            return Ok(Self { columns: first..first + 1, kind: Kind::Leaf });
        }
        let repeated = match field.get_fields() {
            [] => return Err(ParquetError::General(format!("the group {} has no fields", field.name()))),
            [only] if only.get_basic_info().repetition() == Repetition::REPEATED => only,
            _ => return Self::of_group(field, depth, first),
        };
        let (inner, members) =
            (depth.in_list(), if repeated.is_group() { repeated.get_fields() } else { &[] });
        // Older writers repeat the element itself, and name it so.
        let is_element = repeated.name() == "array" || repeated.name().ends_with("_tuple");
        let element = match (field.get_basic_info().converted_type(), members) {
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [key, value]) => {
                let key = Self::of_field(key, inner, first)?;
                let value = Self::of_field(value, inner, key.columns.end)?;
                let columns = first..value.columns.end;
                return Ok(Self { columns, kind: Kind::Map(inner, Box::new([key, value])) });
            }
            (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [key]) => Self::of_field(key, inner, first)?,
            (ConvertedType::LIST, [element]) if !is_element => Self::of_field(element, inner, first)?,
            (ConvertedType::LIST, _) => Self::of_content(repeated, inner, first)?,
            _ => return Self::of_group(field, depth, first),
        };
        Ok(element.inside(Kind::List, inner))
    }

    fn of_group(group: &Type, depth: Depth, first: usize) -> Result<Self> {
        let (mut members, mut end) = (Vec::new(), first);
        for field in group.get_fields() {
            let member = Self::of_field(field, depth, end)?;
            end = member.columns.end;
            members.push((field.name().into(), member));
        }
        Ok(Self { columns: first..end, kind: Kind::Group(members) })
    }

    fn inside(self, kind: fn(Depth, Box<Self>) -> Kind, depth: Depth) -> Self {
        Self { columns: self.columns.clone(), kind: kind(depth, Box::new(self)) }
    }
}

struct RowReader<'a> {
    columns: &'a mut [Column],
    values: usize,
    text_bytes: usize,
}

impl RowReader<'_> {
    fn read(&mut self, shape: &Shape) -> Result<Value> {
        let value = match &shape.kind {
            Kind::Leaf => self.columns[shape.columns.start].take()?,
            Kind::Optional(depth, _) if self.skip_if_absent(shape, *depth)? => Value::Null,
            Kind::Optional(_, content) => return self.read(content),
            Kind::Group(members) => {
                let members = members.iter().map(|(name, member)| Ok((Arc::clone(name), self.read(member)?)));
                Value::object(members.collect::<Result<Vec<_>>>()?)
            }
            Kind::List(depth, element) => self.repeat(shape, *depth, |row| row.read(element))?.into(),
            Kind::Map(depth, entry) => Value::object(self.repeat(shape, *depth, |row| {
                let key: Arc<str> = match row.read(&entry[0])? {
                    Value::String(text) => text,
                    other => other.to_string().into(),
                };
                Ok((key, row.read(&entry[1])?))
            })?),
        };
        self.values += 1;
        self.text_bytes += value.as_str().map_or(0, str::len);
        if self.is_too_large() { Err(damaged("a row that is too large")) } else { Ok(value) }
    }

    fn repeat<T>(
        &mut self,
        list: &Shape,
        depth: Depth,
        read: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        let mut has_more = !self.skip_if_absent(list, depth)?;
        while has_more {
            elements.push(read(self)?);
            let next = self.columns[list.columns.start].peek()?;
            has_more = next.is_some_and(|next| next.repetition >= depth.repetition);
        }
        Ok(elements)
    }

    /// A null or an empty list leaves one entry in each column beneath it.
    fn skip_if_absent(&mut self, shape: &Shape, depth: Depth) -> Result<bool> {
        let columns = &mut self.columns[shape.columns.clone()];
        let is_absent = columns[0].place()?.definition < depth.definition;
        if is_absent {
            columns.iter_mut().try_for_each(Column::skip)?;
        }
        Ok(is_absent)
    }

    fn is_too_large(&self) -> bool {
        self.text_bytes + self.values * ROW_VALUE_BYTES > ITEM_BYTES_MAX
    }
}
