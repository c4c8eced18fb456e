//! Parses SQL: all that DataFusion takes, with the operators and the precedence of Postgres.

use std::any::TypeId;

use datafusion::{
    error::Result as FusionResult,
    sql::{
        parser::{DFParser, DFParserBuilder, Statement},
        sqlparser::{
            ast::{BinaryOperator, Expr, UnaryOperator},
            dialect::{Dialect, GenericDialect, PostgreSqlDialect, Precedence},
            keywords::Keyword,
            parser::{Parser, ParserError},
            tokenizer::{Token, TokenWithSpan, Tokenizer},
        },
    },
};
use itertools::Itertools;
use tablecast_core::{Error, Result};

use super::visit::count_exprs;

use crate::sql::failure;

pub(crate) fn parse(sql: &str) -> Result<Statement> {
    let statements = parsed(sql, |mut parser| parser.parse_statements())?;
    statements
        .into_iter()
        .exactly_one()
        .map_err(|_| Error::config("the SQL must be exactly one query"))
}

pub(crate) fn parse_expression(sql: &str) -> Result<Expr> {
    Ok(parsed(sql, |mut parser| parser.parse_into_expr())?.expr)
}

pub(crate) fn tokens(sql: &str) -> Result<Vec<TokenWithSpan>> {
    Tokenizer::new(&Postgres, sql).tokenize_with_location().map_err(Error::config)
}

fn parsed<T>(sql: &str, parse: impl FnOnce(DFParser) -> FusionResult<T>) -> Result<T> {
    let tokens = tokens(sql)?.into_iter().fold(Vec::new(), join_operators);
    let tokens = tokens.into_iter().fold(Vec::new(), name_trimmed_characters);
    let tokens = tokens.into_iter().fold(Vec::new(), drop_materialized);
    let slashed = slashed_table(&tokens);
    let parser = DFParserBuilder::new(tokens).with_dialect(&Postgres).build();
    parser.and_then(parse).map_err(|error| match slashed {
        Some((collection, table)) => failure(error).hint(format!(
            "write the table as `{collection}.{table}`, or `\"{collection}/{table}\"`"
        )),
        None => failure(error),
    })
}

/// A name may have `@` and `#` in it, and `?` is a parameter, so these operators come in pieces.
fn join_operators(mut tokens: Vec<TokenWithSpan>, mut next: TokenWithSpan) -> Vec<TokenWithSpan> {
    if matches!(&next.token, Token::Placeholder(text) if text == "?") {
        next.token = Token::Question;
    }
    let Some(last) = tokens.last_mut() else { return vec![next] };
    match (&mut last.token, &next.token) {
        (Token::Question, Token::Pipe) => last.token = Token::QuestionPipe,
        (Token::Question, Token::Ampersand) => last.token = Token::QuestionAnd,
        (Token::Word(word), Token::Gt | Token::ShiftRight)
            if word.quote_style.is_none() && word.value.ends_with(['@', '#']) =>
        {
            next.token = match (word.value.pop(), &next.token) {
                (Some('@'), _) => Token::AtArrow,
                (_, Token::Gt) => Token::HashArrow,
                _ => Token::HashLongArrow,
            };
            tokens.push(next);
        }
        (Token::Word(word), Token::Minus)
            if word.quote_style.is_none() && word.value.ends_with('#') =>
        {
            word.value.pop();
            tokens.push(TokenWithSpan::new(Token::HashMinus, next.span));
        }
        _ => tokens.push(next),
    }
    tokens
}

/// The parser wants to be told which characters `trim(leading from x)` takes off.
fn name_trimmed_characters(
    mut tokens: Vec<TokenWithSpan>,
    next: TokenWithSpan,
) -> Vec<TokenWithSpan> {
    let before = tokens.iter().rev().map(|it| &it.token);
    let mut before = before.filter(|it| !matches!(it, Token::Whitespace(_))).peekable();
    if is_word(&next.token, "from") {
        before.next_if(|it| ["leading", "trailing", "both"].iter().any(|end| is_word(it, end)));
        if before.next() == Some(&Token::LParen)
            && before.next().is_some_and(|it| is_word(it, "trim"))
        {
            tokens.push(TokenWithSpan::new(Token::SingleQuotedString(" ".into()), next.span));
        }
    }
    tokens.push(next);
    tokens
}

/// `as [not] materialized (…)` changes no answer.
fn drop_materialized(mut tokens: Vec<TokenWithSpan>, next: TokenWithSpan) -> Vec<TokenWithSpan> {
    if next.token == Token::LParen {
        let before = tokens.iter().map(|it| &it.token).enumerate().rev();
        let mut before = before.filter(|it| !matches!(it.1, Token::Whitespace(_))).peekable();
        let mut take = |word| before.next_if(|it| is_word(it.1, word)).map(|it| it.0);
        let (materialized, _, of_table) = (take("materialized"), take("not"), take("as"));
        if let (Some(_), Some(at)) = (materialized, of_table) {
            tokens.truncate(at + 1);
        }
    }
    tokens.push(next);
    tokens
}

/// A table that is named as the project file would, such as `from shop/orders`.
fn slashed_table(tokens: &[TokenWithSpan]) -> Option<(String, String)> {
    let tokens = tokens.iter().map(|it| &it.token).filter(|it| !matches!(it, Token::Whitespace(_)));
    tokens.tuple_windows().find_map(|window| match window {
        (Token::Word(from), Token::Word(collection), Token::Div, Token::Word(table))
            if matches!(from.keyword, Keyword::FROM | Keyword::JOIN) =>
        {
            Some((collection.value.clone(), table.value.clone()))
        }
        _ => None,
    })
}

