//! The tables of a database: where each starts, and what its columns are called.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use rusqlite::Connection;

use super::page::{LINK_SIZE, Layout, Payload, TreePage, Value, four_bytes, values};
use crate::base::error::{Error, Result};
use crate::root::DATABASE_HEADER_SIZE;
use crate::snapshot::ContentReader;

pub(super) struct Table {
    pub name: Arc<str>,
    pub root: u32,
    /// In the order of a record's values.
    columns: Vec<Arc<str>>,
}

impl Table {
    /// One whose name is not known goes by its number.
    pub fn column(&self, at: usize) -> Arc<str> {
        self.columns.get(at).cloned().unwrap_or_else(|| (at + 1).to_string().into())
    }
}

pub(super) fn malformed() -> Error {
    Error::damaged("the database was malformed when it was saved")
}

/// The distinct tables that have been met, by their rows in a schema.
#[derive(Default)]
pub(super) struct Tables {
    pub all: Vec<Table>,
    numbers: HashMap<Vec<u8>, usize>,
}

impl Tables {
    /// The place in `all` of the table that a row of a schema describes; `None` for an index, a view or a virtual table.
    pub fn number_of(&mut self, record: &[u8], layout: Layout) -> Option<usize> {
        if let Some(number) = self.numbers.get(record) {
            return Some(*number);
        }
        let [Value::Text(kind), Value::Text(name), _, Value::Integer(root), Value::Text(sql)] = values(record)?[..]
        else {
            return None;
        };
        if *layout.to_utf8(kind) != *b"table" {
            return None;
        }
        let name = String::from_utf8_lossy(&layout.to_utf8(name)).into_owned();
        let columns = columns_of(&name, &String::from_utf8_lossy(&layout.to_utf8(sql))).unwrap_or_default();
        let root = root.iter().fold(0, |number, byte| number << 8 | u32::from(*byte));
        self.all.push(Table { name: name.into(), root, columns });
        self.numbers.insert(record.to_vec(), self.all.len() - 1);
        Some(self.all.len() - 1)
    }
}

/// SQLite reads the statement as part of a schema, and so never runs it.
fn columns_of(name: &str, sql: &str) -> rusqlite::Result<Vec<Arc<str>>> {
    let database = Connection::open_in_memory()?;
    database.execute_batch("CREATE TABLE placeholder (x); PRAGMA writable_schema = ON")?;
    database.execute("UPDATE sqlite_schema SET name = ?1, tbl_name = ?1, sql = ?2", [name, sql])?;
    database.execute_batch("PRAGMA writable_schema = RESET")?;
    // A record has no virtual columns. In a table without rowids, it starts with the primary key.
    let mut query = database.prepare(
        "SELECT c.name FROM pragma_table_xinfo(?1) AS c, pragma_table_list(?1) AS t WHERE c.hidden != 2
         ORDER BY CASE WHEN t.wr AND c.pk THEN c.pk END NULLS LAST, c.cid",
    )?;
    query.query_map([name], |row| row.get(0))?.collect()
}

/// The records of the schema, which is the table that starts on the first page.
pub(super) fn schema_records(file: &ContentReader, layout: Layout) -> Result<Vec<Vec<u8>>> {
    let mut pages = Pages { file, layout, seen: HashSet::new() };
    let mut records = Vec::new();
    let mut waiting = vec![1];
    while let Some(number) = waiting.pop() {
        let page = pages.read(number)?;
        let parsed =
            TreePage::parse(&page, if number == 1 { DATABASE_HEADER_SIZE } else { 0 }, layout).ok_or_else(malformed)?;
        waiting.extend(&parsed.children);
        for payload in &parsed.payloads {
            records.push(pages.record(&page, payload)?);
        }
    }
    Ok(records)
}

struct Pages<'a> {
    file: &'a ContentReader,
    layout: Layout,
    /// No page is reached twice, unless they form a loop.
    seen: HashSet<u32>,
}

impl Pages<'_> {
    fn read(&mut self, number: u32) -> Result<Vec<u8>> {
        let mut page = vec![0; self.layout.page_size];
        if number == 0 || !self.seen.insert(number) {
            return Err(malformed());
        }
        if self.file.read_at(u64::from(number - 1) * page.len() as u64, &mut page)? < page.len() {
            return Err(malformed());
        }
        Ok(page)
    }

    fn record(&mut self, page: &[u8], payload: &Payload) -> Result<Vec<u8>> {
        let mut record = page[payload.local.clone()].to_vec();
        let mut next = payload.overflow;
        while record.len() < payload.size {
            let page = self.read(next.unwrap_or(0))?;
            record.extend_from_slice(&page[LINK_SIZE..self.layout.usable]);
            next = four_bytes(&page, 0);
        }
        record.truncate(payload.size);
        Ok(record)
    }
}
