//! Rewriting columns in a private copy of a database. It came from a store, so none of its triggers or views runs.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::types::Value;
use rusqlite::{Connection, params};

use super::lines::LineRewriter;
use super::moves::Moves;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::text::escape;
use crate::manifest::SqliteRule;

fn failure(cause: rusqlite::Error) -> Error {
    Error::new(ErrorKind::Invalid, format!("cannot rewrite the database: {}", escape(cause.to_string())))
}

/// Returns whether anything has changed. A table or a column that this version of the program lacks is passed over.
pub(super) fn rewrite_database(
    path: &Path,
    rules: &[&SqliteRule],
    moves: &Moves,
    lines: &LineRewriter<'_>,
) -> Result<bool> {
    let mut connection = open(path).map_err(failure)?;
    let transaction = connection.transaction().map_err(failure)?;
    let mut changed_rows = 0;
    for rule in rules {
        let table = Table::open(&transaction, &rule.table).map_err(failure)?;
        for column in rule.columns.iter().filter(|column| table.has(column)) {
            changed_rows += table.update(column, column, |old, _| {
                Ok(if let Value::Text(old) = old { moves.new_path(old).map(Value::Text) } else { None })
            })?;
        }
        for offset in rule.offsets.iter().filter(|offset| table.has(&offset.at) && table.has(&offset.id)) {
            changed_rows += table.update(&offset.at, &offset.id, |old, id| match (old, id) {
                (Value::Integer(old @ 0..), Value::Text(id)) => {
                    Ok(i64::try_from(lines.new_offset(id, old.unsigned_abs())?).ok().map(Value::Integer))
                }
                _ => Ok(None),
            })?;
        }
    }
    transaction.commit().map_err(failure)?;
    // Closing it folds a write-ahead log back into the file.
    connection.close().map_err(|(_, cause)| failure(cause))?;
    Ok(changed_rows > 0)
}

fn open(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
    for feature in [
        DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA,
        DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER,
        DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW,
        DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY,
    ] {
        connection.set_db_config(feature, false)?;
    }
    Ok(connection)
}

struct Table<'a> {
    connection: &'a Connection,
    name: &'a str,
    columns: Vec<String>,
}

impl<'a> Table<'a> {
    fn open(connection: &'a Connection, name: &'a str) -> rusqlite::Result<Self> {
        let mut query = connection.prepare("SELECT name FROM pragma_table_info(?1)")?;
        let columns = query.query_map([name], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?;
        Ok(Self { connection, name, columns })
    }

    fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name == column)
    }

    /// Sets `column` to what `new_value` makes of it and of the column `beside`. Returns how many rows have changed.
    ///
    /// All is done in one statement, so that a row is never changed twice. One whose new value would repeat a unique
    /// one stays as it is: the program has a row for the new path already.
    fn update(
        &self,
        column: &str,
        beside: &str,
        new_value: impl Fn(&Value, &Value) -> Result<Option<Value>>,
    ) -> Result<usize> {
        let [table, column, beside] =
            [self.name, column, beside].map(|name| format!("\"{}\"", name.replace('"', "\"\"")));
        let connection = self.connection;
        let fresh =
            "DROP TABLE IF EXISTS temp.moved; CREATE TEMP TABLE moved (old, beside, new, PRIMARY KEY (old, beside))";
        connection.execute_batch(fresh).map_err(failure)?;
        let mut select =
            connection.prepare(&format!("SELECT DISTINCT {column}, {beside} FROM main.{table}")).map_err(failure)?;
        let mut insert = connection.prepare("INSERT INTO temp.moved VALUES (?1, ?2, ?3)").map_err(failure)?;
        let pairs =
            select.query_map([], |row| Ok((row.get::<_, Value>(0)?, row.get::<_, Value>(1)?))).map_err(failure)?;
        for pair in pairs {
            let (old, other) = pair.map_err(failure)?;
            if let Some(new) = new_value(&old, &other)?.filter(|new| *new != old) {
                insert.execute(params![old, other, new]).map_err(failure)?;
            }
        }
        let update = format!(
            "UPDATE OR IGNORE main.{table} AS target SET {column} = moved.new FROM temp.moved AS moved \
             WHERE moved.old = target.{column} AND moved.beside = target.{beside}"
        );
        connection.execute(&update, []).map_err(failure)
    }
}
