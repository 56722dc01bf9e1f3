//! The delta chains of many objects at once. A base that is itself among them is not looked up again.

use std::collections::HashMap;

use rayon::prelude::*;

use super::lookup::{Chain, Index};
use crate::base::error::Result;
use crate::format::ObjectId;
use crate::format::store::Row;

/// Where the rows before an object's own are.
enum Before {
    /// It is stored whole.
    Nothing,
    /// Its base is the object at this position.
    Among(usize),
    Elsewhere(Chain),
    Absent,
}

pub(in crate::store) struct Chains {
    rows: Vec<Option<Row>>,
    before: Vec<Before>,
}

impl Chains {
    pub fn look_up(index: &Index, ids: &[ObjectId]) -> Result<Self> {
        let rows: Vec<Option<Row>> = ids.par_iter().map(|id| index.first_copy(id)).collect::<Result<_>>()?;
        let mut positions: HashMap<&ObjectId, usize> = HashMap::new();
        if rows.iter().flatten().any(|row| row.base.is_some()) {
            positions.extend(ids.iter().zip(0..));
        }
        let before_of = |row: &Option<Row>| {
            let Some(base) = row.and_then(|row| row.base) else { return Ok(Before::Nothing) };
            // The depth falls with each step, so no chain is a loop.
            if let Some(&position) = positions.get(&base.id)
                && rows[position].is_some_and(|row| row.depth() < base.depth)
            {
                return Ok(Before::Among(position));
            }
            Ok(index.chain_of_base(base)?.map_or(Before::Absent, Before::Elsewhere))
        };
        let before = rows.par_iter().map(before_of).collect::<Result<_>>()?;
        Ok(Self { rows, before })
    }

    /// The rows of the object at `position`, the whole one first. `None` if it is not present by its first copy.
    pub fn get(&self, position: usize) -> Option<Vec<&Row>> {
        let row = self.rows[position].as_ref()?;
        let mut chain = match &self.before[position] {
            Before::Nothing => return Some(vec![row]),
            Before::Among(base) => self.get(*base)?,
            Before::Elsewhere(chain) => chain.iter().collect(),
            Before::Absent => return None,
        };
        chain.push(row);
        Some(chain)
    }
}
