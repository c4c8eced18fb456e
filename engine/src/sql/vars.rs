//! Gives each `$name` of a parsed query its value, as a node of the tree, and keeps secrets in.

use std::{cmp::Reverse, collections::BTreeMap, ops::ControlFlow};

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, DataType, Expr, TimezoneInfo, VisitMut, VisitorMut,
};
use itertools::Itertools;
use sha2::{Digest, Sha256};
use tablecast_core::{Error, Notices, Result, internal::nearest};

use super::postgres::syntax::{build, visit::visit_mut};
use crate::var::{Value, Var};

/// The functions whose result tells nothing of their arguments.
const HASHES: [&str; 6] = ["md5", "sha224", "sha256", "sha384", "sha512", "digest"];

#[derive(Clone, Default)]
pub(crate) struct Vars(BTreeMap<String, Var>);

/// What binding has found in one piece of SQL.
#[derive(Default)]
pub(crate) struct Bound {
    /// The values that it takes, by name.
    pub values: BTreeMap<String, String>,
    /// The hash of each secret that it takes.
    pub secrets: BTreeMap<String, String>,
    /// Why one of them isn't to be had.
    pub missing: Option<Error>,
    notices: Vec<String>,
}

impl Bound {
    /// Passes on what the user should know of the SQL.
    pub fn tell(&self, notices: &Notices) {
        self.notices.iter().for_each(|notice| notices.say(notice));
    }
}

impl Vars {
    pub fn insert(&mut self, name: String, var: Var) {
        self.0.insert(name, var);
    }

    /// Gives one another value of its type.
    pub fn replace(&mut self, name: &str, text: &str) -> Result<()> {
        let var = self.get(name)?.like(text).map_err(|it| it.context(format!("`${name}`")))?;
        self.0.insert(name.to_owned(), var);
        Ok(())
    }

    /// The same, for a query that anyone may have typed.
    pub fn without_secrets(&self) -> Self {
        let withheld = |(name, var): (&String, &Var)| {
            let refusal = Error::config(format!("`${name}` is a secret, for functions alone"));
            (name.clone(), if var.is_secret { Var::missing(refusal) } else { var.clone() })
        };
        Self(self.0.iter().map(withheld).collect())
    }

    pub(super) fn bind(&self, sql: &mut impl VisitMut) -> Result<Bound> {
        let mut binding = Binding { vars: self, hides: Vec::new(), bound: Bound::default() };
        visit_mut(sql, &mut binding)?;
        Ok(binding.bound)
    }

    /// Text with each secret's name in place of its value.
    pub fn redact(&self, text: &str) -> String {
        let mut spellings = Vec::new();
        for (name, var) in self.0.iter().filter(|(_, var)| var.is_secret) {
            if let Value::Text(secret) = &var.value
                && !secret.is_empty()
            {
                let all =
                    [secret.replace('\'', "''"), secret.escape_debug().to_string(), secret.clone()];
                spellings.extend(all.into_iter().unique().map(|spelling| (spelling, name)));
            }
        }
        // One secret may be part of another, whose rest would then show.
        spellings.sort_by_key(|(spelling, _)| Reverse(spelling.len()));
        spellings.into_iter().fold(text.to_owned(), |text, (spelling, name)| {
            text.replace(&spelling, &format!("${name}"))
        })
    }

    pub fn redact_error(&self, error: Error) -> Error {
        error.reworded(|text| self.redact(text))
    }

    fn get(&self, name: &str) -> Result<&Var> {
        self.0.get(name).ok_or_else(|| {
            Error::config(format!("the parameter `${name}` has no value")).hint(
                match nearest(name, self.0.keys()) {
                    Some(near) => format!("did you mean `${near}`?"),
                    None => "give it one under `[vars]`".into(),
                },
            )
        })
    }
}

struct Binding<'a> {
    vars: &'a Vars,
    /// For each enclosing expression or query, whether a value in it stays out of all that is stored.
    hides: Vec<bool>,
    bound: Bound,
}

