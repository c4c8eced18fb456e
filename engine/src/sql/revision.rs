//! The revision of the rules that SQL is answered by, and which queries it can change.

use datafusion::sql::sqlparser::{
    ast::{Expr, SelectItem, SetExpr, Statement, TableFactor},
    dialect::GenericDialect,
    parser::Parser,
};
use itertools::Itertools;

/// The first release had no revision in its definitions.
pub(crate) const REVISION: u32 = 1;

/// Whether a query only selects columns of one table, so that no rule has a say in its answer.
/// It goes by syntax, since definitions are hashed before any column's type is known.
pub(crate) fn only_selects(sql: &str) -> bool {
    let statements = Parser::parse_sql(&GenericDialect, sql).unwrap_or_default();
    let [Statement::Query(query)] = &statements[..] else { return false };
    let SetExpr::Select(select) = &*query.body else { return false };
    let [from] = &select.from[..] else { return false };
    let TableFactor::Table { args: None, .. } = &from.relation else { return false };
    let is_plain = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
            matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
        }
        wildcard => wildcard.to_string().ends_with('*'),
    };
    // Any other clause, of the many that can be parsed, would show in its text.
    let bare = format!("SELECT {} FROM {}", select.projection.iter().format(", "), from.relation);
    select.projection.iter().all(is_plain) && query.to_string() == bare
}

#[cfg(test)]
mod tests {
    use super::only_selects;

    #[test]
    fn anything_more_than_columns_is_touched() {
        for sql in ["select * from t", "SELECT a, t.b as c, t.* from \"shop/t@NEW\" t;"] {
            assert!(only_selects(sql), "{sql}");
        }
        for sql in [
            "select a + 1 from t",
            "select distinct a from t",
            "select * replace (a / 2 as a) from t",
            "select * from t where a",
            "select * from t order by a",
            "select * from t, u",
            "select * from t join u using (a)",
            "select * from (select a / 2 from t)",
            "select * from t union select * from u",
            "with t as (select 1) select * from t",
        ] {
            assert!(!only_selects(sql), "{sql}");
        }
    }
}
