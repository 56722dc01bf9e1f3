//! Numbered fields, by which the records of format 2 grow.
//!
//! A reader passes over the fields that it does not know, and a writer hands them on as they are. A number keeps its
//! meaning and its type for ever.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::value::{decode_rest, encode_value};

/// The number of a field whose value is a `T`.
pub(crate) struct Field<T>(u32, PhantomData<T>);

impl<T: Serialize> Field<T> {
    pub const fn number(number: u32) -> Self {
        Self(number, PhantomData)
    }

    pub fn set_to(&self, value: &T) -> Assignment {
        Assignment { number: self.0, value: Some(encode_value(value).into()) }
    }

    pub fn unset(&self) -> Assignment {
        Assignment { number: self.0, value: None }
    }
}

/// Gives a field a value, or takes it away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Assignment {
    number: u32,
    value: Option<ByteBuf>,
}

impl Assignment {
    pub fn is_to<T>(&self, field: &Field<T>) -> bool {
        self.number == field.0
    }
}

/// The fields of one value, in the order of their numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fields(Vec<(u32, ByteBuf)>);

impl Fields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if the field is absent or malformed.
    pub fn get<T: DeserializeOwned>(&self, field: &Field<T>) -> Option<T> {
        let (_, value) = self.0.iter().find(|(number, _)| *number == field.0)?;
        decode_rest(value, "").ok()
    }

    pub fn has<T>(&self, field: &Field<T>) -> bool {
        self.0.iter().any(|(number, _)| *number == field.0)
    }

    pub fn set<T: Serialize>(&mut self, field: &Field<T>, value: &T) {
        self.assign(&field.set_to(value));
    }

    /// The assignments that give empty fields these values.
    pub fn assignments(&self) -> impl Iterator<Item = Assignment> {
        self.0.iter().map(|(number, value)| Assignment { number: *number, value: Some(value.clone()) })
    }

    pub fn assign(&mut self, assignment: &Assignment) {
        self.0.retain(|(number, _)| *number != assignment.number);
        if let Some(value) = &assignment.value {
            let position = self.0.partition_point(|(number, _)| *number < assignment.number);
            self.0.insert(position, (assignment.number, value.clone()));
        }
    }
}

/// A record in which some values have [`Fields`]. Those are stored together at its start, in the order given here.
pub(crate) trait Extensible {
    fn all_fields(&self) -> Vec<&Fields>;

    fn all_fields_mut(&mut self) -> Vec<&mut Fields>;
}