impl Binding<'_> {
    fn is_hidden(&self) -> bool {
        self.hides.last() == Some(&true)
    }

    fn value(&mut self, name: &str) -> Result<Expr> {
        let var = self.vars.get(name)?;
        if var.is_secret && !self.is_hidden() {
            return Err(Error::config(format!(
                "`${name}` is a secret, and might be stored or shown"
            ))
            .hint(format!("only hash or compare it, alone or joined to other text, as in `md5(${name} || email)`")));
        }
        if let Value::Missing(why) = &var.value {
            self.bound.missing = Some(why.clone());
        }
        let literal = match literal(&var.value) {
            secret if var.is_secret => build::cast(secret, DataType::Text),
            plain => plain,
        };
        match (var.is_secret, name.to_owned(), literal.to_string()) {
            (true, name, text) => {
                self.bound.secrets.insert(name, hex::encode(Sha256::digest(text)))
            }
            (false, name, text) => self.bound.values.insert(name, text),
        };
        Ok(literal)
    }
}

impl VisitorMut for Binding<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.hides.push(false);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.hides.pop();
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        use BinaryOperator::{Eq, NotEq, StringConcat};
        let called = build::as_call(expr).map(|(name, _)| name);
        // Any other step might put a changed secret in an error, where it can't be recognized.
        self.hides.push(match (expr, called.as_deref()) {
            (Expr::BinaryOp { op: Eq | NotEq, .. }, _) => true,
            (_, Some(name)) if HASHES.contains(&name) => true,
            (Expr::BinaryOp { op: StringConcat, .. } | Expr::Nested(_), _)
            | (Expr::Cast { data_type: DataType::Text | DataType::Bytea, .. }, _)
            | (_, Some("concat" | "concat_ws")) => self.is_hidden(),
            _ => false,
        });
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        self.hides.pop();
        let Expr::Value(written) = expr else { return ControlFlow::Continue(()) };
        match &written.value {
            ast::Value::Placeholder(text) if let Some(name) = text.strip_prefix('$') => {
                match self.value(name) {
                    Ok(value) => *expr = value,
                    Err(error) => return ControlFlow::Break(error),
                }
            }
            ast::Value::SingleQuotedString(text) if let Some(name) = variable_in(text) => {
                self.bound.notices.push(format!(
                    "`${{{name}}}` in SQL is plain text; for the variable's value, put \
                     `{0} = \"${{{name}}}\"` under `[vars]` and write `${0}`",
                    name.to_lowercase()
                ));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

/// The first `${NAME}` in some text.
fn variable_in(text: &str) -> Option<&str> {
    let name = text.split_once("${")?.1.split_once('}')?.0;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    (!name.is_empty() && name.chars().all(is_plain)).then_some(name)
}

/// A number is cast, or in `order by` it would be a column's place.
fn literal(value: &Value) -> Expr {
    let typed = |text: &dyn ToString, ty| build::cast(build::text(text.to_string()), ty);
    match value {
        Value::Text(text) => build::text(text),
        Value::Integer(it) if i32::try_from(*it).is_ok() => typed(it, DataType::Integer(None)),
        Value::Integer(it) => typed(it, DataType::BigInt(None)),
        Value::Decimal(it) => {
            let (whole, fraction) = it.split_once('.').unwrap_or((it, ""));
            let digits = whole.trim_start_matches('-').len() + fraction.len();
            let size =
                ast::ExactNumberInfo::PrecisionAndScale(digits as u64, fraction.len() as i64);
            typed(it, DataType::Numeric(size))
        }
        Value::Boolean(it) => typed(it, DataType::Boolean),
        Value::Date(it) => typed(it, DataType::Date),
        Value::Timestamp(it) => typed(it, DataType::Timestamp(None, TimezoneInfo::None)),
        Value::Instant(it) => typed(&it.to_rfc3339(), DataType::Timestamp(None, TimezoneInfo::Tz)),
        Value::Missing(_) => build::text(""),
    }
}

#[cfg(test)]
mod tests {
    use super::{Var, Vars};

    #[test]
    fn a_secret_that_holds_another_is_hidden_whole() {
        let mut vars = Vars::default();
        vars.insert("a".into(), Var::secret("pepper"));
        vars.insert("b".into(), Var::secret("pepper-2031"));
        assert_eq!(vars.redact("pepper-2031, pepper"), "$b, $a");
    }
}