#[derive(Debug)]
struct Postgres;

macro_rules! supports {
    ($($feature:ident)+) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )+};
}

fn is_word(token: &Token, word: &str) -> bool {
    matches!(token, Token::Word(it) if it.quote_style.is_none() && it.value.eq_ignore_ascii_case(word))
}

/// A `between` whose bounds may come in either order.
fn either_way(between: Expr) -> Result<Expr, ParserError> {
    /// This writes its operands twice, so each level of nesting doubles the tree.
    const MAX_NESTED: usize = 16;
    let is_earlier = |expr: &Expr| {
        let Expr::BinaryOp { left, right, .. } = expr else { return false };
        matches!((&**left, &**right), (Expr::Between { low, .. }, Expr::Between { high, .. }) if low == high)
    };
    if count_exprs(&between, is_earlier) > MAX_NESTED {
        return Err(ParserError::ParserError("`between symmetric` is nested too deeply".into()));
    }
    let Expr::Between { expr, negated, low, high } = between.clone() else { return Ok(between) };
    let right = Expr::Between { expr, negated, low: high, high: low }.into();
    let op = if negated { BinaryOperator::And } else { BinaryOperator::Or };
    Ok(Expr::Nested(Expr::BinaryOp { left: between.into(), op, right }.into()))
}

impl Dialect for Postgres {
    fn dialect(&self) -> TypeId {
        GenericDialect.dialect()
    }

    fn is_delimited_identifier_start(&self, letter: char) -> bool {
        GenericDialect.is_delimited_identifier_start(letter)
    }

    fn is_identifier_start(&self, letter: char) -> bool {
        GenericDialect.is_identifier_start(letter)
    }

    fn is_identifier_part(&self, letter: char) -> bool {
        GenericDialect.is_identifier_part(letter)
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        PostgreSqlDialect {}.prec_value(match precedence {
            // It is an exclusive or here, and not a power.
            Precedence::Caret => Precedence::PgOther,
            other => other,
        })
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let precedence = match &parser.peek_token_ref().token {
            token if is_word(token, "isnull") || is_word(token, "notnull") => Precedence::Is,
            Token::Tilde
            | Token::TildeAsterisk
            | Token::ExclamationMarkTilde
            | Token::ExclamationMarkTildeAsterisk
            | Token::DoubleTilde
            | Token::DoubleTildeAsterisk
            | Token::ExclamationMarkDoubleTilde
            | Token::ExclamationMarkDoubleTildeAsterisk => Precedence::PgOther,
            _ => return PostgreSqlDialect {}.get_next_precedence(parser),
        };
        Some(Ok(self.prec_value(precedence)))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        parser.consume_token(&Token::Tilde).then(|| {
            let expr = parser.parse_subexpr(self.prec_value(Precedence::PgOther))?.into();
            Ok(Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr })
        })
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        use Keyword::{BETWEEN, DISTINCT, FROM, IS, NOT, SYMMETRIC};
        let (left, token) = (|| Box::new(left.clone()), parser.peek_token_ref().token.clone());
        if is_word(&token, "isnull") || is_word(&token, "notnull") {
            parser.advance_token();
            return Some(Ok(if is_word(&token, "isnull") {
                Expr::IsNull
            } else {
                Expr::IsNotNull
            }(left())));
        }
        let is_negated = parser.parse_keywords(&[NOT, BETWEEN, SYMMETRIC]);
        if is_negated || parser.parse_keywords(&[BETWEEN, SYMMETRIC]) {
            return Some(parser.parse_between(*left(), is_negated).and_then(either_way));
        }
        // The parser's own `is distinct from` would take all that follows, `and` and `or` too.
        let build: fn(_, _) -> Expr = if parser.parse_keywords(&[IS, DISTINCT, FROM]) {
            Expr::IsDistinctFrom
        } else if parser.parse_keywords(&[IS, NOT, DISTINCT, FROM]) {
            Expr::IsNotDistinctFrom
        } else if parser.consume_token(&Token::Sharp) {
            |left, right| Expr::BinaryOp { left, op: BinaryOperator::PGBitwiseXor, right }
        } else {
            return None;
        };
        Some(parser.parse_subexpr(precedence).map(|right| build(left(), right.into())))
    }

    supports! {
        allow_extract_custom allow_extract_single_quotes support_map_literal_syntax
        supports_array_typedef_with_brackets supports_bitwise_shift_operators
        supports_comma_separated_trim supports_comment_optimizer_hint supports_connect_by
        supports_cte_without_as supports_data_type_signed_suffix supports_dictionary_syntax
        supports_empty_projections supports_extract_comma_syntax supports_filter_during_aggregation
        supports_from_first_select supports_group_by_expr supports_group_by_with_modifier
        supports_interval_options supports_left_associative_joins_without_parens supports_limit_comma
        supports_multiline_comment_hints supports_named_fn_args_with_assignment_operator
        supports_nested_comments supports_parens_around_table_factor supports_pipe_operator
        supports_prewhere supports_projection_trailing_commas supports_quote_delimited_string
        supports_select_wildcard_except supports_select_wildcard_exclude
        supports_select_wildcard_replace supports_string_escape_constant supports_struct_literal
        supports_unicode_string_literal supports_values_as_table_factor
        supports_window_clause_named_window_reference supports_window_function_null_treatment_arg
    }
}
